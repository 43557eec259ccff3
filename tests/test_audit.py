"""What an audit concludes, and what it refuses."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from support import shared_table

import elconstraint as elc

PARITIES = [
    "demographic_parity",
    "equal_opportunity",
    "predictive_equality",
    "equalized_odds",
    "predictive_parity",
    "accuracy_parity",
]


def from_counts(**groups):
    """Each group's true positives, false positives, false negatives and true negatives, as rows."""
    counts = np.ravel(list(groups.values()))
    return {
        "y": np.tile([1, 0, 1, 0], len(groups)).repeat(counts),
        "y_pred": np.tile([1, 1, 0, 0], len(groups)).repeat(counts),
        "sensitive_features": pd.Series(np.repeat(list(groups), 4).repeat(counts), name="group"),
    }


def fair_scores(rng, rows):
    score = expit(rng.normal(size=rows))
    return rng.random(rows) < score, score


@pytest.mark.parametrize(
    ("other", "broken", "kept"),
    [
        ((400, 240, 100, 160), "demographic_parity", "equal_opportunity"),
        ((250, 100, 250, 400), "equal_opportunity", "predictive_equality"),
        ((400, 250, 100, 250), "predictive_equality", "equal_opportunity"),
        ((300, 200, 200, 300), "equalized_odds", "demographic_parity"),
        ((160, 160, 40, 640), "predictive_parity", "equalized_odds"),
        ((300, 200, 200, 300), "accuracy_parity", "demographic_parity"),
        ((640, 40, 160, 160), "demographic_parity", "accuracy_parity"),
        ((640, 160, 40, 160), "demographic_parity", "predictive_parity"),
    ],
)
def test_each_criterion_sees_its_own_disparity_and_no_other(other, broken, kept):
    audit = elc.audit(**from_counts(a=np.multiply((400, 100, 100, 400), 20), b=np.multiply(other, 20)))
    assert list(audit.table.index) == PARITIES
    assert audit.table.verdict[[broken, kept]].tolist() == ["disparity", "within_tolerance"]
    assert audit.has_disparity


def test_few_rows_are_inconclusive_and_the_rows_asked_for_settle_it():
    for other, settled in [((40, 10, 10, 40), "within_tolerance"), ((34, 8, 16, 42), "disparity")]:
        small = elc.audit(**from_counts(a=(40, 10, 10, 40), b=other))
        row = small.table.loc["demographic_parity"]
        assert row.verdict == "inconclusive" and not small.has_disparity
        verdicts = [
            elc.audit(**from_counts(a=np.multiply((40, 10, 10, 40), k), b=np.multiply(other, k))).table.verdict.iloc[0]
            for k in (int(row.rows_needed / 800), int(row.rows_needed / 200))
        ]
        assert verdicts == ["inconclusive", settled]


def test_no_number_of_rows_settles_a_rate_that_a_group_lacks():
    row = elc.audit(**from_counts(a=(400, 100, 100, 400), b=(0, 100, 0, 400))).table.loc["equal_opportunity"]
    assert row.verdict == "inconclusive" and np.isnan(row.rows_needed)


def test_a_certain_but_tiny_gap_is_judged_by_the_tolerance():
    groups = {"a": (40_000, 10_000, 10_000, 40_000), "b": (41_000, 11_000, 9_000, 39_000)}
    lax, strict = (elc.audit(**from_counts(**groups), tolerance=t).table.iloc[0] for t in (0.05, 0.01))
    assert lax.p_value < 1e-10
    assert (lax.verdict, strict.verdict) == ("within_tolerance", "disparity")
    assert elc.audit(**from_counts(**groups, c=(4, 1, 1, 4))).table.verdict.iloc[0] == "inconclusive"


def test_the_verdict_allows_for_several_tests():
    row = elc.audit(**from_counts(a=(100, 100, 100, 100), b=(115, 115, 85, 85))).table.iloc[0]
    assert row.p_value < 0.05 < row.adjusted_p_value
    assert row.verdict == "inconclusive" and 860 < row.rows_needed < 3000


def test_eleven_of_eleven_is_no_alarm():
    rows = from_counts(many=(450, 450, 50, 50), few=(6, 5, 0, 0))
    audit = elc.audit(**rows)
    assert audit.table.p_value.min() > 0.2
    assert set(audit.table.method) == {"score"} and audit.gaps.method[0] == "exact"
    assert set(audit.table.verdict) == {"inconclusive"}
    assert "group=few (11 rows)" in audit.summary()
    assert elc.audit(**rows, small_sample=False).table.p_value.iloc[0] < 1e-5


@pytest.mark.parametrize("selected", [20, 10, 1])
def test_one_lucky_row_is_no_rarer_than_it_is(selected):
    """The p-value is the exact chance, where Pearson's χ² would say 1e-11 or less."""
    rows = from_counts(many=(selected, 0, 500 - selected, 500), one=(1, 0, 0, 0))
    chance = (selected + 1) / 1001
    assert elc.audit(**rows).table.p_value.iloc[0] == pytest.approx(chance, rel=0.1)


def test_unequal_base_rates_bring_the_impossibility_note():
    same, different = (from_counts(a=(400, 100, 100, 400), b=b) for b in [(300, 200, 200, 300), (160, 160, 40, 640)])
    assert "can hold together" not in " ".join(elc.audit(**same).to_dict()["notes"])
    assert "can hold together" in " ".join(elc.audit(**different).to_dict()["notes"])


def test_reference_favourable_and_positive_can_be_named():
    rows = from_counts(a=(600, 200, 100, 100), b=(200, 50, 50, 200))
    rows |= {role: np.where(rows[role], "jail", "free") for role in ("y", "y_pred")} | {"pos_label": "jail"}
    assert elc.audit(**rows).ratios.loc[0, ["group", "ratio", "four_fifths"]].tolist() == [
        "b",
        pytest.approx(0.5 / 0.8),
        "fails",
    ]
    for named in ("b", {"group": "b"}):
        ratio = elc.audit(**rows, reference=named, favourable="free").ratios.iloc[0]
        assert (ratio.group, ratio.ratio) == ("a", pytest.approx(0.2 / 0.5))
    assert elc.audit(**rows | {"pos_label": "free"}).groups.true_positive_rate[0] == pytest.approx(100 / 300)


def test_strata_explain_a_gap_away():
    easy = from_counts(men=(4000, 2400, 800, 800), women=(1000, 600, 200, 200))
    hard = from_counts(men=(200, 200, 600, 1000), women=(800, 800, 2400, 4000))
    rows = {role: np.concatenate([easy[role], hard[role]]) for role in easy}
    pooled, within = (elc.audit(**rows, strata=s).table.iloc[0] for s in (None, np.repeat(["a", "b"], 10_000)))
    assert (pooled.verdict, within.verdict) == ("disparity", "within_tolerance")
    confounded = elc.audit(**rows, strata=rows["sensitive_features"])
    assert set(confounded.table.verdict) == {"inconclusive"} and confounded.gaps.gap.isna().all()


def test_a_u_shape_in_age_is_found_on_the_spline_basis():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 70, 20_000)
    chance = 0.3 + 0.4 * ((age - 45) / 25) ** 2
    rows = {"y": rng.random(20_000) < 0.5, "y_pred": rng.random(20_000) < chance, "sensitive_features": age}
    curved, straight = elc.audit(**rows), elc.audit(**rows, spline=False)
    assert curved.table.p_value.iloc[0] < 1e-100 and straight.table.p_value.iloc[0] > 0.01
    renyi = curved.dependence.set_index("rate").max_correlation["selection_rate"]
    assert renyi == pytest.approx(chance.std() / rows["y_pred"].std(), abs=0.015)


def test_a_narrow_band_of_ages_is_not_averaged_into_tolerance():
    rng = np.random.default_rng(1)
    age = rng.uniform(20, 70, 100_000)
    y, selected = rng.random((2, 100_000)) < 0.5
    audit = elc.audit(y, selected & (age < 69.1), sensitive_features=age)
    assert audit.gaps.query("rate == 'selection_rate'").gap.abs().max() < 0.035
    assert audit.table.verdict["demographic_parity"] == "disparity"


@pytest.mark.parametrize("fault", ["none", "shifted", "noise", "crossed"])
def test_calibration_in_groups_and_intersections(fault):
    rng = np.random.default_rng(2)
    people = pd.DataFrame({"sex": rng.choice(["f", "m"], 40_000), "town": rng.choice(["x", "y"], 40_000)})
    f, x = (people.sex == "f").to_numpy(), (people.town == "x").to_numpy()
    score = rng.uniform(0.2, 0.8, 40_000)
    chance, worst = {
        "none": (score, None),
        "shifted": (score + np.where(f, 0.1, -0.1), "sex="),
        "noise": (np.where(f, 0.5, score), "sex=f"),
        "crossed": (score + np.where(f == x, 0.1, -0.1), " & "),
    }[fault]
    y = rng.random(40_000) < chance
    audit = elc.audit(y, score > 0.5, score, sensitive_features=people)
    assert abs(y.mean() - score.mean()) < 0.01
    assert audit.table.verdict["calibration"] == ("disparity" if worst else "within_tolerance")
    if worst:
        top = audit.subgroups.iloc[0]
        assert worst in top.subgroup and top.subgroup in " ".join(audit.summary().split())
        assert top.error == pytest.approx(score.std() if fault == "noise" else 0.1, abs=0.02)


def test_a_small_group_with_tiny_scores_does_not_pass_as_calibrated():
    y, score = fair_scores(np.random.default_rng(3), 30_000)
    y[:11], score[:11] = False, 1e-4
    audit = elc.audit(y, score > 0.5, score, sensitive_features=np.arange(30_000) < 11)
    assert audit.table.verdict["calibration"] == "inconclusive"


def test_scores_that_are_not_probabilities_give_auc_and_say_so():
    y, score = fair_scores(np.random.default_rng(4), 500)
    ranks, chances = (elc.audit(y, score > 0.5, s, sensitive_features=np.arange(500) % 2) for s in (10 * score, score))
    assert "calibration" not in ranks.table.index and "Calibration was not tested" in ranks.summary()
    assert ranks.groups.auc.equals(chances.groups.auc)


def test_compas():
    compas = shared_table("compas.csv")
    audit = elc.audit(
        compas.two_year_recid, compas.decile_score >= 5, sensitive_features=compas.race, reference="Caucasian"
    )
    gap = audit.gaps.set_index(["rate", "group"]).loc["false_positive_rate", "African-American"]
    assert (gap.group_rate, gap.reference_rate) == pytest.approx((641 / 1514, 282 / 1281))
    assert gap.low > 0.16 and gap.verdict == audit.table.verdict["predictive_equality"] == "disparity"
    assert set(audit.gaps.query("group == 'Native American'").verdict) == {"inconclusive"}


@given(st.integers(0, 2**32 - 1), st.integers(4, 60), st.sets(st.sampled_from(["sample_weight", "strata", "clusters"])))
def test_any_small_table_gives_a_sound_answer(seed, rows, extras):
    rng = np.random.default_rng(seed)
    y, group = (np.append([0, 1], rng.random(rows - 2) < rng.random()), np.append([0, 1], rng.integers(0, 3, rows - 2)))
    score = rng.random(rows).round(rng.integers(0, 3))
    choices = {
        "sample_weight": np.append([1, 1], rng.integers(0, 9, rows - 2)),
        "strata": rng.integers(0, 3, rows),
        "clusters": rng.integers(0, rng.integers(1, rows), rows),
    }
    audit = elc.audit(
        y,
        score > rng.uniform(-0.2, 1.2),
        score,
        sensitive_features=pd.DataFrame({"group": group, "age": np.append([-3, 3], rng.normal(size=rows - 2))}),
        **{name: choices[name] for name in extras},
    )
    assert audit.table.p_value.between(0, 1).all() and "within_tolerance" not in set(audit.table.verdict)
    gaps = audit.gaps.dropna(subset="gap")
    assert ((gaps.low <= gaps.gap + 1e-12) & (gaps.gap <= gaps.high + 1e-12)).all()
    assert json.loads(json.dumps(audit.to_dict(), allow_nan=False)) == audit.to_dict()
    assert pickle.loads(pickle.dumps(audit)).summary() == str(audit)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y_pred": None}, "needs decisions"),
        ({"y_pred": np.linspace(0, 1, 200)}, "y_pred has a label other than 0 and 1.*If these are scores"),
        ({"y_pred": np.ones(3)}, "3 rows"),
        ({"y_score": np.full(200, np.nan)}, "y_score has a missing value"),
        ({"sensitive_features": np.ones(200)}, "constant"),
        ({"sample_weight": np.repeat([1, 0], 100)}, "constant"),
        ({"reference": "bb"}, "Did you mean 'b'"),
        ({"reference": {"grup": "a"}}, "Did you mean 'group'"),
        ({"reference": 1, "sensitive_features": np.arange(400).reshape(2, 200).T % 2}, "Name the column"),
        ({"favourable": "yes"}, "favourable must be"),
        ({"tolerance": 5}, "tolerance"),
        ({"alpha": 0}, "alpha"),
        ({"strata": np.linspace(0, 1, 200)}, "Cut it into bands"),
        ({"clusters": [None, *range(199)]}, "missing id"),
    ],
)
def test_bad_input(change, cause):
    with pytest.raises(elc.InputError, match=cause):
        elc.audit(**from_counts(a=(40, 10, 10, 40), b=(40, 10, 10, 40)) | change)
