"""Section 5.2 and Figure 2 of the paper: German credit, with sex and continuous age, over 100 half-and-half splits."""

import warnings

import pandas as pd
from experiment import PAPER_MODEL, make_parser, save
from matplotlib.figure import Figure

import elconstraint as elc

ALPHA = 0.05
PAPER_ACCURACY = (0.742, 0.732)
SETUPS = {
    "without personal_status": {"drop": "personal_status", **PAPER_MODEL},
    "with personal_status": PAPER_MODEL,
    "without, l2=1 and an intercept": {"drop": "personal_status"},
}


def run(repeats, setup):
    """The comparison, and each split's p-value of no covariance, by half and by model."""
    comparison = elc.compare(
        elc.german_credit(),
        "credit",
        sensitive_features=["age", "sex"],
        score="margin",
        alphas=ALPHA,
        thresholds=[],
        test_size=0.5,
        repeats=repeats,
        **setup,
    )
    train = pd.concat(comparison.evaluate("train", split=split).assign(split=split) for split in range(repeats))
    halves = {"train": train, "test": comparison.runs}
    return comparison, {
        half: runs.pivot(index="split", columns="method", values="p_value") for half, runs in halves.items()
    }


def tally(comparison, p_values):
    before, after = comparison.table["accuracy"]
    counts = {
        f"(0, 0) outside the region, {half} halves, {method}": (p[method] < ALPHA - 1e-6).sum()
        for half, p in p_values.items()
        for method in ("unconstrained", "el_margin")
    }
    return {
        f"test accuracy, unconstrained (paper: {PAPER_ACCURACY[0]})": f"{before:.3f}",
        f"test accuracy, el_margin (paper: {PAPER_ACCURACY[1]})": f"{after:.3f}",
        "standard deviation of one split's accuracy": f"{comparison.table['accuracy_sd'].mean():.3f}",
        "constraint holds on the training half": (p_values["train"]["el_margin"] >= ALPHA - 1e-6).sum(),
        "but only through a few extreme margins": comparison.runs["message"].str.contains("extreme").sum(),
        **counts,
    }


def draw(comparison, p_values):
    """The split on which the constraint has the most to do. On most, the two regions nearly coincide."""
    split = int(p_values["train"]["unconstrained"].idxmin())
    figure = Figure((10, 4.5), layout="constrained")
    for half, ax in zip(p_values, figure.subplots(1, 2, sharex=True, sharey=True), strict=True):
        comparison.plot_region("el_margin", ALPHA, ax, rows=half, split=split)
        ax.set_title(f"Split {split}, {half} half")
    return figure


def main(arguments=None):
    options = make_parser(__doc__).parse_args(arguments)
    repeats = 2 if options.quick else 100
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", elc.DataWarning)  # a rare category often misses the training half
        warnings.simplefilter("ignore", elc.FairnessWarning)  # these are counted in the table
        found = {name: run(repeats, setup) for name, setup in SETUPS.items()}
        figure = draw(*found["without, l2=1 and an intercept"])
    table = pd.DataFrame({name: tally(*each) for name, each in found.items()})
    print(f"Means and counts over {repeats} splits, at α = {ALPHA}\n{table.to_string()}\n")
    save(figure, options, "paper_german.png")
    return table


if __name__ == "__main__":
    main()
