"""compare: its figures against independent ones, its grids, splits and failures."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import biased

import elconstraint as elc
from elconstraint.comparison.tables import unbeaten

FEW = {"alphas": [0.05, 0.5], "thresholds": [0, 0.1], "score": ["margin", "probability"]}
SMOOTH = elc.EmpiricalLikelihood(0.05, score="probability")
ONE = {"alphas": 0.05, "thresholds": [], "score": "probability"}


def frame(seed=0, rows=600):
    X, y, group = biased(seed, rows)
    rng = np.random.default_rng(seed + 100)
    return pd.DataFrame(X, columns=list("abcd")).assign(
        town=rng.choice(["north", "south"], rows),
        y=np.where(y, "hired", "refused"),
        sex=np.where(group, "m", "f"),
        race=rng.choice(list("pqr"), rows),
        age=40 + 5 * X[:, 0] + 5 * rng.normal(size=rows),
        w=rng.uniform(0.5, 2, rows),
    )


def compare(table=None, sensitive="sex", **arguments):
    table = frame() if table is None else table
    drop = {"sex", "race", "age", "w"} - {*np.atleast_1d(sensitive), arguments.get("sample_weight")}
    return elc.compare(table, "y", sensitive_features=sensitive, drop=sorted(drop), **arguments)


def figures(comparison):
    return comparison.table.drop(columns="seconds")


@pytest.fixture(scope="module")
def plain():
    return compare(**FEW)


@pytest.mark.parametrize(
    "arguments",
    [
        {"sensitive": "sex"},
        {"sensitive": "race", "pos_label": "hired", "sample_weight": "w"},
        {"sensitive": ["sex", "race"], "intersect": True, "decision_threshold": 0.3},
    ],
)
def test_metrics_equal_fairlearns_and_scikit_learns(arguments):
    fair = pytest.importorskip("fairlearn.metrics")
    test = frame(1)
    comparison = compare(test=test, **ONE, **arguments)
    positive = arguments.get("pos_label", "refused")
    weights = {"sample_weight": test["w"] if "sample_weight" in arguments else None}
    groups = {"sensitive_features": test[arguments["sensitive"]], **weights}
    for row, found in comparison.table.iterrows():
        pair = (test["y"] == positive) * 1, (comparison.result(row).predict(test) == positive) * 1
        expected = {
            "accuracy": metrics.accuracy_score(*pair, **weights),
            "auc": metrics.roc_auc_score(pair[0], comparison.result(row).decision_function(test), **weights),
            "f1": metrics.f1_score(*pair, **weights),
            "p_rule": fair.demographic_parity_ratio(*pair, **groups),
            "dp_gap": fair.demographic_parity_difference(*pair, **groups),
            "eo_gap": fair.equal_opportunity_difference(*pair, **groups),
            "fpr_gap": fair.false_positive_rate_difference(*pair, **groups),
            "odds_gap": fair.equalized_odds_difference(*pair, **groups),
        }
        assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)


def test_several_columns_give_the_widest_gap_and_one_joint_test():
    test = frame(1)
    comparison = compare(sensitive=["race", "age"], test=test, **ONE)
    result, found = comparison.result(1), comparison.table.loc[1]
    selected = pd.Series(result.predict(test) == "refused")
    thirds = np.digitize(test["age"], frame()["age"].quantile([1 / 3, 2 / 3]))  # those of the training rows
    gaps = [np.ptp(selected.groupby(groups).mean()) for groups in (test["race"], thirds)]
    assert found["dp_gap"] == pytest.approx(max(gaps), abs=0.01)  # a row may lie on the edge of a third
    probability = result.predict_proba(test)[:, 1]
    assert comparison.setting["column"] == "age"
    assert found["covariance"] == pytest.approx(np.cov(probability, test["age"], ddof=0)[0, 1])
    assert found[["cov_low", "cov_high"]].tolist() == pytest.approx(
        elc.covariance_test(probability, test["age"]).interval()
    )
    assert found["p_value"] == pytest.approx(elc.covariance_test(probability, test[["race", "age"]]).p_value)


def test_a_criterion_picks_the_constraint_the_rows_tested_and_the_gap():
    test = frame(1)
    comparison = compare(test=test, criterion="equal_opportunity", pos_label="refused", **ONE)
    result, positives = comparison.result(1), test[test["y"] == "refused"]
    assert "equal_opportunity" in result.constraints[0].name and comparison.gap == "eo_gap"
    expected = elc.covariance_test(result.predict_proba(positives)[:, 1], positives["sex"])
    assert comparison.table.loc[1, "p_value"] == pytest.approx(expected.p_value)


def test_every_point_is_the_model_that_problem_gives_on_the_training_rows(plain):
    (split,) = plain.splits
    assert sorted([*split.train, *split.test]) == list(range(600)) and len(split.test) == 180
    train = frame().iloc[split.train].drop(columns=["race", "age", "w"])
    assert plain.table["method"].tolist() == ["unconstrained", *np.repeat(["el_margin", "zafar", "el_probability"], 2)]
    for row in plain.table.index:
        direct = elc.Problem(train, "y", sensitive_features="sex", constraints=plain.constraints(row)).solve()
        assert plain.result(row).coef.to_numpy() == pytest.approx(direct.coef.to_numpy(), abs=1e-4)
    assert plain.constraints("el_margin", 0.5) == [elc.EmpiricalLikelihood(0.5, score="margin")]
    assert plain.constraints("zafar", 0.1) == [elc.CovarianceThreshold(0.1)]
    pd.testing.assert_frame_equal(plain.result(row).evidence.rates, direct.evidence.rates, atol=1e-4)


def test_the_unconstrained_point_is_scikit_learns():
    (X, y, group), (X_test, y_test, group_test) = biased(0), biased(1)
    comparison = elc.compare(X, y, sensitive_features=group, test=(X_test, y_test, group_test), l2=0, **ONE)
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(X, y).score(X_test, y_test)
    assert comparison.table.loc[0, "accuracy"] == pytest.approx(expected)


def test_the_test_rows_change_no_model_and_no_level():
    one, other = (compare(test=frame(seed), alphas=[]) for seed in (1, 2))
    assert one.table["constraint"].equals(other.table["constraint"])
    assert all(one.result(row).coef.equals(other.result(row).coef) for row in one.table.index)
    assert not one.table["accuracy"].equals(other.table["accuracy"])


def test_grids_left_alone_span_the_trade_off():
    table = frame(rows=1200)
    comparison = compare(table, ["age", "sex"], test=table, score="probability")
    margins = comparison.result("unconstrained").decision_function(table)
    free = {"sex": np.cov(margins, table["sex"] == "m")[0, 1], "age": np.cov(margins, table["age"])[0, 1]}
    zafar = comparison.table.query("method == 'zafar'")
    assert comparison.constraints(zafar.index[0])[0].c == {"sex": 0, "age": 0}
    loosest = comparison.constraints(zafar.index[-1])[0].c
    assert loosest == pytest.approx({name: 0.8 * abs(c) for name, c in free.items()}, 0.01)
    # The level is that of the column whose covariance stands beside it.
    assert comparison.setting["column"] == "sex=m" and zafar["level"].iloc[-1] == loosest["sex"]
    assert zafar["covariance"].abs().iloc[:3].tolist() == pytest.approx(zafar["level"].iloc[:3].tolist(), abs=1e-4)
    gaps = comparison.table.query("method != 'zafar'")["dp_gap"]
    assert np.diff(np.sort(gaps)).max() < 0.3 * np.ptp(gaps)
    assert not comparison.notes


def test_a_point_that_fits_worse_than_a_stricter_one_is_named(monkeypatch):
    solve = elc.Problem.solve

    def astray(problem, **arguments):
        if problem.constraints == [SMOOTH]:
            problem = problem.with_constraints(elc.EmpiricalLikelihood(0.9, score="probability"))  # not the best
        return solve(problem, **arguments)

    monkeypatch.setattr(elc.Problem, "solve", astray)
    (note,) = compare(**FEW).notes
    assert note.startswith("el_probability 0.05: A poor local optimum")


def test_repeats_give_means_and_spreads_over_seeded_splits():
    comparison = compare(repeats=3, seed=5, **ONE)
    accuracies = [
        np.mean(comparison.result(1, split=k).predict(frame().iloc[split.test]) == frame()["y"].iloc[split.test])
        for k, split in enumerate(comparison.splits)
    ]
    assert np.ptp(accuracies) > 0
    assert comparison.table.loc[1, ["accuracy", "accuracy_sd"]].tolist() == pytest.approx(
        [np.mean(accuracies), np.std(accuracies, ddof=1)]
    )
    assert comparison.evaluate("test", split=2).loc[1, "accuracy"] == pytest.approx(accuracies[2])
    assert comparison.evaluate("train", split=2).loc[1, "p_value"] == pytest.approx(0.05, abs=1e-5)
    assert figures(compare(repeats=3, seed=5, **ONE)).equals(figures(comparison))
    assert not figures(compare(repeats=3, seed=6, **ONE)).equals(figures(comparison))


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.1, 0.2, 0.3, np.nan])] * 2), min_size=1, max_size=8))
def test_unbeaten_follows_its_definition(points):
    def beaten(quality, gap):
        return any(q >= quality and g <= gap and (q > quality or g < gap) for q, g in points)

    expected = [not np.isnan(sum(point)) and not beaten(*point) for point in points]
    assert unbeaten(*np.array(points, dtype=float).T).tolist() == expected


def test_the_frontier_runs_from_the_fairest_to_the_most_accurate(plain):
    assert plain.frontier["dp_gap"].iloc[0] == plain.table["dp_gap"].min()
    assert plain.frontier["accuracy"].iloc[-1] == plain.table["accuracy"].max()


@pytest.mark.parametrize(
    "convert",
    [
        lambda X, y, s: (sparse.coo_array(X), y, s),
        lambda X, y, s: (X.tolist(), y.tolist(), tuple(np.where(s, "m", "f").tolist())),
        lambda X, y, s: (np.column_stack([X, s]), y, "x4"),
        lambda X, y, s: (pd.DataFrame(np.column_stack([X, s]), index=np.arange(600) // 2), y, [4]),
        lambda X, y, s: (pd.DataFrame(X, index=np.arange(600)[::-1]), y.astype(bool), {"s": s}),
        lambda X, y, s: (dict(zip("abcd", X.T, strict=True)), pd.Series(y), pd.Categorical(s)),
        lambda X, y, s: (pa.table(list(X.T), list("abcd")), pd.Series(y, np.arange(600) + 7), pa.array(s)),
        lambda X, y, s: (X, pd.Series(y, index=np.arange(600) + 7), s[:, None].astype(bool)),
    ],
)
def test_every_kind_of_input_gives_one_answer(convert):
    X, y, group = biased()
    expected = elc.compare(X, y, sensitive_features=group, **ONE)
    X, y, group = convert(X, y, group)
    found = elc.compare(X, y, sensitive_features=group, **ONE)
    pd.testing.assert_frame_equal(figures(found), figures(expected), atol=1e-6)


def test_frequency_weights_give_what_repeated_rows_give():
    train, test = (frame(seed, 300).assign(w=lambda t: np.ceil(t["w"])) for seed in (0, 1))
    counted = compare(train, test=test, sample_weight="w", weight_type="frequency", l2=0, **ONE)
    train, test = (t.loc[t.index.repeat(t["w"])] for t in (train, test))
    pd.testing.assert_frame_equal(figures(counted), figures(compare(train, test=test, l2=0, **ONE)), atol=1e-5)


def test_further_constraints_and_penalties_are_points_of_their_own():
    both = [elc.EmpiricalLikelihood(0.2, "equalized_odds"), elc.CovarianceThreshold(0.3)]
    further = [elc.CertifiedGap(0.2), elc.LossBudget(0.1), elc.GroupPenalty(100), elc.GroupPenalty(1), both]
    comparison = compare(frame(rows=2000), alphas=0.05, score="decision", thresholds=[], constraints=further)
    table = comparison.table
    assert table["method"].tolist()[1:] == [
        *("el_decision", "certified_gap", "loss_budget", "group_penalty", "group_penalty"),
        "el_decision(criterion=equalized_odds) + zafar 0.3",
    ]
    assert (table["status"] == "ok").all() and (table["dp_gap"][1:] < table["dp_gap"][0]).all()
    assert comparison.result("loss_budget").loss == pytest.approx(1.1 * comparison.result(0).loss, rel=0.01)
    assert "GroupPenalty" in comparison.result("group_penalty", 100).summary()
    with pytest.raises(elc.InputError, match="penalties="):
        comparison.constraints("group_penalty", 1)


def test_regression_has_its_own_metrics():
    (X, _, group), (X_test, _, group_test) = biased(0), biased(1)
    y, y_test = (each.sum(axis=1) + np.sin(7 * each[:, 0]) for each in (X, X_test))
    test = (X_test, y_test, group_test)
    comparison = elc.compare(X, y, sensitive_features=group, test=test, loss="squared", l2=0, **FEW | {"score": None})
    predicted = LinearRegression().fit(X, y).predict(X_test)
    assert comparison.table.loc[0, ["r2", "rmse", "mean_gap"]].tolist() == pytest.approx(
        [
            metrics.r2_score(y_test, predicted),
            metrics.root_mean_squared_error(y_test, predicted),
            abs(predicted[group_test == 1].mean() - predicted[group_test == 0].mean()),
        ]
    )
    assert set(comparison.table["method"]) == {"unconstrained", "el_margin", "zafar"}
    assert "rmse" in str(comparison)


def test_a_crash_in_one_fit_loses_no_other(monkeypatch, plain):
    solve = elc.Problem.solve

    def fragile(problem, **arguments):
        if problem.constraints == [SMOOTH]:
            raise np.linalg.LinAlgError("singular")
        return solve(problem, **arguments)

    monkeypatch.setattr(elc.Problem, "solve", fragile)
    comparison = compare(**FEW)
    failed = comparison.table.loc[5]
    assert failed["status"] == "failed" and np.isnan(failed["accuracy"]) and not failed["pareto"]
    assert comparison.table["accuracy"].drop(5).equals(plain.table["accuracy"].drop(5))
    assert "el_probability 0.05: LinAlgError: singular" in str(comparison)
    assert comparison.evaluate()["accuracy"].isna().tolist() == [row == 5 for row in range(7)]
    with pytest.raises(elc.SolveError, match="singular"):
        comparison.result(5)


def test_a_point_without_a_model_says_why_and_the_json_is_strict():
    comparison = compare(constraints=elc.CertifiedGap(0.01), repeats=2, **ONE)
    document = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert document["table"][2]["status"] == "not_certified in 2 of 2" and document["table"][2]["accuracy"] is None
    assert document["table"][1]["accuracy"] == comparison.table.loc[1, "accuracy"]
    assert "Too few rows" in str(comparison) and not comparison.result("certified_gap").ok


def test_running_out_of_time_is_a_status_unless_a_grid_needs_the_fit():
    assert set(compare(time_limit=0, **FEW).table["status"]) == {"time_limit"}
    with pytest.raises(elc.SolveError, match="time_limit"):
        compare(time_limit=0)


def test_small_test_groups_are_named():
    left_out, noisy = compare(frame(rows=200), "race", **ONE).notes[:2]  # the two largest groups must serve
    assert "Left out" in left_out and "race=p" in left_out and "noisy" in noisy and "race=r" in noisy
    assert "race=q" in compare(sensitive="race", test=frame(1).query("race != 'q'"), **ONE).notes[0]


def test_a_constant_model_has_no_gap_and_no_covariance():
    X, y, group = biased()
    comparison = elc.compare(X[:, :1], y, sensitive_features=group, alphas=[], thresholds=0)
    found = comparison.table.loc[1, ["dp_gap", "cov_low", "cov_high", "p_value"]].tolist()
    assert found == pytest.approx([0, 0, 0, 1], abs=1e-9) and "constant" in str(comparison)


def test_a_comparison_survives_pickling(plain):
    copy = pickle.loads(pickle.dumps(plain))
    assert str(copy) == str(plain) and copy.result(2).summary() == plain.result(2).summary()


def test_progress_is_shown_when_asked_for_and_not_in_a_pipe(capsys):
    compare(**ONE)
    assert capsys.readouterr().err == ""
    compare(progress=True, **ONE)
    assert "0/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alphas": [0.05, 2]}, "alpha must be"),
        ({"thresholds": [-1]}, "c must be"),
        ({"alpha": 0.1}, "Did you mean 'alphas'"),
        ({"score": "decisions"}, "Did you mean 'decision'"),
        ({"score": []}, "score is empty"),
        ({"criterion": "calibration"}, "no criterion"),
        ({"columns": "age"}, "no sensitive column"),
        ({"constraints": [0.1]}, "constraints must hold"),
        ({"solver": "ipop"}, "Did you mean 'ipopt'"),
        ({"repeats": 0}, "repeats must be"),
        ({"repeats": 1.5}, "whole number"),
        ({"seed": None}, "whole number"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"test_size": 30}, "test_size must be"),
        ({"test_size": 0.001}, "cannot be split"),
        ({"test": frame(1), "repeats": 2}, "no split"),
        ({"test": frame(1).drop(columns="sex")}, "In the test rows: .*'sex'"),
        ({"test": frame(1).drop(columns="a")}, "lacks the column 'a'"),
        ({"test": frame(1).assign(y="maybe")}, "In the test rows: .*a label other than"),
        ({"test": frame(1).assign(sex="m")}, "In the test rows: .*constant"),
        ({"test": (frame(1), frame(1)["y"][::-1])}, "different pandas indexes"),
        ({"sensitive": "age", "constraints": elc.CertifiedGap(0.1)}, "compares 2 to"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(arguments, message):
    with pytest.raises(elc.InputError, match=message):
        compare(**ONE | arguments)


def test_bad_data_are_refused_with_the_cause():
    X, y, group = biased()
    with pytest.raises(elc.InputError, match="lack sensitive_features"):
        elc.compare(X, y, sensitive_features=group, test=(X, y))
    with pytest.raises(elc.InputError, match="lack sample_weight"):
        elc.compare(X, y, sensitive_features=group, sample_weight=y + 1, test=(X, y, group))
    with pytest.raises(elc.InputError, match="needs sensitive_features"):
        elc.compare(X, y, sensitive_features=None)
    with pytest.raises(elc.InputError, match="Regression has no"):
        elc.compare(X, X[:, 0] ** 2, sensitive_features=group, loss="squared", score="probability")
    X[577, 1] = np.inf
    with pytest.raises(elc.InputError, match="row 577"):
        elc.compare(X, y, sensitive_features=group)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda c: c.result("zafar"), "by its level: 0.0, 0.1"),
        (lambda c: c.result("zafar", 0.2), "by its level"),
        (lambda c: c.result("zafer", 0), "Did you mean 'zafar'"),
        (lambda c: c.result(7), "rows 0 to 6"),
        (lambda c: c.result(0, split=1), "split must be"),
        (lambda c: c.evaluate("training"), "Did you mean 'train'"),
    ],
)
def test_asking_for_what_is_not_there(plain, ask, message):
    with pytest.raises(elc.InputError, match=message):
        ask(plain)
