"""The NumPy back end against finite differences, plain algebra and explicit matrices."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import biased

import elconstraint as elc
import elconstraint.pyomo as elp
from elconstraint.base.blocks import sum_of_logs, weighted
from elconstraint.data.matrix import Matrix
from elconstraint.fairness.moments import MomentRows
from elconstraint.fairness.scores import BlockMargins
from elconstraint.program.losses import LOGISTIC, LossSum
from elconstraint.program.workspace import GramCache
from elconstraint.pyomo.compiled import CompiledModel

seeds = st.integers(0, 2**32 - 1)


def derivatives(nlp, x, multipliers):
    first, size = nlp.first(x), len(x)
    jacobian = sparse.coo_array((first.jacobian, nlp.jacobian_index), shape=(len(multipliers), size)).toarray()
    lower = sparse.coo_array((nlp.second(x, multipliers), nlp.hessian_index), shape=(size, size)).toarray()
    assert not np.triu(lower, 1).any()
    return first.values, jacobian, lower + np.tril(lower, -1).T


def assert_matches_differences(model, rng):
    nlp = CompiledModel(model)
    x, multipliers = nlp.current(), rng.normal(size=1 + len(nlp.constraints))
    _, jacobian, hessian = derivatives(nlp, x, multipliers)
    for j, step in enumerate(1e-6 * np.eye(len(x))):
        up, down = derivatives(nlp, x + step, multipliers), derivatives(nlp, x - step, multipliers)
        assert (up[0] - down[0]) / 2e-6 == pytest.approx(jacobian[:, j], rel=1e-4, abs=1e-4)
        assert multipliers @ (up[1] - down[1]) / 2e-6 == pytest.approx(hessian[j], rel=1e-4, abs=1e-3)


def random_problem(seed, score, criterion, weight_type):
    rng = np.random.default_rng(seed)
    X, y, group = biased(seed, rows=60, width=2)
    X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] + 50, "kind": rng.choice(list("xyz"), 60)})
    weights = {"sample_weight": rng.integers(1, 4, 60), "weight_type": weight_type} if weight_type else {}
    constraints = [
        elc.EmpiricalLikelihood(0.3, criterion, score),
        elc.CovarianceThreshold(0.01, criterion, score, columns="age"),
    ]
    sensitive = pd.DataFrame({"group": group, "age": rng.normal(size=60)})
    return elc.Problem(X, y, sensitive_features=sensitive, constraints=constraints, **weights)


problems = st.builds(
    random_problem,
    st.integers(0, 500),
    st.sampled_from(["margin", "probability"]),
    st.sampled_from(["demographic_parity", "equalized_odds"]),
    st.sampled_from([None, "sampling", "frequency"]),
)


@given(problems)
def test_vectorized_derivatives(problem):
    assert_matches_differences(problem.to_pyomo(vectorized=True), np.random.default_rng(0))


@given(problems)
def test_both_forms_are_the_same_model(problem):
    plain, fast = problem.to_pyomo(), problem.to_pyomo(vectorized=True)
    rows = [{c.name: pyo.value(c.body) for c in m.component_data_objects(pyo.Constraint)} for m in (plain, fast)]
    assert rows[0] == pytest.approx(dict.fromkeys(rows[0], 0) | rows[1], abs=1e-7)  # the rest define the mean score
    assert pyo.value(plain.objective) == pytest.approx(pyo.value(fast.objective))


def test_sums_inside_a_users_non_linear_expressions():
    X, y, group = biased(rows=50, width=2)
    model = pyo.ConcreteModel()
    model.theta = pyo.Var([0, 1], initialize=0.01)
    model.b, model.t, model.u = (pyo.Var(initialize=value) for value in (-0.6, 0.7, 1.3))
    z = elp.margins(X + [0, 70], model.theta, model.b)
    other = elp.margins(X, [model.theta[1], 2.0], model.t)
    rate = elp.mean_score(z)
    model.cost = pyo.Objective(expr=pyo.log(elp.log_loss(z, y)) * model.t + model.b**2 + model.u**3, sense=pyo.maximize)
    model.ratio = pyo.Constraint(expr=elp.mean_score(z, sample_weight=group) / rate >= 0.8)
    model.product = pyo.Constraint(expr=rate * elp.mean_score(other) + rate**2 - model.u * model.t <= 1)
    model.wave = pyo.Constraint(expr=pyo.sin(model.u * model.theta[0]) / 2 == model.t)
    assert_matches_differences(model, np.random.default_rng(0))


@given(seeds, st.lists(st.integers(1, 300), max_size=4), st.sampled_from([None, 0.02, 0.5]))
def test_matrix_products(seed, widths, density):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(900, 12)) * (rng.random((900, 12)) < (density or 1))
    codes = [rng.integers(0, width, 900) for width in widths]
    full = np.hstack([numbers, *(np.eye(w)[c] for w, c in zip(widths, codes, strict=True)), np.ones((900, 1))])
    matrix = Matrix.assemble(sparse.csr_array(numbers) if density else numbers, codes, widths)
    beta, vectors = rng.normal(size=full.shape[1]), rng.normal(size=(3, 900))
    np.testing.assert_allclose(matrix.times(beta), full @ beta, atol=1e-10)
    np.testing.assert_allclose(matrix.left_times(vectors), vectors @ full, atol=1e-10)
    np.testing.assert_allclose(matrix.gram(vectors[0]), (full.T * vectors[0]) @ full, atol=1e-10)
    np.testing.assert_array_equal(matrix.explicit().toarray(), full[:, :-1])


@given(seeds, st.integers(0, 70), st.sampled_from([1e-3, 1, 30, 1e4]), st.booleans())
def test_sums_that_share_logarithms_equal_plain_ones(seed, rows, spread, is_weighted):
    rng = np.random.default_rng(seed)
    z, y, mass = spread * rng.normal(size=rows), rng.integers(0, 2, rows), rng.random(rows) if is_weighted else None
    loss = LossSum(LOGISTIC).value(MomentRows(y[None], mass, None), BlockMargins(z))
    assert loss == pytest.approx(weighted(np.logaddexp(0, (1 - 2 * y) * z), mass).sum(), rel=1e-12, abs=1e-12)
    logs = z.clip(-41, 700)
    assert sum_of_logs(np.exp(logs), mass) == pytest.approx(weighted(logs, mass).sum(), rel=1e-12, abs=1e-11)


def test_a_reused_gram_matrix_follows_the_rows_that_moved():
    rng = np.random.default_rng(0)
    matrix, weights = Matrix.assemble(rng.normal(size=(20_000, 60)), [], []), rng.uniform(0.1, 1, 20_000)
    work = GramCache(matrix)
    work.gram(weights, exact=False)
    weights = np.where(np.arange(20_000) % 50, weights, -3 * weights)
    np.testing.assert_allclose(work.gram(weights, exact=False), matrix.gram(weights), atol=0.01)
