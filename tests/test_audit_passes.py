"""An audit never passes what fails: the four-fifths rule, every pair of groups, strata, intersections and tails."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import elconstraint as elc
from elconstraint.auditing import basis


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def selected(favourable=1, **groups):
    """Each group's size and selection rate, as counts."""
    counts = np.ravel([(rows - round(rows * rate), round(rows * rate)) for rows, rate in groups.values()])
    return {
        "y": None,
        "y_pred": np.tile([0, 1], len(groups)),
        "sensitive_features": np.repeat(list(groups), 2),
        "sample_weight": counts,
        "weight_type": "frequency",
        "favourable": favourable,
    }


def rule(audit):
    return audit.ratios.set_index("group").four_fifths.to_dict()


def words(audit):
    return " ".join(audit.summary().split())


def test_ratios_are_to_the_most_selected_group_of_thirty_rows():
    audit = elc.audit(**selected(most=(9000, 0.45), top=(4000, 0.52), low=(4000, 0.38), lucky=(29, 1)))
    assert set(audit.ratios.reference) == {"top"} and audit.about["reference"] == {"sensitive_features": "most"}
    assert rule(audit) == {"low": "fails", "lucky": "passes", "most": "passes"}


def test_the_interval_allows_for_having_picked_the_top_group():
    """Beside one group at 50%, 37% is shown to fall short. Beside the luckiest of twenty, it is not."""
    rivals = {f"r{k}": (600, 0.45) for k in range(19)}
    alone, picked = (elc.audit(**selected(low=(50_000, 0.365), top=(600, 0.5), **more)) for more in ({}, rivals))
    assert (rule(alone)["low"], rule(picked)["low"]) == ("fails", "inconclusive")
    unsure = elc.audit(**selected(low=(50_000, 0.45), top=(50_000, 0.5), maybe_top=(40, 0.475)))
    assert rule(unsure)["low"] == "inconclusive"


def test_a_control_group_is_the_reference_but_cannot_hide_its_own_shortfall():
    audit = elc.audit(**selected(a=(5000, 0.3), b=(5000, 0.6)), reference="a")
    assert audit.ratios[["group", "reference", "ratio", "four_fifths"]].values.tolist() == [
        ["b", "a", 2, "passes"],
        ["a", "b", 0.5, "fails"],
    ]


def test_a_rare_decision_fails_the_rule_only_if_it_is_the_favourable_one():
    rates = {"a": (40_000, 0.03), "b": (40_000, 0.015)}
    wanted, dreaded, unsaid = (elc.audit(**selected(favourable, **rates)) for favourable in (1, 0, None))
    assert [each.has_disparity for each in (wanted, dreaded, unsaid)] == [True, False, False]
    assert unsaid.ratios[["decision", "four_fifths"]].values.tolist() == [[1, "fails"], [0, "passes"]]
    assert "undecided until the favourable" in unsaid.to_dict()["headline"]
    assert elc.audit(**selected(None, a=(900, 0.7), b=(900, 0.3))).about["four_fifths"] == "fails"


@pytest.mark.parametrize(
    ("labels", "given", "favourable"),
    [
        (["bad", "good"], {}, "good"),
        (["no", "yes"], {}, None),
        (["rejected", "hired"], {"pos_label": "rejected"}, "hired"),
        (["turned down", "let in"], {"favourable": "let in"}, "let in"),
        (["rejected", "hired"], {"favourable": "hired"}, "hired"),
        (["hired", "hired"], {}, "hired"),
        (["spam", "ham"], {"pos_label": "spam"}, None),
    ],
)
def test_which_decision_is_favourable(labels, given, favourable):
    audit = elc.audit(None, labels * 30, sensitive_features=["a", "b", "b"] * 20, **given)
    assert audit.about["favourable"] == favourable


def test_the_positive_class_of_text_is_not_guessed():
    with pytest.raises(elc.InputError, match="pos_label='approved' or pos_label='denied'"):
        elc.audit(["approved", "denied"] * 30, ["approved", "denied"] * 30, sensitive_features=["a", "b", "b"] * 20)


def test_the_tolerance_holds_between_every_two_groups():
    audit = elc.audit(**selected(mid=(900_000, 0.53), low=(300_000, 0.5), high=(300_000, 0.56)))
    assert set(audit.gaps.verdict) == {"within_tolerance"} and audit.has_disparity
    assert audit.pairs[["group", "reference"]].values.tolist() == [["low", "high"]]
    assert "50.0% where sensitive_features is low, and 56.0% where it is high" in words(audit)


def crossed(**cells):
    """Each cell is named by its sex and its site."""
    inputs = selected(**cells)
    return inputs | {
        "sensitive_features": pd.DataFrame(map(list, inputs["sensitive_features"]), columns=["sex", "site"])
    }


@pytest.mark.parametrize(
    ("rows", "verdict", "said"),
    [(3000, "disparity", "within site=x is"), (12, "within_tolerance", "cannot settle sex=f in site=x")],
)
def test_opposite_gaps_in_strata_veto_a_pass_or_are_listed(rows, verdict, said):
    high, low, even = (rows, 0.58), (rows, 0.42), (20_000, 0.5)
    inputs = crossed(fx=high, mx=low, fy=low, my=high, fz=even, mz=even)
    columns = inputs.pop("sensitive_features")
    audit = elc.audit(**inputs, sensitive_features=columns.sex, strata=columns.site)
    assert audit.table.p_value.iloc[0] > 0.9 and audit.table.verdict.iloc[0] == verdict and said in words(audit)


def test_opposite_gaps_in_intersections_veto_a_pass():
    high, low = (9000, 0.55), (9000, 0.46)
    audit = elc.audit(**crossed(fx=high, mx=low, fy=low, my=high))
    assert audit.table.p_value.iloc[0] > 0.9 and audit.about["four_fifths"] == "passes"
    assert audit.has_disparity and "where sex & site is f & x" in words(audit)


def test_a_failed_rule_in_an_intersection_is_a_disparity():
    audit = elc.audit(**crossed(fx=(40_000, 0.02), mx=(40_000, 0.04), fy=(40_000, 0.04), my=(40_000, 0.02)))
    assert audit.has_disparity and (rule(audit)["f & x"], rule(audit)["m & y"]) == ("fails", "fails")


@pytest.mark.parametrize("end", ["young", "old"])
def test_thirds_give_no_pass_that_a_tail_contradicts(rng, end):
    age = pd.Series(rng.uniform(20, 80, 60_000), name="age")
    decided = rng.random(60_000) < np.where(age < 22 if end == "young" else age > 78, 0.04, 0.1)
    audit = elc.audit(None, decided, sensitive_features=age, favourable=True)
    thirds, tails = audit.ratios[:2], audit.ratios[2:]
    assert thirds.low.min() > 0.8 and sorted(thirds.four_fifths) == ["inconclusive", "passes"]
    assert set(tails.four_fifths) == {"fails"} and audit.has_disparity


def test_every_finding_is_named():
    audit = elc.audit(**selected(top=(90_000, 0.6), **{f"low{k}x": (3000, 0.4) for k in range(30)}))
    assert all(words(audit).count(f"low{k}x") == 2 for k in range(30))  # for its gap, and for the rule


@pytest.mark.parametrize("extras", [(), ("sample_weight", "strata"), ("clusters",), ("strata", "clusters")])
def test_the_sparse_test_is_the_dense_score_test(rng, monkeypatch, extras):
    rows = 2400
    columns = pd.DataFrame({"tribe": rng.choice([*"abcdefghijklmnopq", None], rows), "age": rng.uniform(18, 80, rows)})
    columns.loc[:3, "tribe"] = "rare"
    score, person = rng.uniform(0.1, 0.9, rows), np.arange(rows) // 3
    choices = {"sample_weight": rng.lognormal(0, 0.3, rows), "strata": person // 2, "clusters": person}
    inputs = {"y": rng.random(rows) < score, "y_pred": score > 0.5, "y_score": score, "sensitive_features": columns}
    sparse = elc.audit(**inputs, **{name: choices[name] for name in extras})
    monkeypatch.setattr(basis, "MANY_GROUPS", 1000)
    dense = elc.audit(**inputs, **{name: choices[name] for name in extras})
    scored = dense.table.method == "score"
    assert scored.sum() > 4 and sparse.table.df.equals(dense.table.df)
    # With strata the two average the variance that centring loses a little differently.
    close = 0.03 if "strata" in extras else 1e-6
    assert sparse.table.statistic[scored].tolist() == pytest.approx(dense.table.statistic[scored].tolist(), rel=close)
    assert sparse.table.p_value[scored].tolist() == pytest.approx(dense.table.p_value[scored].tolist(), abs=0.06)
    pd.testing.assert_frame_equal(sparse.dependence, dense.dependence)


def test_memory_follows_rows_plus_groups(rng):
    score, weights, peaks = rng.random(40_000), rng.lognormal(size=40_000), []
    for groups in (2, 200):
        group = pd.Categorical(rng.integers(0, groups, 40_000))
        tracemalloc.start()
        elc.audit(rng.random(40_000) < score, score > 0.5, score, sensitive_features=group, sample_weight=weights)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 3 * peaks[0]  # one array of groups by rows would take seven times as much
