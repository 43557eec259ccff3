"""Does EL on margins beat Zafar's constraint on held-out rows, once Zafar's threshold is swept finely?

Both curves of accuracy against the gap in selection rates are averaged over the same splits. EL's lead is its
accuracy minus that of Zafar's curve at the same gap.
"""

import warnings

import numpy as np
import pandas as pd
from experiment import PAPER_MODEL, make_parser, save, two_gaussians
from matplotlib.figure import Figure

import elconstraint as elc

ALPHAS = [1e-60, 1e-30, 1e-10, 1e-4, 0.01, 0.05, 0.2, 0.5, 0.9]


def cases(options):
    """Each data set's name and compare's arguments."""
    # The paper's 1,400 training rows, with many more test rows than its 600.
    gaussians = {"X": two_gaussians(0, 14_000), "y": "y", "sensitive_features": "s", "test_size": 0.9}
    yield "Two Gaussians", {**gaussians, **PAPER_MODEL, "repeats": 30}
    german = elc.german_credit().drop(columns="personal_status")
    yield "German credit, age", {"X": german, "y": "credit", "sensitive_features": "age", "repeats": 50}
    if options.compas:
        compas = pd.read_csv(options.compas).query("race in ['African-American', 'Caucasian']")
        compas = compas.drop(columns="decile_score")
        yield ("COMPAS, race", {"X": compas, "y": "two_year_recid", "sensitive_features": "race", "repeats": 20})
    if options.adult:
        adult = pd.read_csv(options.adult)
        yield "Adult, sex", {"X": adult, "y": "income", "sensitive_features": "sex", "repeats": 5}


def sweep(arguments, thresholds):
    pilot = elc.compare(**arguments | {"repeats": 1, "alphas": []}, thresholds=[])
    largest = 1.5 * abs(pilot.evaluate("train")["covariance"].item())  # other splits may reach further
    return elc.compare(**arguments, score="margin", thresholds=largest * np.linspace(0, 1, thresholds) ** 2)


def lead(comparison, levels):
    """EL's mean lead over the points that `levels` selects, ± its bootstrap standard error over the splits."""
    table, runs = comparison.table, comparison.runs
    accuracy, gap = (runs.pivot(index="split", columns="point", values=v).to_numpy() for v in ("accuracy", "dp_gap"))
    el, zafar = (table.query(f"method == 'el_margin' and {levels}").index, table.query("method == 'zafar'").index)

    def over(splits):
        height, place = accuracy[splits].mean(axis=0), gap[splits].mean(axis=0)
        curve = zafar[np.argsort(place[zafar])]
        return np.mean(height[el] - np.interp(place[el], place[curve], height[curve]))

    resamples = np.random.default_rng(0).integers(len(gap), size=(500, len(gap)))
    return f"{over(slice(None)):+.4f} ± {np.std([over(splits) for splits in resamples]):.4f}"


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--compas", help="ProPublica's two-year file, filtered, with only the columns to use")
    parser.add_argument("--adult", help="UCI's Adult training file, with a header")
    options = parser.parse_args(arguments)
    chosen, rows = dict(cases(options)), {}
    panels = (len(chosen) + 1) // 2
    figure = Figure((10, 4 * panels), layout="constrained")
    for place, (name, settings) in enumerate(chosen.items(), 1):
        settings |= {"repeats": 2, "alphas": [1e-4, 0.5]} if options.quick else {"alphas": ALPHAS}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", elc.DataWarning)  # a rare category can miss the training rows
            comparison = sweep(settings, 8 if options.quick else 25)
        rows[name] = {
            "splits": settings["repeats"],
            "α of 0.01 to 0.9": lead(comparison, "level >= 0.01"),
            "smaller α": lead(comparison, "level < 0.01"),
        }
        comparison.plot(figure.add_subplot(panels, 2, place), spread=False).set_title(name)
    table = pd.DataFrame(rows).T
    print(f"EL's accuracy minus Zafar's at the same gap, on the test rows\n{table.to_string()}\n")
    save(figure, options, "paper_versus.png")
    return table


if __name__ == "__main__":
    main()
