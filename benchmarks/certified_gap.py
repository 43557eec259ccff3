"""Do certificates keep their promise, and what do they cost?  python benchmarks/certified_gap.py [REPEATS]

Features are normal with means that differ by group, so a linear model's true gap and accuracy are known.
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from scipy import special  # by name, its functions do not unpickle in a worker
from scipy.optimize import brentq, minimize

import elconstraint as elc

GAP, RATIO, FREE_GAP = elc.CertifiedGap(0.1), elc.CertifiedRatio(0.8), 0.25
# The constraint, the rows, the features and the minority's share.
CASES = [
    (GAP, 1000, 5, 0.5),
    (GAP, 2000, 5, 0.5),
    (GAP, 10_000, 5, 0.5),
    (GAP, 10_000, 50, 0.1),
    (RATIO, 2000, 5, 0.5),
    (RATIO, 10_000, 50, 0.1),
]
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(200)


class World:
    """The label follows `signal`. The minority's mean is moved along a direction 60° away from it."""

    def __init__(self, width, minority):
        self.shares = np.array([1 - minority, minority])
        self.signal = np.full(width, 2 / np.sqrt(width))
        across = np.linspace(-1, 1, width)
        self.plane = np.array([self.signal / 2, across / np.linalg.norm(across)])
        direction = np.array([0.5, np.sqrt(0.75)]) @ self.plane

        def excess(distance):
            self.means = np.outer([minority, minority - 1], distance * direction)
            return self.disparity(GAP, self.signal, 0) - FREE_GAP

        excess(brentq(excess, 0, 5))

    def draw(self, rows, seed):
        rng = np.random.default_rng(seed)
        group = (rng.random(rows) < self.shares[1]).astype(int)
        X = self.means[group] + rng.normal(size=(rows, len(self.signal)))
        return X, rng.random(rows) < special.expit(X @ self.signal), group

    def disparity(self, constraint, theta, intercept):
        """The true gap, or 1 minus the true ratio."""
        rates = special.ndtr((self.means @ theta + intercept) / np.linalg.norm(theta))
        return np.ptp(rates) / (rates.max() if constraint == RATIO else 1)

    def accuracy(self, theta, intercept):
        """By quadrature along the signal, given which the model's margin is normal."""
        along = theta @ self.plane[0]
        across = np.sqrt(max(theta @ theta - along**2, 1e-12))
        selected = special.ndtr(((self.means @ theta + intercept)[:, None] + along * NODES) / across)
        positive = special.expit((self.means @ self.signal)[:, None] + 2 * NODES)
        right = selected * positive + (1 - selected) * (1 - positive)
        return self.shares @ right @ NODE_WEIGHTS / NODE_WEIGHTS.sum()

    def best_accuracy(self, constraint):
        def model(x):
            return np.array([np.cos(x[0]), np.sin(x[0])]) @ self.plane, x[1]

        within = {"type": "ineq", "fun": lambda x: constraint.disparity.allowed - self.disparity(constraint, *model(x))}
        return -minimize(lambda x: -self.accuracy(*model(x)), [-0.3, 0], constraints=within, tol=1e-10).fun


def trial(world, constraint, rows, seed):
    X, y, group = world.draw(rows, seed)
    result = elc.Problem(X, y, sensitive_features=group, constraints=constraint).solve()
    model = result.coef.to_numpy(), result.intercept
    return (world.disparity(constraint, *model), world.accuracy(*model)) if result.ok else (np.nan, np.nan)


def main(repeats):
    print("| Bound | Rows | Features | Minority | Certified | Certified wrongly | True mean | Accuracy given up |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for constraint, rows, width, minority in CASES:
        world, allowed = World(width, minority), constraint.disparity.allowed
        trials = (delayed(trial)(world, constraint, rows, (rows, width, seed)) for seed in range(repeats))
        found, accuracies = np.transpose(Parallel(-1)(trials))
        ok, means = ~np.isnan(found), "- | -"
        if ok.any():
            lost = world.best_accuracy(constraint) - accuracies[ok].mean()
            means = f"{constraint.disparity.shown(found[ok].mean()):.3f} | {lost:.3f}"
        case = (
            f"{constraint.disparity.name} {constraint.disparity.shown(allowed):g} | {rows:,} | {width} | {minority:.0%}"
        )
        print(f"| {case} | {ok.mean():.1%} | {np.mean(found > allowed):.1%} | {means} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
