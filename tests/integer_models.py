"""Small generated models with integer variables, each with its optimum found by trying every point."""

from itertools import combinations, product

import numpy as np
import pyomo.environ as pyo
from scipy.special import expit

import elconstraint as elc
import elconstraint.pyomo as fair


def first_that_passes(candidates, sensitive, alpha):
    """`candidates` are pairs of a cost and the rows' scores."""
    for cost, scores in sorted(candidates, key=lambda each: each[0]):
        if np.ptp(scores) == 0 or elc.covariance_test(scores, sensitive).p_value >= alpha:
            return cost
    return None


def scorecard(seed):
    """Whole points for three features and a whole base, under a test on one or two sensitive columns."""
    rng = np.random.default_rng(seed)
    rows, alpha, score = 200, rng.choice([0.05, 0.3]), str(rng.choice(["margin", "probability"]))
    sensitive = np.column_stack([rng.integers(0, 2, rows), rng.normal(size=rows)])[:, : rng.integers(1, 3)]
    X = rng.normal(size=(rows, 3)) + sensitive @ rng.normal(scale=0.4, size=(sensitive.shape[1], 3))
    y = X @ rng.normal(size=3) + rng.logistic(size=rows) > 0
    model = pyo.ConcreteModel()
    model.points = pyo.Var(range(4), domain=pyo.Integers, bounds=(-3, 3))
    z = fair.margins(X / 2, list(model.points.values())[:3], model.points[3])
    model.cost = pyo.Objective(expr=fair.log_loss(z, y))
    model.fair = fair.constrain(z, sensitive, elc.EmpiricalLikelihood(alpha, score=score))
    margins = [X / 2 @ points[:3] + points[3] for points in product(range(-3, 4), repeat=4)]
    candidates = [(np.logaddexp(0, np.where(y, -m, m)).sum(), m if score == "margin" else expit(m)) for m in margins]
    return model, first_that_passes(candidates, sensitive, alpha)


def shortlist(seed):
    """The best 5 of 14 candidates whose choice shows no link with their group or age."""
    rng = np.random.default_rng(seed)
    sensitive = np.column_stack([np.arange(14) % 2, rng.normal(size=14)])[:, : rng.integers(1, 3)]
    merit, alpha = rng.normal(size=14) + 1.5 * sensitive.sum(axis=1), rng.choice([0.1, 0.5])
    model = pyo.ConcreteModel()
    model.chosen = pyo.Var(range(14), domain=pyo.Binary)
    model.cost = pyo.Objective(expr=-sum(merit[i] * model.chosen[i] for i in range(14)))
    model.five = pyo.Constraint(expr=sum(model.chosen.values()) == 5)
    model.fair = fair.constrain(model.chosen, sensitive, elc.EmpiricalLikelihood(alpha, score="margin"))
    choices = [np.isin(np.arange(14), chosen).astype(float) for chosen in combinations(range(14), 5)]
    return model, first_that_passes([(-merit @ choice, choice) for choice in choices], sensitive, alpha)
