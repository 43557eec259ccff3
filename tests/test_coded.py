"""Group codes in the place of 0/1 columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import elconstraint as elc
from elconstraint.base.coded import Coded, minus_outer


@given(st.integers(0, 999), st.integers(1, 3))
def test_it_computes_as_the_array_that_it_stands_for(seed, entries):
    rng = np.random.default_rng(seed)
    table, codes, values = rng.normal(size=(4, 6)), rng.integers(0, 6, (entries, 30)), rng.normal(size=(entries, 30))
    dense = sum(table[:, each] * scale for each, scale in zip(codes, values, strict=True))
    v, lam, X = rng.normal(size=30), rng.normal(size=4), rng.normal(size=(30, 3))
    for formula in [
        lambda a: a * v + v * a,
        lambda a: np.vstack([v, a * lam[:, None]]) @ X,
        lambda a: a @ sparse.csr_array(X),
        lambda a: (minus_outer(a, lam, v) * v) @ a.T,
        lambda a: np.dot(lam, a) + a[1] + a.sum(axis=0),
        lambda a: a[[0, 2]] @ v + a.sum(axis=1)[:2] + a[:2, 7],
        lambda a: np.exp(a) - a,
    ]:
        np.testing.assert_allclose(np.asarray(formula(Coded(table, codes, values))), formula(dense), atol=1e-10)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
def test_codes_and_columns_give_one_model(criterion, monkeypatch):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 20, 4000)
    X = rng.normal(size=(4000, 30)) + np.outer(rng.normal(size=20)[group], np.eye(30)[0])
    sensitive = pd.DataFrame({"group": group.astype(str), "age": X[:, 1] + rng.normal(size=4000)})
    y, rule = (
        X[:, :5].sum(axis=1) + rng.logistic(size=4000) > 0,
        elc.EmpiricalLikelihood(0.05, criterion, "probability"),
    )
    coded = elc.Problem(X, y, sensitive_features=sensitive, constraints=rule).solve()
    monkeypatch.setattr("elconstraint.fairness.bases.CODED_FROM", 99)
    plain = elc.Problem(X, y, sensitive_features=sensitive, constraints=rule).solve()
    assert coded.constraints[0].active and coded.objective == pytest.approx(plain.objective, abs=1e-9)
