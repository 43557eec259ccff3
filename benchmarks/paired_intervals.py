"""Do compare's paired intervals cover?  python benchmarks/paired_intervals.py [REPEATS]

One set of models is fitted for each case, and measured on many test sets. A million rows stand for the population.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import elconstraint as elc
from elconstraint.comparison.evaluation import MeasuredRows, Yardstick
from elconstraint.comparison.inputs import Inputs
from elconstraint.comparison.metrics import read_payoff
from elconstraint.comparison.paired import Trade, cost_bounds, lead_at_equal_gap

PAYOFF = {"tp": 1, "fp": -2}
# The test rows, the groups' shares, and what else is asked.
CASES = {
    "2 groups, 300 rows": (300, [0.5, 0.5], {}),
    "2 groups, 3,000 rows": (3000, [0.5, 0.5], {}),
    "5 groups, 3,000 rows": (3000, [0.5, 0.25, 0.15, 0.05, 0.05], {}),
    "equalized odds, weights, 3,000 rows": (3000, [0.7, 0.3], {"criterion": "equalized_odds", "weighted": True}),
    "a proxy, 3,000 rows": (3000, [0.7, 0.3], {"proxy": True}),
}


def draw(rng, rows, shares, weighted=False, proxy=False, **_):
    chances = rng.dirichlet(shares, rows) if proxy else np.tile(shares, (rows, 1))
    group = (rng.random(rows)[:, None] > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    X = rng.normal(size=(rows, 10)) + np.outer(np.linspace(0.5, -0.5, len(shares))[group], np.linspace(0.6, 0, 10))
    y = rng.random(rows) < expit(0.6 * X.sum(axis=1))
    return Inputs(X, y, elc.Proxy(chances) if proxy else group, rng.uniform(0.2, 2, rows) if weighted else None)


def simulate(rows, shares, more, repeats, population=1_000_000):
    rng, criterion = np.random.default_rng(0), more.get("criterion", "demographic_parity")
    X, y, groups, weights, _ = draw(rng, 3000, shares, **more)
    problem = elc.Problem(X, y, sensitive_features=groups, sample_weight=weights, constraints=[])
    direct = [elc.CovarianceThreshold(c, criterion) for c in (0.35, 0.25, 0.15, 0.1, 0.06, 0.03, 0.015, 0)]
    tested = [elc.EmpiricalLikelihood(alpha, criterion, "margin") for alpha in (0.01, 0.5)]
    free, *fitted = (problem.with_constraints(each).solve() for each in [[], *direct, *tested])
    fitted = [each for each in fitted if each.objective > free.objective * (1 + 1e-6)]
    yardstick = Yardstick(tested[0], problem.data.classes, problem.data.population.columns, {}, read_payoff(PAYOFF))

    def measure(rows):
        test = MeasuredRows(draw(rng, rows, shares, **more), yardstick)
        reference, changes, trades = test.profile(test.predict(free.model)), [], []
        for result in [free, *fitted]:
            profile = test.profile(test.predict(result.model))
            changes.append(profile.changes_from(reference))
            gain = profile.estimates["payoff"].minus(reference.estimates["payoff"])
            trades.append(Trade(gain, profile.disparities[yardstick.gap].unfolded, result.objective))
        bounds = cost_bounds([each.gain for each in trades[1:]])
        return pd.DataFrame(changes[1:]).assign(bound=bounds), lead_at_equal_gap(trades[-2:], trades[:-2])

    truth, (true_lead, _) = measure(population)
    tables, leads = zip(*(measure(rows) for _ in range(repeats)), strict=True)
    found = {}
    for name in ("accuracy", "payoff", "auc", yardstick.gap, "p_rule"):
        true, low, high = truth[f"{name}_change"], f"{name}_change_low", f"{name}_change_high"
        covered = np.mean([(table[low] <= true) & (true <= table[high]) for table in tables])
        found["gap" if name == yardstick.gap else name] = covered
    found["all cost bounds"] = np.mean([(table["bound"] >= -truth["payoff_change"]).all() for table in tables])
    return found | {"lead": np.mean([abs(lead - true_lead) <= 1.96 * error for lead, error in leads])}


def main(repeats):
    found = {name: simulate(*case, repeats) for name, case in CASES.items()}
    print(pd.DataFrame(found).T.round(3).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
