"""The audit's numbers, each beside one found some other way."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests
from test_audit import from_counts

import elconstraint as elc
from elconstraint.fairness.intervals import exact_interval, gap_limits, ratio_limits


def people(seed, rows=1500):
    rng = np.random.default_rng(seed)
    race = rng.choice(list("abc"), rows, p=[0.5, 0.3, 0.2])
    score = expit(rng.normal(size=rows) + 0.4 * (race == "b")).round(2)
    table = {"y": rng.random(rows) < score, "y_pred": score > 0.5, "y_score": score, "sensitive_features": race}
    return rng, table


def assert_same(
    left,
    right,
):
    for name in left.records:
        pd.testing.assert_frame_equal(getattr(left, name), getattr(right, name), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_point_estimates_equal_fairlearn(weighted):
    rng, rows = people(0)
    y, decision, score, race = rows.values()
    weights = {"sample_weight": rng.lognormal(size=len(y)) if weighted else np.ones(len(y))}
    audit = elc.audit(**rows, **weights)
    measures = {
        "selection_rate": metrics.selection_rate,
        "true_positive_rate": metrics.true_positive_rate,
        "false_positive_rate": metrics.false_positive_rate,
        "positive_predictive_value": precision_score,
        "accuracy": accuracy_score,
        "auc": roc_auc_score,
    }
    for name, measure in measures.items():
        given = score if name == "auc" else decision
        frame = metrics.MetricFrame(
            metrics=measure, y_true=y, y_pred=given, sensitive_features=race, sample_params=weights
        )
        assert audit.groups[name].tolist() == pytest.approx(frame.by_group.tolist(), abs=1e-12)
    for criterion in ("demographic_parity", "equal_opportunity", "equalized_odds"):
        theirs = getattr(metrics, f"{criterion}_difference")(y, decision, sensitive_features=race, **weights)
        assert audit.table.max_gap[criterion] == pytest.approx(theirs)
    ratios = [1, *audit.ratios.query("decision == True").ratio]
    theirs = metrics.demographic_parity_ratio(y, decision, sensitive_features=race, **weights)
    assert min(ratios) / max(ratios) == pytest.approx(theirs)


def test_plain_statistics_are_the_papers():
    rng, rows = people(1)
    y, decision, score, race = rows.values()
    columns = pd.DataFrame({"race": race, "age": rng.normal(40, 10, len(y))})
    table = elc.audit(y, decision, score, sensitive_features=columns, spline=False, small_sample=False).table
    everyone = np.ones(len(y), bool)
    moments = {
        "demographic_parity": [(decision, everyone)],
        "equal_opportunity": [(decision, y)],
        "predictive_equality": [(decision, ~y)],
        "equalized_odds": [(decision, y), (decision, ~y)],
        "predictive_parity": [(y, decision), (y, ~decision)],
        "accuracy_parity": [(y == decision, everyone)],
    }
    expected = {
        name: [elc.covariance_test(h[among], columns[among]) for h, among in parts] for name, parts in moments.items()
    }
    basis = np.column_stack([pd.get_dummies(race), columns.age]).astype(float)
    expected["calibration"] = [elc.el_test(np.hstack([basis, basis * score[:, None]]) * (y - score)[:, None])]
    for name, tests in expected.items():
        statistic, df = sum(test.statistic for test in tests), sum(test.df for test in tests)
        assert table.loc[name, ["statistic", "df", "p_value"]].tolist() == pytest.approx(
            [statistic, df, stats.chi2.sf(statistic, df)], rel=1e-6
        )


def test_adjusted_p_values_are_holms():
    _, rows = people(2)
    table = elc.audit(**rows | {"y_score": None}).table
    assert table.adjusted_p_value.tolist() == pytest.approx(multipletests(table.p_value, method="holm")[1])


def test_the_score_statistic_is_pearsons():
    row = elc.audit(**from_counts(a=(30, 30, 20, 20), b=(20, 10, 30, 20), c=(2, 1, 1, 2))).table.iloc[0]
    pearson = stats.chi2_contingency([[60, 40], [30, 50], [3, 3]]).statistic
    assert (row.method, row.df, row.statistic) == ("score", 2, pytest.approx(pearson * 185 / 186))


def test_strata_give_the_mantel_haenszel_ratio():
    rng, rows = people(3)
    _, decision, _, race = rows.values()
    strata = rng.integers(0, 3, len(race)) + (race == "b") * decision
    tables = [[[np.sum((strata == k) & (race == g) & (decision == d)) for d in (1, 0)] for g in "ba"] for k in range(3)]
    ratio = elc.audit(**rows, strata=strata, reference="a").ratios.ratio[0]
    assert ratio == pytest.approx(StratifiedTable(tables).riskratio_pooled)


@pytest.mark.parametrize("kind", ["gaps", "ratios"])
def test_intervals_are_close_to_the_profile_likelihood(kind):
    def deviance(value):
        rate = (lambda q: q + value) if kind == "gaps" else (lambda q: q * value)
        fit = optimize.minimize_scalar(
            lambda q: -stats.binom.logpmf([30, 720], [100, 900], [rate(q), q]).sum(), bounds=(0.7, 0.9)
        )
        return 2 * (fit.fun + stats.binom.logpmf([30, 720], [100, 900], [0.3, 0.8]).sum())

    audit = elc.audit(**from_counts(a=(400, 320, 80, 100), b=(20, 10, 30, 40)), small_sample=False)
    found = getattr(audit, kind).iloc[0]
    assert [deviance(found.low), deviance(found.high)] == pytest.approx([3.841] * 2, rel=0.03)


@pytest.mark.parametrize(("own", "other"), [(0.5, 0.5), (0.97, 0.9), (0.05, 0.6), (0.8, 0.03)])
def test_exact_intervals_cover(own, other):
    k, m = np.indices((9, 41)).reshape(2, -1)
    chances = np.outer(stats.binom.pmf(range(9), 8, own), stats.binom.pmf(range(41), 40, other)).ravel()
    for limits, truth in [(gap_limits, own - other), (ratio_limits, own / other)]:
        low, high = limits(exact_interval(k / 8, 8, 0.05), exact_interval(m / 40, 40, 0.05))
        assert 0.95 <= chances @ ((low <= truth) & (truth <= high)) < 0.9999


@settings(max_examples=5)
@given(st.integers(0, 2**32 - 1))
def test_counts_are_repeated_rows_and_sampling_weights_have_no_scale(seed):
    rng, rows = people(seed, 400)
    counts = rng.integers(0, 4, 400)
    repeated = elc.audit(**{role: values.repeat(counts) for role, values in rows.items()})
    assert_same(elc.audit(**rows, sample_weight=counts, weight_type="frequency"), repeated)
    assert_same(elc.audit(**rows, sample_weight=counts / 1e3), elc.audit(**rows, sample_weight=counts * 1e4))
    assert_same(elc.audit(**rows, sample_weight=np.full(400, 7.0)), elc.audit(**rows))


@pytest.mark.parametrize("size", [60, 3000])
def test_copies_of_a_person_add_no_evidence(size):
    rng, rows = people(4, size)
    person = rng.permutation(np.arange(size).repeat(4))
    once, copied = elc.audit(**rows), elc.audit(**{k: v[person] for k, v in rows.items()}, clusters=person)
    assert copied.table.statistic.tolist() == pytest.approx(once.table.statistic.tolist(), rel=3 / size)
    assert copied.gaps.low.tolist() == pytest.approx(once.gaps.low.tolist(), abs=1 / size)
    assert copied.about["clusters"] == size


@pytest.mark.parametrize("small", [(60, 50, 40, 50), (6, 5, 0, 0)])
def test_posterior_agrees_with_two_beta_posteriors(small):
    rng, selected, passed = np.random.default_rng(5), sum(small[:2]), sum(small[2:])
    draws = rng.beta(selected + 0.5, passed + 0.5, 400_000) - rng.beta(1200.5, 800.5, 400_000)
    audit = elc.audit(**from_counts(a=(600, 600, 400, 400), b=small))
    posterior = audit.posterior("selection_rate", "b")
    assert posterior.probability_within(0.05) == pytest.approx(np.mean(abs(draws) < 0.05), abs=0.005)
    assert posterior.interval(0.9) == pytest.approx(np.quantile(draws, [0.05, 0.95]), abs=0.003)
    with pytest.raises(elc.InputError, match="is the reference group"):
        audit.posterior("selection_rate", "a")


def test_posterior_of_a_mean_is_the_normalised_likelihood():
    values = np.random.default_rng(6).exponential(size=30)
    grid = np.linspace(values.min(), values.max(), 300)
    likelihood = np.exp([-elc.el_test(values, mean).statistic / 2 for mean in grid])
    assert elc.el_test(values).posterior().mean == pytest.approx(grid @ likelihood / likelihood.sum(), abs=1e-3)


def test_bartlett_correction_of_a_mean():
    values = np.random.default_rng(7).exponential(size=40)
    plain, corrected = elc.el_test(values, 1.4), elc.el_test(values, 1.4, small_sample=True)
    factor = 1 + (stats.kurtosis(values, fisher=False) / 2 - stats.skew(values) ** 2 / 3) / 40
    assert corrected.p_value == pytest.approx(stats.f.sf(plain.statistic / factor, 1, 39))
    for end in corrected.interval(0.9):
        assert elc.el_test(values, end, small_sample=True).p_value == pytest.approx(0.1)


def test_small_sample_covariance_uses_the_jackknife():
    scores, age = np.random.default_rng(8).exponential(size=(2, 25))
    left_out = [np.cov(np.delete(scores, k), np.delete(age, k))[0, 1] for k in range(25)]
    jackknife = 25 * np.cov(scores, age)[0, 1] - 24 * np.mean(left_out)
    assert elc.covariance_test(scores, age, small_sample=True).estimate == pytest.approx(jackknife)
