"""Does EL beat Zafar's constraint on held-out rows, once both bound the same score and Zafar's is swept near 0?

EL's lead is its accuracy minus that of Zafar's path at the same gap in selection rates, averaged over the splits.
"""

import warnings

import pandas as pd
from experiment import PAPER_MODEL, make_parser, save, two_gaussians
from matplotlib.figure import Figure

import elconstraint as elc


def cases(options):
    """Each data set's name and compare's arguments."""
    # The paper's 1,400 training rows, with many more test rows than its 600.
    gaussians = {"X": two_gaussians(0, 14_000), "y": "y", "sensitive_features": "s", "test_size": 0.9}
    yield "Two Gaussians", {**gaussians, **PAPER_MODEL, "repeats": 20}
    german = elc.german_credit().drop(columns="personal_status")
    yield "German credit, age", {"X": german, "y": "credit", "sensitive_features": "age", "repeats": 20}
    if options.compas:
        compas = pd.read_csv(options.compas).query("race in ['African-American', 'Caucasian']")
        compas = compas.drop(columns="decile_score")
        yield ("COMPAS, race", {"X": compas, "y": "two_year_recid", "sensitive_features": "race", "repeats": 20})
    if options.adult:
        adult = pd.read_csv(options.adult)
        yield "Adult, sex", {"X": adult, "y": "income", "sensitive_features": "sex", "repeats": 3}


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--compas", help="ProPublica's two-year file, filtered, with only the columns to use")
    parser.add_argument("--adult", help="UCI's Adult training file, with a header")
    options = parser.parse_args(arguments)
    chosen, rows = dict(cases(options)), {}
    panels = (len(chosen) + 1) // 2
    figure = Figure((10, 4 * panels), layout="constrained")
    for place, (name, settings) in enumerate(chosen.items(), 1):
        settings |= {"repeats": 2, "alphas": 0.05} if options.quick else {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", elc.DataWarning)  # a rare category can miss the training rows
            comparison = elc.compare(**settings, score=["margin", "probability"])
        rows[name] = comparison.versus.set_index("method")[["lead", "standard_error"]].stack()
        ax = figure.add_subplot(panels, 2, place)
        comparison.plot(ax, methods=["el_margin", "zafar"], spread=False).set_title(name)
    table = pd.DataFrame(rows).T
    print(f"EL's accuracy minus Zafar's at the same gap, on the test rows\n{table.round(4).to_string()}\n")
    save(figure, options, "paper_versus.png")
    return table


if __name__ == "__main__":
    main()
