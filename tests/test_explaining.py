"""Explanations, drivers and findings, against sums worked out here from the model's own predictions."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from support import adult, biased

import elconstraint as elc
from elconstraint.fitting.fitter import Fitter
from elconstraint.report import result_page

SMOOTH = elc.EmpiricalLikelihood(score="probability")


def loans(rows=3000):
    """Men earn more, and `shop` nearly tells the sexes apart without saying anything of repayment."""
    rng = np.random.default_rng(0)
    man = rng.random(rows) < 0.6
    table = pd.DataFrame(
        {
            "income": 40 + 10 * rng.normal(size=rows) + 8 * man,
            "debt": rng.normal(size=rows),
            "shop": np.where(rng.random(rows) < np.where(man, 0.9, 0.1), "north", "south"),
            "sex": np.where(man, "m", "f"),
        }
    )
    return table, ((table.income - 45) / 8 - table.debt + rng.logistic(size=rows) > 0).astype(int)


TABLE, Y = loans()


def fit(table=TABLE, y=Y, **options):
    return elc.Problem(table, y, **{"sensitive_features": "sex", "constraints": SMOOTH} | options).solve()


def said(result):
    return " ".join(result.summary().split())


@pytest.fixture(scope="module")
def result():
    return fit()


@pytest.mark.parametrize("options", [{}, {"shapes": True}, {"loss": "squared", "constraints": None}], ids=str)
def test_the_parts_sum_to_the_margin_also_when_loaded(options, tmp_path):
    table = TABLE.assign(debt=TABLE.debt.mask(TABLE.index % 9 == 0) + 1e4)
    result, rows = fit(table, **options), table.iloc[::-7]
    result.save(tmp_path / "model.json")
    parts = result.explain(rows)
    assert list(parts) == ["income", "debt", "shop", "(baseline)"] and parts.index.equals(rows.index)
    np.testing.assert_allclose(parts.sum(axis=1), result.decision_function(rows), atol=1e-9)
    assert parts.abs().max().max() < 10  # against a typical row, and not against a debt of 0
    pd.testing.assert_frame_equal(elc.load(tmp_path / "model.json").explain(rows), parts)


def test_the_typical_row_is_the_middle_half_of_the_accepted(result):
    margin = pd.Series(result.decision_function(TABLE))
    middle = margin.between(*margin[margin > 0].quantile([0.25, 0.75]))
    expected = result.coef["income"] * (TABLE.income - TABLE.income[middle].mean())
    np.testing.assert_allclose(result.explain(TABLE)["income"], expected, atol=5e-3)


def test_one_huge_income_is_not_everyones_reason(result):
    rich = TABLE.assign(income=TABLE.income.mask(TABLE.index == Y.idxmax(), 1e6))
    assert (fit(rich, constraints=[]).reasons(TABLE) == fit(constraints=[]).reasons(TABLE))["reason_1"].mean() > 0.9


def test_reasons_name_what_counts_most_against_a_row(result):
    rows = pd.DataFrame({"income": [5, 55, 90], "debt": [1, 4, -3], "shop": "south"})
    assert result.reasons(rows, top=4).to_numpy().tolist() == [
        ["income", "debt", None, None],
        ["debt", None, None, None],
        [None] * 4,
    ]
    assert result.reasons(TABLE, top=1)["reason_1"][result.predict(TABLE) == 0].notna().all()
    with pytest.raises(elc.InputError, match="top=0"):
        result.reasons(rows, top=0)


def test_reasons_of_a_model_of_defaults(result):
    pd.testing.assert_frame_equal(fit(y=1 - Y).reasons(TABLE[:200], accepted=0), result.reasons(TABLE[:200]))
    worded = fit(y=np.where(Y, "approved", "denied"))
    with pytest.raises(elc.InputError, match="accepted='approved'"):
        worded.reasons(TABLE)
    pd.testing.assert_frame_equal(worded.reasons(TABLE[:200], accepted="approved"), result.reasons(TABLE[:200]))


def test_arrays_sparse_matrices_and_dask(result, monkeypatch):
    X, y, group = biased()
    plain = fit(X, y, sensitive_features=group)
    pd.testing.assert_frame_equal(plain.explain(sparse.csr_array(X)), plain.explain(X))
    monkeypatch.setattr("elconstraint.result.explanation.MOST_PARTS", 1000)
    pd.testing.assert_frame_equal(plain.reasons(sparse.coo_array(X)), plain.reasons(X))
    frames, arrays = pytest.importorskip("dask.dataframe"), pytest.importorskip("dask.array")
    assert result.reasons(frames.from_pandas(TABLE, npartitions=3)).compute().equals(result.reasons(TABLE))
    np.testing.assert_allclose(plain.explain(arrays.from_array(X, chunks=(200, 4))).compute(), plain.explain(X))


def test_drivers_are_the_gaps_in_each_columns_part():
    weights = np.random.default_rng(0).uniform(0.2, 2, len(Y))
    fair, free = fit(sample_weight=weights), fit(sample_weight=weights, constraints=[])
    assert fair.drivers.columns.name == "sex: m minus f"
    for name, model in {"fair": fair, "unconstrained": free}.items():
        parts = model.explain(TABLE).drop(columns="(baseline)")
        men, women = (np.average(parts, 0, weights * (TABLE.sex == sex)) for sex in "mf")
        np.testing.assert_allclose(fair.drivers[name], men - women, atol=1e-6)
        area = roc_auc_score(Y, model.decision_function(TABLE), sample_weight=weights)
        assert (fair.evidence if model is fair else fair.evidence.unconstrained).auc == pytest.approx(area, abs=1e-6)
        assert f"{area:.3f}" in fair.summary() and f"{area:.3f}" in result_page(fair)
    assert f"{fair.objective - free.objective:.3g} above the unconstrained model" in said(fair)


def test_auc_counts_ties_as_half():
    result = fit(TABLE[["shop", "sex"]], constraints=[])
    assert result.evidence.auc == pytest.approx(roc_auc_score(Y, result.decision_function(TABLE)))


def test_a_proxy_that_is_leant_on_is_named_and_the_advice_works(result):
    assert "leans on 'shop', which gives sex away" in said(result) and "drop=['shop']" in said(result)
    assert said(result).count("leans on") == 1 and "leans on" not in said(fit(drop=["shop"]))


def test_an_effect_turned_round_is_named_and_the_advice_works():
    limit = (TABLE.sex == "m") + np.random.default_rng(1).normal(scale=0.5, size=len(Y))
    table = TABLE.drop(columns="shop").assign(limit=limit)
    y = Y | (np.random.default_rng(2).random(len(Y)) < 0.15 * limit)
    turned = fit(table, y)
    assert turned.coef["limit"] < 0 < turned.evidence.unconstrained.coefficients["limit"]
    assert "a higher 'limit' now lowers the score" in said(turned) and "monotone={'limit': 1}" in said(turned)
    assert "turned" not in said(fit(table, y, monotone={"limit": 1}))


def test_on_adult_the_wives_are_pointed_out():
    X, y, *_ = adult()
    assert "raises relationship=Wife against relationship=Husband" in said(fit(X, y, constraints=None))


def test_a_collapse_warns_at_once_without_the_unconstrained_fit(monkeypatch, result):
    fits, original = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda *args, **kwargs: fits.append(1) or original(*args, **kwargs))
    with pytest.warns(elc.FairnessWarning, match="nearly no ranking: its AUC is 0.5"):
        blind = fit(TABLE[["income", "sex"]].assign(noise=np.random.default_rng(5).normal(size=len(Y))))
    assert len(fits) == 1
    assert "nearly no ranking" in blind.summary().splitlines()[0] and "costs most of the ranking" in said(blind)
    assert "nearly no ranking" in result_page(blind).split("<h1>")[1].split("</h1>")[0]
    with pytest.warns(elc.FairnessWarning, match="nearly everyone one decision"):
        assert "nearly everyone" in fit(decision_threshold=0.995).summary().splitlines()[0]
    with warnings.catch_warnings(action="error"):
        assert not fit().warnings and "WARNING" not in result.summary()


def test_a_widened_gap_is_said(result):
    """Equal mean margins, where one group's margins have a long tail, make the selection rates unequal."""
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 4000)
    X = np.column_stack([rng.normal(size=4000), group + rng.normal(scale=0.3, size=4000)])
    X[:, 0] *= np.where(group & (X[:, 0] > 0), 4, 1)
    y = X[:, 0] + 0.3 * rng.logistic(size=4000) > 0
    widened = fit(X, y, sensitive_features=group, constraints=elc.CovarianceThreshold(0.2))
    gap = np.ptp(pd.Series(widened.predict(X)).groupby(group).mean())
    assert f"widens the gap that it names: the selection rate by sensitive_features spans {gap:.3g}" in said(widened)
    assert "widens" not in said(result)
    crossed = {"a": group, "b": np.arange(4000) % 2}
    rule = elc.CovarianceThreshold(0.1, intersect=True)
    assert "the selection rate by a and b spans" in said(fit(X, y, sensitive_features=crossed, constraints=rule))
    measured = {
        "sensitive_features": group + rng.normal(scale=0.01, size=4000),
        "constraints": elc.CovarianceThreshold(0.2),
    }
    assert "has a covariance with sensitive_features of" in said(fit(X, y, **measured))


def test_a_separated_category_is_named(result):
    table = TABLE.assign(shop=TABLE.shop.mask((Y == 1) & (TABLE.index < 30), "closed"))
    assert "separated, as all their rows have one outcome: 'shop=closed'" in said(fit(table, l2=0))
    assert "eparated" not in said(result)


def test_a_lone_persons_outcome_cannot_be_read_or_worked_out():
    table = TABLE.assign(sex=TABLE.sex.mask(TABLE.index == 3, "x"))
    rates = pd.DataFrame(fit(table).to_dict()["rates"]).query("model == 'fair'").set_index("group")
    assert rates.loc["x"].drop(["model", "column", "rows"]).isna().all()
    assert rates.observed["everyone"] == pytest.approx(Y.drop(3).mean())
    kept = fit(table, min_rows=1).evidence.rates.query("model == 'fair'").set_index("group")
    assert kept.observed["x"] == Y[3] and kept.observed["everyone"] == pytest.approx(Y.mean())


def test_one_group_shown_gives_no_ratio():
    few = fit(TABLE[:40].assign(sex=["f"] * 3 + ["m"] * 37), Y[:40], constraints=[])
    assert "selection ratio" not in said(few) and "count in no other rate" in said(few) and few.drivers.empty


def test_unknown_and_tiny_groups_are_told_of():
    sex = TABLE.sex.mask(TABLE.index < 40).mask(TABLE.index >= len(Y) - 27, "z").mask(TABLE.index >= len(Y) - 7, "x")
    text = said(fit(TABLE.assign(sex=sex)))
    assert "unknown in 40 rows" in text and "gap: (missing)" not in text
    assert "too few rows to compare: sex=x (7 rows)." in text and "their treatment: sex=z (20 rows)." in text


def test_a_proxy_has_rates_and_drivers():
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 0.5, 40_000)
    group = rng.random(40_000) < chance
    X = rng.normal(size=(40_000, 2)) + np.outer(group, [1, 0])
    y = X.sum(axis=1) + rng.logistic(size=40_000) > 0.5
    free = fit(X, y, sensitive_features=elc.Proxy({"a": 1 - chance, "b": chance}), constraints=[])
    rates, decided = free.evidence.rates.set_index("group"), free.predict(X)
    assert rates.selection_rate[["a", "b"]].tolist() == pytest.approx(
        [decided[~group].mean(), decided[group].mean()], abs=0.015
    )
    assert free.drivers["fair"].tolist() == pytest.approx([free.coef["x0"], 0], abs=0.05)
    assert "estimated from probabilities" in said(free)


def test_the_summary_tells_the_setting_in_cp1252(result, tmp_path):
    table = TABLE.assign(debt=TABLE.debt.map("{:.2f}%".format), old=1 / (1 + np.exp(TABLE.debt - Y)))
    options = {"selection_rate": 0.7, "class_weight": {np.int64(0): 2, 1: 1}, "base_score": "old", "constraints": None}
    full = fit(table, **options)
    for phrase in ("debt in %", "chosen to select 70.0%", "2 for 0", "with that score fixed", "selection ratio of 1"):
        assert phrase in said(full)
    assert full.summary().encode("cp1252")
    full.save(tmp_path / "model.json")
    assert elc.load(tmp_path / "model.json").summary() == full.summary()


def test_the_users_own_constraints_are_listed_and_saved():
    pyo = pytest.importorskip("pyomo.environ")
    problem = elc.Problem(TABLE, Y, sensitive_features="sex", constraints=SMOOTH)
    model = problem.to_pyomo(vectorized=True)
    model.modest_debt = pyo.Constraint(expr=model.theta["debt"] >= -0.5)
    result = problem.result_from(model, pyo.SolverFactory("elconstraint").solve(model))
    assert all("modest_debt" in text for text in (result.summary(), json.dumps(result.to_dict()), result_page(result)))
