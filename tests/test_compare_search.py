"""compare as a search: the incumbent, payoffs, paired differences and the model that is named."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support import ROOT, biased

import elconstraint as elc
from elconstraint.cli import main
from elconstraint.comparison.metrics import Estimate
from elconstraint.comparison.paired import Trade, cost_bounds, lead_at_equal_gap

PATH = {"alphas": [], "thresholds": [0, 0.1, 0.3, 0.5]}
ONE = {"alphas": [], "thresholds": 0}


def people(seed=0, rows=3000):
    X, y, group = biased(seed, rows)
    return pd.DataFrame(X, columns=list("abcd")).assign(y=y, sex=group, old=expit(1.3 * X[:, 0] + X[:, 1] + X[:, 2]))


TRAIN, TEST = people(), people(1)


def search(train=TRAIN, test=TEST, **arguments):
    roles = {"sensitive_features": "sex"} | ({} if "incumbent" in arguments else {"drop": "old"})
    return elc.compare(train, "y", test=test, **roles | arguments)


def rates(selected, groups):
    return pd.Series(np.asarray(selected, float)).groupby(np.asarray(groups)).mean()


def test_the_default_model_has_a_path_and_the_long_ones_are_spaced_by_gap():
    comparison = search(test=TRAIN)
    table = comparison.table
    assert table["method"].unique().tolist()[1:] == [
        *("el_decision", "target_gap", "el_probability", "zafar_probability", "el_margin", "zafar")
    ]
    default = elc.Problem(TRAIN, "y", sensitive_features="sex", drop="old").solve()
    assert np.mean(comparison.result("el_decision", 0.05).predict(TRAIN) != default.predict(TRAIN)) < 0.01
    assert table.query("level_name == 'alpha'")["level"].min() == 0.01
    path = table.query("method == 'target_gap'")
    assert (path["dp_gap"] <= path["level"]).all() and np.diff(path["dp_gap"]).max() < 0.25 * table.loc[0, "dp_gap"]
    # With two groups, EL and a direct bound on the same score trace one curve.
    versus = comparison.versus
    assert versus["rival"].tolist() == ["target_gap", "zafar_probability", "zafar"]
    assert (versus["lead"].abs() < 3 * versus["standard_error"]).all() and (versus["standard_error"] < 0.005).all()
    assert "*" not in str(comparison) and str(comparison).encode("cp1252")


def test_an_incumbent_is_measured_and_is_no_feature():
    comparison = search(incumbent="old", payoff={"tp": 1, "fp": -3}, **ONE)
    row, selected = comparison.table.loc[1], TEST["old"] > 0.5
    assert (row["method"], comparison.reference, comparison.quality) == ("incumbent", "incumbent", "payoff")
    assert row["payoff"] == pytest.approx(np.mean(selected * np.where(TEST["y"], 1, -3)))
    assert row["auc"] == pytest.approx(roc_auc_score(TEST["y"], TEST["old"]))
    assert row["dp_gap"] == pytest.approx(np.ptp(rates(selected, TEST["sex"])))
    assert "old" not in comparison.result(0).coef and "threshold of 0.75" in comparison.notes[0]
    assert comparison.evaluate(TEST).loc[1, "payoff"] == row["payoff"]
    with pytest.raises(elc.InputError, match="not fitted"):
        comparison.result("incumbent")


def test_an_incumbent_may_be_the_base_score_too():
    assert "logit(old)" in search(incumbent="old", base_score="old", **ONE).result(0).coef


@pytest.mark.parametrize("form", [lambda d: d, lambda d: d * 1.0, lambda d: np.where(d, "hired", "refused")])
def test_an_incumbents_decisions_by_value(form):
    train, test = (each.assign(y=np.where(each["y"], "hired", "refused")) for each in (TRAIN, TEST))
    given = (test, "y", "sex", None, form(test["old"] > 0.5))
    comparison = search(train, given, incumbent=form(train["old"] > 0.5), pos_label="hired", drop="old", **ONE)
    assert comparison.table.loc[1, "accuracy"] == pytest.approx(np.mean((TEST["old"] > 0.5) == TEST["y"]))
    assert np.isnan(comparison.table.loc[1, "auc"])


def test_a_selection_rate_cuts_every_model_on_the_training_rows():
    train, test = (each.assign(old=300 + 550 * each["old"]) for each in (TRAIN, TEST))
    comparison = search(train, test, incumbent="old", selection_rate=0.7, target_ratios=0.9, **ONE)
    assert comparison.evaluate("train")["selection_rate"].tolist() == pytest.approx([0.7] * 4, abs=0.001)
    expected = np.mean(test["old"] > train["old"].quantile(0.3))
    assert comparison.table.loc[1, "selection_rate"] == pytest.approx(expected, abs=0.001)
    assert comparison.evaluate("train").set_index("method").loc["target_ratio", "p_rule"] >= 0.9


def test_changes_are_paired():
    comparison = search(incumbent="old", **PATH)
    found, result, old = comparison.table.loc[4], comparison.result(4), TEST["old"] > 0.5
    new = result.predict(TEST)
    paired = stats.ttest_rel(1.0 * (new == TEST["y"]), 1.0 * (old == TEST["y"])).confidence_interval()
    assert found[["accuracy_change_low", "accuracy_change_high"]].tolist() == pytest.approx(paired, abs=1e-4)
    moved = new - old.to_numpy(int)
    welch = stats.ttest_ind(moved[TEST["sex"] == 1], moved[TEST["sex"] == 0], equal_var=False).confidence_interval()
    assert found[["dp_gap_change_low", "dp_gap_change_high"]].tolist() == pytest.approx(welch, abs=2e-4)

    def changes(rows):
        auc = [roc_auc_score(rows["y"], each) for each in (result.decision_function(rows), rows["old"])]
        ratio = [np.divide(*rates(each, rows["sex"])) for each in (result.predict(rows), rows["old"] > 0.5)]
        return auc[0] - auc[1], ratio[0] - ratio[1]

    spreads = np.std([changes(TEST.sample(frac=1, replace=True, random_state=k)) for k in range(150)], axis=0)
    for name, change, spread in zip(("auc", "p_rule"), changes(TEST), spreads, strict=True):
        assert found[f"{name}_change"] == pytest.approx(change)
        assert found[f"{name}_change_high"] - change == pytest.approx(1.96 * spread, rel=0.2)


def test_the_intervals_cover():
    simulate = runpy.run_path(str(ROOT / "benchmarks/paired_intervals.py"))["simulate"]
    covered = simulate(1000, [0.5, 0.3, 0.2], {"weighted": True}, repeats=200, population=200_000)
    assert min(covered.values()) >= 0.9 and covered["accuracy"] < 0.99


def test_simultaneous_bounds_cost_nothing_for_copies_and_sidaks_price_for_strangers():
    def reach(influences):
        return cost_bounds([Estimate(0.0, each) for each in influences])

    assert reach(np.ones((10, 1))) == pytest.approx(stats.norm.isf(0.05), abs=0.04)
    assert reach(np.eye(10)) == pytest.approx(stats.norm.ppf(0.95**0.1), abs=0.04)


def test_a_lead_is_read_on_the_same_side_of_zero():
    def trade(gain, gap, moved):
        return Trade(Estimate(gain, np.zeros(1)), Estimate(gap, np.zeros(1)), moved**2)

    path = [trade(-0.1 * moved, abs(0.3 - moved), moved) for moved in np.arange(0, 0.75, 0.1)]
    assert lead_at_equal_gap([trade(-0.055, 0.25, 0.54)], path)[0] == pytest.approx(0, abs=1e-9)
    assert lead_at_equal_gap([trade(-0.005, 0.15, 0.12)], path)[0] == pytest.approx(0.01)
    assert np.isnan(lead_at_equal_gap([trade(-0.1, 0.7, 1.0)], path)[0])


def test_the_fairest_model_within_the_cost_is_named_or_none_is():
    comparison = search(max_cost=0.04, **PATH)
    table, chosen = comparison.table, comparison.table.loc[comparison.choice]
    fairer = table[table["dp_gap"] < chosen["dp_gap"]]
    assert chosen["cost_bound"] < 0.04 <= fairer["cost_bound"].min()
    assert (table["cost_bound"][1:] > -table["accuracy_change"][1:]).all()
    assert f"row {comparison.choice}" in str(comparison)
    assert json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["choice"] == comparison.choice
    none = search(max_cost=0, **PATH)
    assert none.choice is None and "No fairer model is shown" in str(none)


def test_small_and_unknown_groups_do_not_decide_the_gap_or_the_ratio():
    lowest = TEST["old"].rank()
    test = TEST.assign(sex=np.select([lowest <= 29, lowest <= 80], ["rare", "unknown"], TEST["sex"].astype(str)))
    comparison = search(TRAIN.astype({"sex": str}), test, **ONE)
    found = rates(comparison.result(0).predict(test), test["sex"])[["0", "1"]]
    assert comparison.table.loc[0, ["p_rule", "dp_gap"]].tolist() == pytest.approx(
        [found.min() / found.max(), np.ptp(found)]
    )
    assert "sex=rare" in comparison.notes[0] and comparison.table.loc[1, "p_value"] > 1e-3


def test_test_rows_are_read_as_the_training_rows_were():
    def aged(rows):
        age = np.round(40 + 10 * rows["a"] + 5 * np.sin(np.arange(len(rows)))).where(rows.index % 20 > 0, -1)
        return rows.assign(age=age, b=rows["b"].where(rows.index % 9 > 0, 9999))

    options = {"bands": {"age": [35, 45]}, "missing": {"age": [-1], "b": [9999]}, "shapes": ["b"], "monotone": {"c": 1}}
    train, test = aged(TRAIN), aged(TEST)
    comparison = search(train, test, sensitive_features="age", class_weight="balanced", **options, **ONE)
    assert "missing" in comparison.setting["sensitive"][0] and "b=(missing)" in comparison.result(1).coef
    known = test[test["age"] != -1]
    found = rates(comparison.result(0).predict(known), np.digitize(known["age"], [35, 45]))
    assert comparison.table.loc[0, "dp_gap"] == pytest.approx(np.ptp(found))
    assert comparison.table.loc[1, "accuracy"] == pytest.approx(
        np.mean(comparison.result(1).predict(test) == test["y"])
    )


def test_a_proxy_gives_the_regression_estimate():
    chance = expit(2 * TRAIN["sex"] - 1 + np.random.default_rng(0).normal(size=len(TRAIN)))
    comparison = search(test=None, sensitive_features=elc.Proxy(chance), drop=["old", "sex"], target_gaps=0.1, **ONE)
    test = comparison.splits[0].test
    slope = np.polyfit(chance[test], comparison.result(0).predict(TRAIN.iloc[test]), 1)[0]
    assert comparison.table.loc[0, "dp_gap"] == pytest.approx(slope)
    assert (comparison.table["dp_gap_change_high"][1:] < 0).all() and "proxy" in comparison.notes[0]


def test_an_incumbent_regression():
    train, test = (each.assign(y=each["a"] + each["b"] + np.sin(9 * each["c"])) for each in (TRAIN, TEST))
    found = search(train, test, incumbent="old", loss="squared", **ONE).table
    assert found.loc[1, "rmse"] == pytest.approx(np.mean((test["y"] - test["old"]) ** 2) ** 0.5)
    assert found.loc[0, "r2_change"] == pytest.approx(found.loc[0, "r2"] - found.loc[1, "r2"])
    assert 0 < found.loc[0, "r2_change_low"] < found.loc[0, "r2_change"]


def test_the_command_searches_as_the_library_does(tmp_path, capsys):
    chance = expit(2 * TRAIN["sex"] - 1 + TRAIN["d"] ** 3 % 1)
    train, test = (
        each.assign(p=chance, q=1 - chance).drop(columns="sex") for each in (TRAIN, TRAIN.assign(y=TEST["y"]))
    )
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    options = "--label y --proxy p,q --incumbent old --payoff tp=1,fp=-2 --max-cost 0.1 --selection-rate 0.4 --json"
    levels = ["--target-gap", "0.1,0.2", "--target-ratio", "0.8", "--alphas", "", "--thresholds", ""]
    assert main(["compare", f"{tmp_path}/train.csv", "--test", f"{tmp_path}/test.csv", *options.split(), *levels]) == 0
    found = json.loads(capsys.readouterr().out)
    proxy = elc.Proxy(train[["p", "q"]])
    asked = {"incumbent": "old", "payoff": {"tp": 1, "fp": -2}, "max_cost": 0.1, "selection_rate": 0.4}
    asked |= {"target_gaps": [0.1, 0.2], "target_ratios": 0.8, "alphas": [], "thresholds": [], "drop": ["p", "q"]}
    expected = search(train, (test, "y", proxy), sensitive_features=proxy, **asked)
    assert [row["payoff"] for row in found["table"]] == pytest.approx(expected.table["payoff"].tolist(), abs=0.002)
    assert found["choice"] == expected.choice


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"incumbent": "olds"}, "Did you mean 'old'"),
        ({"incumbent": "a"}, "neither decisions nor probabilities"),
        ({"incumbent": "old", "test": TEST.drop(columns="old")}, "In the test rows: .*'old'"),
        ({"incumbent": "old", "test": TEST.assign(old=TEST["old"] * 100)}, "In the test rows: .*probabilit"),
        ({"incumbent": "old", "train": TRAIN.assign(old=TRAIN["old"].where(TRAIN.index != 7))}, "row 7"),
        ({"incumbent": TRAIN["old"]}, "lack incumbent"),
        ({"payoff": {"tp": 1, "fp": 3}}, "A cost is negative"),
        ({"payoff": {"TP": 1}}, "Did you mean 'tp'"),
        ({"payoff": [1, -3]}, "worth of each outcome"),
        ({"payoff": {"tp": 1}, "loss": "squared"}, "no decisions"),
        ({"payoff": {"tp": 1}, "train": TRAIN.assign(y=np.where(TRAIN["y"], "hired", "refused"))}, "pos_label"),
        ({"max_cost": -0.01}, "max_cost must be"),
        ({"target_gaps": 2}, "max_gap must be"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(arguments, message):
    with pytest.raises(elc.InputError, match=message):
        search(**ONE | arguments)
