"""A constraint's price on decisions, over the slope of the objective between two fits on either side of it."""

import warnings

import inputs
import numpy as np
from measure import cells
from scipy.stats import chi2

import elconstraint as elc


def price_over_slope(problem, constraint_at, tight, loose):
    first, middle, last = (problem.with_constraints(constraint_at(b)).solve() for b in np.linspace(tight, loose, 3))
    assert first.ok and middle.ok and last.ok and last.constraints[0].active
    return middle.constraints[0].price / ((first.objective - last.objective) / abs(loose - tight))


def main():
    warnings.simplefilter("ignore")
    X, y, sex = inputs.adult()
    cells("Data", "`TargetGap`", "`TargetRatio`", "`EmpiricalLikelihood`")
    cells("---", *["---:"] * 3)
    for name, (features, labels, groups) in {
        "Adult by sex": (X, y, sex),
        "Adult by race": (X.drop(columns="race").assign(sex=sex), y, X["race"]),
        "5,000 generated rows, two groups": inputs.many_groups(5000, 2),
    }.items():
        problem, df = elc.Problem(features, labels, sensitive_features=groups), len(np.unique(groups)) - 1
        levels = [
            (elc.TargetGap, 0.02, 0.08),
            (elc.TargetRatio, 0.9, 0.7),
            (lambda bound, df=df: elc.EmpiricalLikelihood(chi2.sf(bound, df)), 20, 60),
        ]
        cells(name, *(f"{price_over_slope(problem, *each):.2f}" for each in levels))


if __name__ == "__main__":
    main()
