"""Fair regression on Communities and Crime (Redmond, UCI): predict violent crime, independently of race.

EL takes the share of black residents as it is. Berk's penalties compare groups, so they get it cut at its median.
"""

import pandas as pd
from experiment import make_parser, save
from matplotlib.figure import Figure

import elconstraint as elc

TARGET, SHARE = "ViolentCrimesPerPop", "racepctblack"


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("data", help="the version scaled to [0, 1], with a header, state_fips and no other identifier")
    options = parser.parse_args(arguments)
    towns = pd.read_csv(options.data).drop(columns="state_fips")
    common = {"loss": "squared", "repeats": 1, "alphas": [0.05]} if options.quick else {"loss": "squared", "repeats": 5}

    continuous = elc.compare(towns, TARGET, sensitive_features=SHARE, **common)
    print(continuous, end="\n\n")

    halves = towns.assign(**{SHARE: towns[SHARE] > towns[SHARE].median()})
    kinds, strengths = (elc.IndividualPenalty, elc.GroupPenalty), (0.1, 0.3, 1, 3, 10, 100)
    penalties = [kind(strength) for kind in kinds for strength in strengths]
    binarised = elc.compare(halves, TARGET, sensitive_features=SHARE, constraints=penalties, **common)
    print(binarised, end="\n\n")

    figure = Figure((10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    continuous.plot(left, spread=False).set_title("The share itself: gaps between its thirds")
    binarised.plot(right, spread=False).set_title("The share cut at its median")
    save(figure, options, "crime_regression.png")
    return continuous, binarised


if __name__ == "__main__":
    main()
