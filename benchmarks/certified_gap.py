"""Does CertifiedGap keep its promise, and what does it cost?  python benchmarks/certified_gap.py [REPEATS]

Features are normal with means that differ by group, so a linear model's true gap and accuracy are known.
"""

import sys
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import brentq, minimize
from scipy.special import expit, ndtr

import elconstraint as elc

MAX_GAP, FREE_GAP = 0.1, 0.25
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
            return self.gap(self.signal, 0) - FREE_GAP

        excess(brentq(excess, 0, 5))

    def draw(self, rows, seed):
        rng = np.random.default_rng(seed)
        group = (rng.random(rows) < self.shares[1]).astype(int)
        X = self.means[group] + rng.normal(size=(rows, len(self.signal)))
        return X, rng.random(rows) < expit(X @ self.signal), group

    def gap(self, theta, intercept):
        return np.ptp(ndtr((self.means @ theta + intercept) / np.linalg.norm(theta)))

    def accuracy(self, theta, intercept):
        """By quadrature along the signal, given which the model's margin is normal."""
        along = theta @ self.plane[0]
        across = np.sqrt(max(theta @ theta - along**2, 1e-12))
        selected = ndtr(((self.means @ theta + intercept)[:, None] + along * NODES) / across)
        positive = expit((self.means @ self.signal)[:, None] + 2 * NODES)
        right = selected * positive + (1 - selected) * (1 - positive)
        return self.shares @ right @ NODE_WEIGHTS / NODE_WEIGHTS.sum()

    def best_accuracy(self):
        def model(x):
            return np.array([np.cos(x[0]), np.sin(x[0])]) @ self.plane, x[1]

        within = {"type": "ineq", "fun": lambda x: MAX_GAP - self.gap(*model(x))}
        return -minimize(lambda x: -self.accuracy(*model(x)), [-0.3, 0], constraints=within, tol=1e-10).fun


def trial(world, rows, seed):
    X, y, group = world.draw(rows, seed)
    result = elc.Problem(X, y, sensitive_features=group, constraints=elc.CertifiedGap(MAX_GAP)).solve()
    model = result.coef.to_numpy(), result.intercept
    return (world.gap(*model), world.accuracy(*model)) if result.ok else (np.nan, np.nan)


def main(repeats):
    print("| Rows | Features | Minority | Certified | Certified wrongly | Mean true gap | Accuracy given up |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for rows, width, minority in product((1000, 10_000), (5, 50), (0.5, 0.1)):
        world = World(width, minority)
        trials = Parallel(-1)(delayed(trial)(world, rows, (rows, width, seed)) for seed in range(repeats))
        gaps, accuracies = np.transpose(trials)
        ok = ~np.isnan(gaps)
        means = f"{gaps[ok].mean():.3f} | {world.best_accuracy() - accuracies[ok].mean():.3f}" if ok.any() else "– | –"
        print(
            f"| {rows:,} | {width} | {minority:.0%} | {ok.mean():.1%} | {np.mean(gaps > MAX_GAP):.1%} | {means} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
