"""Does EL on margins beat Zafar's constraint on held-out rows, once Zafar's threshold is swept finely?

Each EL model is paired with Zafar's model at the same training covariance, on the same split.
"""

import warnings

import pandas as pd
from experiment import PAPER_MODEL, make_parser, save, two_gaussians
from matplotlib.figure import Figure

import elconstraint as elc

ALPHAS = [0.01, 0.05, 0.1, 0.2, 0.5, 0.9]


def cases(options):
    """Each data set's name, its table for a seed, the number of seeds and compare's arguments."""
    yield "Two Gaussians", two_gaussians, 100, {"y": "y", "sensitive_features": "s", **PAPER_MODEL}
    german = {"y": "credit", "sensitive_features": "sex", "drop": ["age", "personal_status"]}
    yield "German credit", lambda _: elc.german_credit(), 100, german
    if options.compas:
        compas = pd.read_csv(options.compas).query("race in ['African-American', 'Caucasian']")
        yield (
            "COMPAS",
            lambda _: compas,
            50,
            {"y": "two_year_recid", "sensitive_features": "race", "drop": "decile_score"},
        )
    if options.adult:
        adult = pd.read_csv(options.adult)
        yield "Adult", lambda _: adult, 10, {"y": "income", "sensitive_features": "sex", "drop": "fnlwgt"}


def paired(table, seed, arguments):
    """EL minus Zafar, in accuracy and in the gap, averaged over the levels at which the constraint binds."""
    settings = {"seed": seed, "score": "margin", **arguments}
    el = elc.compare(table, alphas=ALPHAS, thresholds=[], **settings)
    checks = [el.result("el_margin", alpha).constraints[0] for alpha in ALPHAS]
    binding = [check.active for check in checks]
    limits = [abs(check.covariance.item()) for check in checks if check.active]
    zafar = elc.compare(table, alphas=[], thresholds=limits, **settings)
    ours, theirs = (each.table[["accuracy", "dp_gap"]][1:] for each in (el, zafar))
    return ours[binding].mean() - theirs.mean()


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument(
        "--compas", help="ProPublica's two-year file, filtered, with only the columns to be used"
    )
    parser.add_argument("--adult", help="UCI's Adult training file, with a header")
    options = parser.parse_args(arguments)
    chosen, rows = list(cases(options)), {}
    figure = Figure((10, 2 * len(chosen)), layout="constrained")
    axes = figure.subplots((len(chosen) + 1) // 2, 2).ravel()
    for (name, table_of, seeds, arguments), ax in zip(chosen, axes, strict=False):
        seeds = 2 if options.quick else seeds
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", elc.DataWarning)  # a rare category can miss the training rows
            differences = pd.DataFrame(
                [paired(table_of(seed), seed, arguments) for seed in range(seeds)]
            ).dropna()
            curves = elc.compare(
                table_of(0), score="margin", alphas=ALPHAS, repeats=min(seeds, 20), **arguments
            )
        mean, error = differences.mean(), differences.sem()
        rows[name] = {"splits": len(differences)} | {
            k: f"{mean[k]:+.5f} ± {error[k]:.5f}" for k in mean.index
        }
        curves.plot(ax, spread=False).set_title(name)
    table = pd.DataFrame(rows).T
    print(f"EL minus Zafar on the test rows, ± one standard error over the splits\n{table.to_string()}\n")
    save(figure, options, "paper_versus.png")
    return table


if __name__ == "__main__":
    main()
