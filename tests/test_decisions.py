"""Fits whose hard decisions are constrained: the default, targets, a selection rate and held-out judgement."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from support import biased, shared_table

import elconstraint as elc
from elconstraint.base.blocks import Blocks
from elconstraint.fairness.scores import PROBABILITY
from elconstraint.program.held_out import held_out_margins
from elconstraint.program.selection import Selection

pytestmark = pytest.mark.filterwarnings("ignore::elconstraint.FairnessWarning")
X, Y, GROUP = biased(rows=4000)
CRITERIA = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "predictive_equality": [(0,)],
    "equalized_odds": [(0,), (1,)],
}


def fit(constraints=None, X=X, y=Y, groups=GROUP, **more):
    return elc.Problem(X, y, sensitive_features=groups, constraints=constraints, **more).solve()


def rates(decided, groups):
    return pd.Series(np.asarray(decided, float)).groupby(np.asarray(groups)).mean()


def several_groups(seed, rows=6000, groups=4, width=8):
    rng = np.random.default_rng(seed)
    group = rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 5)))
    features = rng.normal(size=(rows, width)) + 0.4 * rng.normal(size=(groups, width))[group]
    return features, (features.sum(axis=1) / 2 + rng.logistic(size=rows) > 0.5).astype(int), group


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from(list(CRITERIA)), st.sampled_from([0.01, 0.05, 0.5]))
def test_decisions_pass_the_test_and_beat_a_constant(seed, groups, criterion, alpha):
    features, y, group = several_groups(seed, 2000, groups)
    result = fit(elc.EmpiricalLikelihood(alpha, criterion), features, y, group)
    decided = result.predict(features)
    tests = [elc.covariance_test(decided[rows], group[rows]) for rows in (np.isin(y, c) for c in CRITERIA[criterion])]
    assert stats.chi2.sf(sum(test.statistic for test in tests), sum(test.df for test in tests)) >= alpha
    assert (decided == y).mean() >= max(y.mean(), 1 - y.mean())


def test_the_default_ends_on_its_bound_and_keeps_selecting():
    p_values = []
    for seed in range(8):
        features, y, group = several_groups(seed)
        result = fit(None, features, y, group)
        decided = result.predict(features)
        p_values += [elc.covariance_test(decided, group).p_value] * (result.termination != "optimal")
        assert decided.mean() > 0.5 * y.mean()
    assert len(p_values) >= 5 and min(p_values) >= 0.05 and max(p_values) < 0.2


def test_a_model_that_already_passes_is_left_alone():
    unrelated = np.arange(len(Y)) % 2
    result = fit(groups=unrelated)
    assert result.termination == "optimal" and result.coef.to_numpy() == pytest.approx(fit([]).coef, abs=1e-6)


def test_a_rare_outcome_has_its_probabilities_constrained():
    rare = X.sum(axis=1) / 2 + np.random.default_rng(0).logistic(size=len(Y)) > 4.5
    result = fit(y=rare)
    assert elc.covariance_test(result.predict_proba(X)[:, 1], GROUP).p_value == pytest.approx(0.05)
    assert "probabilities are constrained" in result.notes[0]
    for cut_off in ({"selection_rate": 0.1}, {"decision_threshold": 0.06}):
        decided = fit(y=rare, **cut_off).predict(X)
        assert decided.mean() > 0.015 and elc.covariance_test(decided, GROUP).p_value >= 0.05


def test_alpha_one_allows_one_row_of_the_smaller_group():
    decided = fit(elc.EmpiricalLikelihood(1)).predict(X)
    assert np.ptp(rates(decided, GROUP)) <= 1 / np.bincount(GROUP).min() + 1e-12 and (decided == Y).mean() > 0.6


@pytest.mark.parametrize("criterion", CRITERIA)
def test_few_features_do_not_end_in_selecting_nobody(criterion):
    compas = shared_table("compas.csv").drop(columns=["decile_score", "sex"])
    result = fit(elc.EmpiricalLikelihood(0.05, criterion), compas, "two_year_recid", "race")
    decided = result.predict(compas)
    assert (decided == compas.two_year_recid).mean() > 0.555 and decided.mean() > 0.03  # a constant is right in 0.545


def test_a_retreat_passes_and_says_what_it_is():
    retreats = 0
    for seed in range(4):
        features, y, group = several_groups(seed, 2000, groups=8, width=2)
        result = fit(None, features, y, group)
        decided = result.predict(features)
        assert elc.covariance_test(decided, group).p_value >= 0.05 and (decided == y).mean() >= 1 - y.mean()
        said = "on the way to the constant one" in " ".join(result.notes)
        assert said == (result.termination == "nearly_optimal")
        retreats += said
    assert retreats


def test_a_smooth_score_that_nothing_else_passes_retreats_to_the_constant():
    patchy = pd.DataFrame({"a": pd.Series(GROUP).where(np.arange(len(Y)) % 3 > 0), "b": np.arange(len(Y)) % 2})
    result = fit(elc.EmpiricalLikelihood(score="probability"), X[:, :1], groups=patchy)
    assert result.ok and not result.coef.any()


def test_equalized_odds_does_not_widen_the_larger_gap():
    acs = shared_table("acs_income.csv.gz").query("state == 'KY'")
    features, y = acs[["AGEP", "COW", "SCHL", "MAR", "RELP", "WKHP"]], acs.income_over_50k
    gaps = []
    for rule in ([], elc.EmpiricalLikelihood(criterion="equalized_odds")):
        decided = fit(rule, features, y, acs.sex, categorical=["COW", "MAR", "RELP"]).predict(features)
        gaps.append(max(np.ptp(rates(decided[y == label], acs.sex[y == label])) for label in (0, 1)))
    assert gaps[1] <= gaps[0]


def test_selecting_nobody_meets_no_ratio():
    rare = X.sum(axis=1) / 4 + np.random.default_rng(0).logistic(size=len(Y)) > 4
    assert not fit([], y=rare).predict(X).any()
    result = fit(elc.TargetRatio(0.8), y=rare)
    assert not result.ok or rates(result.predict(X), GROUP).min() >= 0.8 * rates(result.predict(X), GROUP).max() > 0


def test_numbers_as_text_are_not_flipped():
    with pytest.raises(elc.InputError, match="pos_label"):
        fit(y=np.where(Y, "+1", "-1"), selection_rate=0.3)
    assert (fit(y=Y.astype(str), selection_rate=0.3).predict(X) == "1").mean() == 0.3


@pytest.mark.parametrize("weights", [np.array([1, 2]), {1: "a"}, {7: 2}, "even"], ids=str)
def test_bad_class_weights_are_named(weights):
    with pytest.raises(elc.InputError, match="class_weight"):
        fit(class_weight=weights)


def test_a_small_table_withholds_a_lone_rows_covariance():
    result = fit(X=X[:90], y=Y[:90], groups=np.where(np.arange(90) == 3, "solo", GROUP[:90]))
    assert np.isnan(result.constraints[0].covariance).all() and "solo withheld" in " ".join(result.summary().split())


def test_one_positive_row_cannot_be_found_by_subtraction():
    groups = GROUP.astype(str).astype(object)
    groups[[*np.flatnonzero(Y == 0)[:40], np.flatnonzero(Y)[0]]] = "few"
    row = fit(groups=groups).evidence.rates.query("group == 'few'").iloc[0]
    assert row[["true_positive_rate", "false_positive_rate", "accuracy"]].isna().all() and row.selection_rate >= 0


def test_ties_that_miss_the_selection_rate_are_told():
    result = fit([], X[:, :1] > 0, selection_rate=0.2)
    assert f"selects {result.predict(X[:, :1] > 0).mean():.1%}" in result.notes[0]


def test_units_and_order_change_no_decision():
    features, y, group = several_groups(1)
    order, units = np.random.default_rng(0).permutation(len(y)), 10.0 ** np.arange(-4, 4)
    changed = fit(None, (features * units)[order], y[order], group[order]).predict(features * units)
    assert (changed != fit(None, features, y, group).predict(features)).mean() < 0.002


class TestWhoseRowsCount:
    @pytest.mark.parametrize("name", [None, "a third"])
    def test_a_handful_of_rows_does_not_steer(self, name):
        moved = np.where(np.arange(len(Y)) < 5, name, GROUP.astype(str).astype(object))
        result = fit(groups=moved)
        assert result.constraints[0].df == 1 and (result.predict(X) != fit().predict(X)).mean() < 0.01

    @pytest.mark.parametrize("score", ["decision", "probability"])
    def test_each_column_is_tested_on_the_rows_that_it_knows(self, score):
        known = np.random.default_rng(0).random(len(Y)) < np.where(Y, 0.9, 0.2)
        patchy = pd.Series(GROUP).where(known)
        table = pd.DataFrame({"patchy": patchy, "whole": np.arange(len(Y)) % 2})
        result = fit(elc.EmpiricalLikelihood(score=score), groups=table)
        scores = result.predict(X) if score == "decision" else result.predict_proba(X)[:, 1]
        alone = elc.covariance_test(scores[known], GROUP[known])
        assert result.constraints[0].covariance[0] == pytest.approx(alone.estimate[0])
        assert 0.5 * result.constraints[0].bound < alone.statistic <= result.constraints[0].bound

    def test_one_group_is_not_enough(self):
        with pytest.raises(elc.InputError, match="Fewer than two groups.*10 rows.*tiny"):
            fit(groups=np.where(np.arange(len(Y)) < 9, "tiny", "rest"))

    def test_rare_groups_keep_their_degrees_of_freedom(self):
        rng = np.random.default_rng(0)
        for rows in (30_000, 90_001, 200_003):
            group = rng.integers(0, 3, rows)
            group[:2] = 3
            assert elc.covariance_test(rng.random(rows), group).df == 3

    def test_a_proxy_equalises_the_hidden_groups(self):
        rng = np.random.default_rng(0)
        chance = rng.beta(0.4, 0.4, 20_000)
        hidden = rng.random(20_000) < chance
        features = rng.normal(size=(20_000, 3)) + np.outer(hidden, [1.5, 0, 0])
        y = features.sum(axis=1) + rng.logistic(size=20_000) > 0.7
        decided = fit(None, features, y, elc.Proxy(np.c_[chance, 1 - chance])).predict(features)
        assert np.ptp(rates(decided, hidden)) < 0.04


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("groups", [2, 4])
def test_targets_are_met_near_their_bound(criterion, groups):
    features, y, group = several_groups(3, 12_000, groups)
    for target, room in [
        (elc.TargetGap(0.02, criterion), lambda each: np.ptp(each) / 0.02),
        (elc.TargetRatio(0.92, criterion), lambda each: (1 - each.min() / each.max()) / 0.08),
    ]:
        decided = fit(target, features, y, group).predict(features)
        chosen = [np.isin(y, labels) for labels in CRITERIA[criterion]]
        found = [rates(decided[rows], group[rows]) for rows in chosen]
        assert max(map(room, found)) <= 1
        if (groups, criterion) == (4, "equalized_odds"):  # this one can end a whole row short of nine tenths
            for each, rows in zip(found, chosen, strict=True):
                each[each.idxmin()] -= 1 / np.sum(group[rows] == each.idxmin())
        assert max(map(room, found)) >= 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("criterion", "rate"), [("equal_opportunity", None), ("demographic_parity", 0.26)])
def test_small_groups_whose_rates_seldom_agree_do_not_cost_the_model(seed, criterion, rate):
    features, y, group = several_groups(seed, 3000, groups=2, width=30)
    rows = np.flatnonzero(np.isin(y, CRITERIA[criterion][0]))
    group[rows[:12]], group[rows[12:28]], group[rows[28:48]] = 2, 3, 4  # they agree at quarters alone
    fair, free = (
        fit(rule, features, y, group, selection_rate=rate).predict(features)
        for rule in (elc.TargetGap(0.02, criterion), [])
    )
    assert np.ptp(rates(fair[rows], group[rows])) <= 0.02 and (fair == y).mean() > (free == y).mean() - 0.04


def test_a_retreat_does_not_depend_on_the_order_of_the_rows():
    compas = shared_table("compas.csv").drop(columns="decile_score")
    rule = elc.EmpiricalLikelihood(criterion="equalized_odds")
    first, second = (
        fit(rule, rows, "two_year_recid", "race").predict(compas)
        for rows in (compas, compas.sample(frac=1, random_state=2))
    )
    assert (first != second).mean() < 0.002 and (first == compas.two_year_recid).mean() > 0.57 and first.mean() > 0.1


def test_targets_need_groups_and_ratios_a_positive_class():
    with pytest.raises(elc.InputError, match="quantity.*bands="):
        fit(elc.TargetGap(0.1), groups=X[:, 0] + 1e-3 * X[:, 1])
    words = np.where(Y, "kept", "lost")
    assert fit(elc.TargetGap(0.1), y=words).ok
    for one_sided in (
        {"constraints": elc.TargetRatio(0.8)},
        {"constraints": elc.EmpiricalLikelihood(criterion="predictive_equality")},
        {"selection_rate": 0.3},
    ):
        with pytest.raises(elc.InputError, match="pos_label"):
            fit(y=words, **one_sided)
        assert fit(y=words, pos_label="kept", **one_sided).ok


@given(st.integers(0, 999), st.floats(0.01, 0.99), st.sampled_from([1, 30]))
def test_the_cut_selects_the_nearest_share(seed, rate, digits):
    rng = np.random.default_rng(seed)
    margins, mass = rng.standard_t(3, 500).round(digits).clip(-25, 25), rng.integers(1, 4, 500).astype(float)
    cut = Selection(rate, Blocks(np.split(mass, 2))).cut(Blocks(np.split(margins, 2)))
    best = min(abs(mass[margins > each].sum() / mass.sum() - rate) for each in np.unique(margins)[:-1])
    assert abs(mass[margins > cut].sum() / mass.sum() - rate) == pytest.approx(best)


@pytest.mark.parametrize("constraint", [None, elc.TargetRatio(0.9)], ids=str)
def test_fairness_holds_at_the_selection_rate_which_is_saved(constraint, tmp_path):
    result = fit(constraint, selection_rate=0.2)
    result.save(tmp_path / "model.json")
    decided = elc.load(tmp_path / "model.json").predict(X)
    assert decided.mean() == 0.2
    by_group = rates(decided, GROUP)
    assert by_group.min() / by_group.max() >= 0.9 if constraint else elc.covariance_test(decided, GROUP).p_value >= 0.05


@pytest.mark.parametrize("weights", ["balanced", {1: 4}], ids=str)
def test_class_weights_weigh_the_loss_alone(weights):
    y = (X.sum(axis=1) + np.random.default_rng(0).logistic(size=len(Y)) > 2).astype(int)
    peer = LogisticRegression(C=1e12, class_weight=weights, tol=1e-10).fit(X, y)
    assert fit([], y=y, class_weight=weights, l2=0).coef.to_numpy() == pytest.approx(peer.coef_[0], abs=1e-5)
    assert 0.05 <= elc.covariance_test(fit(y=y, class_weight=weights).predict(X), GROUP).p_value < 0.2


def test_held_out_margins_are_those_of_fits_without_each_row():
    features, y, group = biased(rows=150, width=12)
    rule = elc.CovarianceThreshold(0.01, score="probability")
    problem = elc.Problem(features, y, sensitive_features=group, constraints=rule)
    result, program = problem.solve(), problem._plan.one_program()[0]
    (found,) = held_out_margins(program.under(), result.model.beta, program.conditions[0].moments, PROBABILITY).items
    others = [np.arange(150) != row for row in range(25)]
    exact = [fit(rule, features[k], y[k], group[k]).decision_function(features[~k])[0] for k in others]
    fitted = result.decision_function(features)[:25]
    assert np.abs(found[:25] - exact).mean() < 0.35 * np.abs(fitted - exact).mean()


def test_held_out_keeps_a_wide_model_fair_on_new_rows():
    rng = np.random.default_rng(0)
    group = (rng.random(44_000) < 0.1).astype(int)
    table = pd.DataFrame({"x": rng.normal(size=44_000) - group, "w": rng.normal(size=44_000)})
    y = table.x + table.w + rng.logistic(size=44_000) > 0
    table["code"] = rng.integers(0, 300, 44_000).astype(str)
    gaps = [
        np.ptp(rates(fit(rule, table[:4000], y[:4000], group[:4000]).predict(table[4000:]), group[4000:]))
        for rule in (elc.TargetGap(0.02), elc.TargetGap(0.02, held_out=True))
    ]
    assert gaps[1] < 0.06 < 0.1 < gaps[0]
