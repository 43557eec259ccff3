"""Table 2 of the paper: accuracy against fairness on two Gaussian classes, as means over 20 data sets."""

import pandas as pd
from experiment import PAPER_MODEL, make_parser, show_beside, two_gaussians

import elconstraint as elc

LEVELS = pd.Index([k / 10 for k in range(10)], name="level")
METRICS = ["accuracy", "f1", "p_rule", "dp_gap", "eo_gap"]
PAPER_ZAFAR = pd.DataFrame(
    [
        [0.825, 0.827, 0.92308, -0.029, 0.083],
        [0.842, 0.840, 0.78548, 0.094, 0.240],
        [0.840, 0.838, 0.73734, 0.124, 0.299],
        [0.843, 0.841, 0.68821, 0.190, 0.366],
        *[[0.847, 0.845, 0.68959, 0.188, 0.366]] * 6,
    ],
    index=LEVELS,
    columns=METRICS,
)
PAPER_EL = pd.DataFrame(
    [
        [0.847, 0.845, 0.68959, 0.188, 0.366, 0.199, 0.474],
        [0.843, 0.843, 0.81346, 0.065, 0.207, -0.069, 0.188],
        [0.842, 0.842, 0.83077, 0.050, 0.188, -0.084, 0.171],
        [0.840, 0.841, 0.83654, 0.050, 0.182, -0.093, 0.159],
        [0.833, 0.834, 0.87016, 0.025, 0.142, -0.101, 0.150],
        [0.835, 0.836, 0.87604, 0.011, 0.135, -0.107, 0.142],
        [0.833, 0.835, 0.89368, -0.004, 0.116, -0.113, 0.135],
        [0.832, 0.833, 0.89941, -0.016, 0.109, -0.118, 0.129],
        [0.830, 0.832, 0.90533, -0.016, 0.103, -0.123, 0.123],
        [0.827, 0.829, 0.91716, -0.016, 0.090, -0.127, 0.117],
    ],
    index=LEVELS,
    columns=[*METRICS, "cov_low", "cov_high"],
)


def one_draw(seed):
    grids = {"score": "margin", "alphas": LEVELS, "thresholds": LEVELS}
    return elc.compare(two_gaussians(seed), "y", sensitive_features="s", seed=seed, **grids, **PAPER_MODEL).table


def main(arguments=None):
    options = make_parser(__doc__, pictures=False).parse_args(arguments)
    seeds = range(2 if options.quick else 20)
    draws = pd.concat(map(one_draw, seeds))
    by_point = draws.groupby(["method", "level"])[PAPER_EL.columns]
    means, spreads = by_point.mean(), by_point.std()
    show_beside(f"Zafar by c, means over {len(seeds)} data sets", means.loc["zafar", METRICS], PAPER_ZAFAR)
    show_beside("EL by α", means.loc["el_margin"], PAPER_EL)
    print("Standard deviation of one data set's figures, which is how far the paper's single draw may stray")
    print(spreads.loc["el_margin"].loc[[0, 0.1, 0.9]].round(3).to_string())
    print(f"\n{(draws['status'] == 'ok').sum()} of {len(draws)} fits succeeded.")
    return means


if __name__ == "__main__":
    main()
