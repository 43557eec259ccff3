"""What auditors really have: decisions alone, some outcomes, scores, proxies, bands and groups that are not known."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.model_selection import train_test_split
from test_audit import from_counts

import elconstraint as elc
from elconstraint.data.sensitive import means_unknown
from elconstraint.report import audit_page


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def loans(rng):
    group = rng.choice(["a", "b"], 30_000)
    score = rng.normal(size=30_000) - 0.3 * (group == "b")
    return pd.DataFrame({"group": group, "score": score, "approved": score > 0, "repaid": rng.random(30_000) < 0.8})


def test_decisions_alone_give_the_same_parity(loans):
    alone, full = (elc.audit(y, loans.approved, sensitive_features=loans.group) for y in (None, loans.repaid))
    assert alone.table.index.tolist() == ["demographic_parity"]
    assert alone.table.statistic.iloc[0] == pytest.approx(full.table.statistic.iloc[0]) and alone.ratios.equals(
        full.ratios
    )
    assert "base_rate" not in alone.groups and "impact ratios" in audit_page(alone)


def test_decisions_that_are_all_alike():
    audit = elc.audit(None, np.zeros(4000, int), sensitive_features=np.arange(4000) % 2, favourable=1)
    assert audit.table.verdict.iloc[0] == "within_tolerance" and audit.about["four_fifths"] == "inconclusive"


def test_outcomes_of_approved_rows_only_pass_no_rate_of_errors(loans):
    """Among those rows every group's true-positive rate is 1."""
    audit = elc.audit(loans.repaid.where(loans.approved), loans.approved, sensitive_features=loans.group)
    assert audit.table.rows.tolist() == [30_000, 0, 0, 0, loans.approved.sum(), 0]
    assert audit.table.verdict.tolist() == ["disparity", *["inconclusive"] * 3, "within_tolerance", "inconclusive"]
    repaid = loans[loans.approved].groupby("group").repaid.mean()
    assert audit.groups.positive_predictive_value.tolist() == pytest.approx(repaid.tolist())
    assert f"It uses {loans.approved.sum():,} rows" in " ".join(audit.summary().split())
    a_few_more = loans.repaid.where(loans.approved | (loans.index % 200 == 0))
    nearly = elc.audit(a_few_more, loans.approved, sensitive_features=loans.group).table.loc["equal_opportunity"]
    assert nearly.max_gap < 0.01 and nearly.verdict == "inconclusive"


def test_outcomes_missing_at_random_are_as_rows_dropped(loans):
    known, chance = loans.index % 3 > 0, stats.norm.cdf(loans.score)
    y = loans.repaid.map({True: "yes", False: "no"}).where(known, "?")
    decided, shown = np.where(loans.approved, "yes", "no"), ["statistic", "verdict", "rows", "max_gap"]
    gaps = elc.audit(y, decided, chance, sensitive_features=loans.group)
    dropped = elc.audit(y[known], decided[known], chance[known], sensitive_features=loans.group[known])
    pd.testing.assert_frame_equal(gaps.table[shown][1:], dropped.table[shown][1:])
    assert gaps.groups.auc.tolist() == pytest.approx(dropped.groups.auc.tolist())


def test_scores_alone_give_welchs_interval_and_cohens_d(loans):
    audit = elc.audit(None, y_score=loans.score, sensitive_features=loans.group, reference="a")
    a, b = (loans.score[loans.group == name] for name in "ab")
    row = audit.means.iloc[0]
    assert [row.low, row.high] == pytest.approx(stats.ttest_ind(b, a, equal_var=False).confidence_interval(), abs=1e-5)
    pooled = (((a - a.mean()) ** 2).sum() + ((b - b.mean()) ** 2).sum()) / (len(loans) - 2)
    assert row.smd == pytest.approx((b.mean() - a.mean()) / pooled**0.5)
    error = (1 / len(a) + 1 / len(b) + row.smd**2 / (2 * len(loans))) ** 0.5  # Hedges and Olkin's
    assert row.smd_high - row.smd == pytest.approx(1.96 * error, rel=0.01)
    assert audit.table.statistic.iloc[0] == pytest.approx(elc.covariance_test(loans.score, loans.group).statistic)
    assert audit.has_disparity and audit.ratios.empty and "standard deviations" in audit_page(audit)


@pytest.mark.parametrize(("bias", "verdict"), [(0, "within_tolerance"), (0.3, "disparity")])
def test_a_regression_is_judged_on_its_predictions_and_its_errors(loans, rng, bias, verdict):
    predicted = 50_000 + 9000 * loans.score
    y = predicted + 4000 * (rng.normal(size=len(loans)) + bias * (loans.group == "b"))
    audit = elc.audit(y, predicted, sensitive_features=loans.group)
    assert audit.table.verdict.to_dict() == {"demographic_parity": "disparity", "error_parity": verdict}


def test_a_cutoff_makes_the_decisions_and_the_report_names_it(loans, tmp_path):
    given = {"sensitive_features": loans.group, "favourable": True}
    expected = elc.audit(loans.repaid, loans.score >= 0.5, loans.score, **given)
    for arguments in [(loans.score,), (None, loans.score), (loans.score >= 0.5, loans.score)]:
        audit = elc.audit(loans.repaid, *arguments, cutoff=0.5, **given)
        assert audit.to_dict() == expected.to_dict()
    audit.to_html(tmp_path / "audit.html", model="Card <v2>", data="March")
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert "Model: Card &lt;v2&gt;" in page and "Data: March" in page and "Cut-off: 0.5;" in page
    assert page.index("impact ratios") < page.index("Equal opportunity") and "about 0.5," in audit_page(expected)
    point = audit.cutoffs.query("group == 'b'").iloc[5]
    rates = (loans.score >= point.cutoff).groupby(loans.group).mean()
    assert (point.ratio, point.share_selected) == pytest.approx((rates["b"] / rates["a"], 0.7), abs=1e-4)


def test_a_proxy_gives_the_regression_and_the_weighted_estimates(rng):
    chances = pd.DataFrame(rng.dirichlet([0.8, 0.5, 0.4], 20_000), columns=list("abc"))
    group = (rng.random((20_000, 1)) > chances.cumsum(axis=1).to_numpy()).sum(axis=1)
    y = rng.random(20_000) < np.array([0.7, 0.5, 0.2])[group]
    decided = rng.random(20_000) < np.where(y, np.array([0.9, 0.7, 0.5])[group], 0.1)
    audit = elc.audit(y, decided, sensitive_features=elc.Proxy(chances, "race"), favourable=True)
    fit = sm.OLS(decided * 1.0, chances).fit(cov_type="HC0")
    assert audit.groups.selection_rate.tolist() == pytest.approx(fit.params.tolist())
    assert audit.groups.weighted_selection_rate.tolist() == pytest.approx((decided @ chances / chances.sum()).tolist())
    gap = audit.gaps.iloc[0]
    assert [gap.low, gap.high] == pytest.approx(fit.t_test("b - a").conf_int()[0], abs=2e-4)
    assert audit.groups.true_positive_rate.tolist() == pytest.approx([0.9, 0.7, 0.5], abs=0.07)
    assert (audit.ratios.ratio < audit.ratios.weighted_ratio).all() and "The weighted estimate assumes" in " ".join(
        audit.to_dict()["notes"]
    )
    assert audit.table.statistic.iloc[0] == pytest.approx(elc.covariance_test(decided, elc.Proxy(chances)).statistic)


def test_a_proxy_may_be_one_column_have_blank_rows_and_be_split(rng):
    chance = pd.Series(rng.random(2000), name="black")
    decided = rng.random(2000) < 0.6 - 0.3 * chance
    blank = elc.audit(None, decided, sensitive_features=elc.Proxy(chance.where(chance.index >= 100)))
    both = elc.Proxy({"not black": 1 - chance, "black": chance}).take(np.arange(100, 2000))
    dropped = elc.audit(None, decided[100:].to_numpy(), sensitive_features=both)
    pd.testing.assert_frame_equal(blank.ratios, dropped.ratios)
    assert blank.table.p_value.iloc[0] == pytest.approx(dropped.table.p_value.iloc[0])
    part, _, rows, _ = train_test_split(elc.Proxy(chance), chance, random_state=0)
    assert part.probabilities.equals(rows)


@pytest.mark.parametrize(
    ("probabilities", "more", "cause"),
    [
        ({"a": [20, 70] * 20, "b": [80, 30] * 20}, {}, "Divide percentages"),
        ({"a": [0.2, 0.7] * 20, "b": [0.3, 0.3] * 20}, {}, "do not sum to 1"),
        ({"a": [0.2, None] * 20, "b": [0.8, 1] * 20}, {}, "a missing probability"),
        ([0.3] * 40, {}, "cannot tell its groups apart"),
        ([0.3, 0.6] * 20, {"strata": [0, 0, 1, 1] * 10}, "within strata"),
        ([0.3, 0.6] * 20, {"bands": {"proxy": [1]}}, "takes no bands"),
    ],
)
def test_a_bad_proxy(probabilities, more, cause):
    with pytest.raises(elc.InputError, match=cause):
        elc.audit(None, [0, 1] * 20, sensitive_features=elc.Proxy(probabilities), **more)


def test_an_unknown_group_is_shown_and_changes_nothing():
    known = {"a": (400, 100, 100, 400), "b": (300, 90, 90, 320)}
    rows = from_counts(**known, **{"Not provided": (3000, 2000, 10, 10), "X9": (0, 0, 50, 50)})
    audit, clean = elc.audit(**rows, missing=["X9"]), elc.audit(**from_counts(**known))
    assert audit.groups.query("not known").group.tolist() == ["Not provided", "(missing)"]
    for name in ("gaps", "ratios", "pairs", "dependence"):
        pd.testing.assert_frame_equal(getattr(audit, name), getattr(clean, name))
    pd.testing.assert_frame_equal(*(each.table.drop(columns="rows_needed") for each in (audit, clean)))
    with pytest.raises(elc.InputError, match="not known"):
        elc.audit(**rows, reference="Not provided")


def test_which_words_mean_unknown():
    assert all(map(means_unknown, ["", " ? ", "N/A", "Unknown", "Race Not Available", "prefer not to say"]))
    assert not any(map(means_unknown, ["None", "Other", "not Hispanic", "Nauru", "0"]))


def test_bands_are_the_groups_that_the_law_names():
    age = pd.Series([24, 25, 61, 62, None] * 10, name="age")
    audit = elc.audit(None, np.arange(50) % 2, sensitive_features=age, bands={"age": [62, 25]})
    sizes = {"under 25": 10, "25 to 61": 20, "62 and over": 10, "(missing)": 10}
    assert audit.groups.set_index("group").rows.to_dict() == sizes
    assert elc.covariance_test(np.arange(50), age, bands={"age": [25, 62]}).df == 2
    halves = elc.audit(None, np.arange(50) % 2, sensitive_features=age + 0.5, bands={"age": [25, 62]})
    assert halves.groups.group[1] == "25 to under 62"
    coded = pd.Series([*range(20, 68), 999, 999], name="age")
    with pytest.raises(elc.InputError, match="repeats 999"):
        elc.audit(None, np.arange(50) % 2, sensitive_features=coded, bands={"age": [25, 62]})
    for bands, cause in [({"aeg": [25]}, "Did you mean 'age'"), ([25], "by column"), ({"age": ["old"]}, "numbers")]:
        with pytest.raises(elc.InputError, match=cause):
            elc.audit(None, np.arange(50) % 2, sensitive_features=age, bands=bands)


@pytest.mark.parametrize("distinct", [13, 30])
def test_whole_numbers_that_may_be_codes_are_not_guessed(rng, distinct):
    codes = pd.Series(np.arange(20 * distinct) % distinct, name="race")
    decided = rng.random(len(codes)) < 0.5
    with pytest.raises(elc.InputError, match="categorical=.*continuous="):
        elc.audit(None, decided, sensitive_features=codes)
    with pytest.raises(elc.InputError, match="categorical=.*continuous="):
        elc.Problem(rng.random((len(codes), 2)), decided, sensitive_features=codes).solve()
    assert len(elc.audit(None, decided, sensitive_features=codes, categorical="race").groups) == distinct
    assert len(elc.audit(None, decided, sensitive_features=codes, continuous="race").groups) == 3
    assert len(elc.audit(None, decided[1:], sensitive_features=codes[1:]).groups) == 3


def test_what_is_passed_on_rests_on_five_rows_or_more():
    rows = from_counts(a=(40, 10, 10, 40), b=(1, 9, 1, 9), c=(3, 0, 0, 0))
    audit = elc.audit(**rows, y_score=0.1 + 0.8 * rows["y_pred"])
    passed_on = json.loads(json.dumps(audit.to_dict(), allow_nan=False))
    _, b, c = passed_on["groups"]
    assert b["selection_rate"] == 0.5 and b["true_positive_rate"] is None and b["auc"] is None
    assert {key for key, value in c.items() if value is not None} == {"column", "group", "rows", "known"}
    others = {name: passed_on[name] for name in audit.records if name != "groups"}
    assert '"c"' not in json.dumps(others) and "=c" not in json.dumps(others)
    assert audit.table.max_gap.iloc[0] == 0 and audit.groups.selection_rate[2] == 1
