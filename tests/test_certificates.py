"""CertifiedGap and CertifiedRatio, against populations whose rates are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import biased

import elconstraint as elc
from elconstraint.fitting.certificate import Certificate, EstimatedMeans, Measurement
from elconstraint.fitting.certify import split

X, Y, GROUP = biased(rows=2000)


def fit(constraints, X=X, y=Y, sensitive_features=GROUP, **more):
    return elc.Problem(X, y, sensitive_features=sensitive_features, constraints=constraints, **more).solve()


def rates(values, groups):
    return pd.Series(np.asarray(values)).groupby(np.asarray(groups)).mean().to_numpy()


def true_rates(result):
    """The groups of `biased` are normal with known means, so a linear model's selection rates are known too."""
    theta, half = result.coef.to_numpy(), np.linspace(0.6, 0, len(result.coef))
    cut = np.log(result.model.decision_threshold / (1 - result.model.decision_threshold))
    return stats.norm.cdf((np.array([-1, 1]) * (half @ theta) + result.intercept - cut) / np.linalg.norm(theta))


def set_aside(constraint):
    population = elc.Problem(X, Y, sensitive_features=GROUP).data.population
    return np.concatenate(split(population, constraint)[1].people.collect(lambda people: people.counts > 0))


def test_a_certified_gap_holds_on_the_population_and_is_not_vacuous():
    results = [fit(elc.CertifiedGap(0.15), *biased(seed, rows=4000)) for seed in range(15)]
    gaps = np.array([np.ptp(true_rates(result)) for result in results if result.ok])
    assert len(gaps) == 15 and (gaps > 0.15).sum() <= 2 and np.median(gaps) > 0.07


def test_a_certified_ratio_holds_where_few_are_selected():
    results = [fit(elc.CertifiedRatio(0.7), *biased(seed, rows=6000), decision_threshold=0.7) for seed in range(8)]
    ratios = np.array([true_rates(result).min() / true_rates(result).max() for result in results])
    assert (ratios < 0.7).sum() <= 1 and np.median(ratios) < 0.9
    assert all(0.7 < result.constraints[0].statistic < result.constraints[0].details["ratio"] for result in results)


@pytest.mark.parametrize("constraint", [elc.CertifiedGap(0.1), elc.CertifiedRatio(0.8)])
def test_wrong_certificates_have_chance_alpha_when_every_candidate_is_just_wrong(constraint):
    """The hardest case: both faults are present at the very edge, in many candidates with independent noise."""
    population = elc.Problem(X, Y, sensitive_features=GROUP).data.population
    certificate, rng = Certificate(constraint, *split(population, constraint)), np.random.default_rng(0)
    truths, size = np.array([[0.5, 0.4]] * 3 + [[0.4, 0.5]] * 3), np.full(2, 2000.0)

    def means(mean):
        return [EstimatedMeans(mean, size, mean * (1 - mean) / size)]

    def any_wrong():
        # The fitted rows see a fair candidate where the truth is not, and the truly fair ones lie at both ends.
        fitted = [[0.6, 0.3], *np.linspace([0.48, 0.42], [0.42, 0.48], 6)]
        seen = rng.binomial(2000, [[0.6, 0.3], *truths]) / 2000
        candidates = [Measurement(means(np.array(a)), means(b)) for a, b in zip(fitted, seen, strict=True)]
        return (certificate.bounds(candidates) < constraint.disparity.allowed).any()

    assert np.mean([any_wrong() for _ in range(1000)]) == pytest.approx(0.05, abs=0.018)


def test_one_candidate_is_judged_by_newcombes_bound():
    """Newcombe (1998), example (a): 56/70 less 48/80 has the 95% interval 0.0524 to 0.3339."""
    constraint = elc.CertifiedGap(0.1)
    certificate = Certificate(
        constraint, *split(elc.Problem(X, Y, sensitive_features=GROUP).data.population, constraint)
    )
    mean, size = np.array([0.8, 0.6]), np.array([70.0, 80.0])
    found = certificate.disparities([EstimatedMeans(mean, size, mean * (1 - mean) / size)], 0.025)
    assert found == pytest.approx([0.3339, -0.0524], abs=1e-4)


def test_the_path_runs_past_zero_where_the_rows_set_aside_need_it():
    constraint = elc.CertifiedGap(0.1)
    held = set_aside(constraint)
    shifted = X + np.outer(held & (GROUP == 1), [0, 0, 0, 0.35])  # a gap that the fitted rows do not show
    result = fit(constraint, shifted)
    assert result.ok and np.diff(rates(result.predict(X[~held]), GROUP[~held])) < -0.02


def test_the_rows_set_aside_do_not_shape_the_candidates():
    constraint = elc.CertifiedGap(0.2)
    held, result = set_aside(constraint), fit(constraint)
    assert result.coef.equals(fit(constraint, y=np.where(held, 1 - Y, Y)).coef)
    assert result.constraints[0].details["gap"] == pytest.approx(np.ptp(rates(result.predict(X[held]), GROUP[held])))
    assert "shown to be fair" in result.summary()


def test_a_model_that_is_fair_already_is_left_alone():
    X, y, _ = biased(rows=8000)
    result = fit(elc.CertifiedGap(0.1), X, y, np.arange(8000) % 2)
    assert result.ok and not result.constraints[0].active


@pytest.mark.parametrize("constraint", [elc.CertifiedGap(0.05), elc.CertifiedRatio(0.9)])
@pytest.mark.parametrize("rows", [50, 300])
def test_too_few_rows_certify_nothing(constraint, rows):
    result = fit(constraint, X[:rows], Y[:rows], GROUP[:rows])
    assert (result.ok, result.termination) == (False, "not_certified") and "Too few rows" in result.summary()
    with pytest.raises(elc.SolveError):
        result.predict(X)


@pytest.mark.parametrize("more", [{"criterion": "equalized_odds"}, {"score": "probability"}])
def test_certified_gaps_of_other_kinds(more):
    (X, y, group), (X_new, y_new, group_new) = biased(0, rows=20_000), biased(1, rows=200_000)
    result = fit(elc.CertifiedGap(0.1, **more), X, y, group, sample_weight=np.arange(20_000) % 2 + 1)
    if "score" in more:
        found = np.ptp(rates(result.predict_proba(X_new)[:, 1], group_new))
    else:
        found = max(np.ptp(rates(result.predict(X_new)[y_new == k], group_new[y_new == k])) for k in (0, 1))
    assert 0.04 < found < 0.1


def test_a_table_of_counts_is_split_by_person():
    X, y, group = biased(rows=20_000)
    cells = pd.DataFrame(X.round()).assign(y=y, group=group).value_counts().reset_index()
    result = fit(elc.CertifiedGap(0.1), cells, "y", "group", sample_weight="count", weight_type="frequency")
    assert result.ok and result.constraints[0].details["rows_set_aside"] == pytest.approx(10_000, abs=250)
    assert np.ptp(rates(result.predict(pd.DataFrame(X.round())), group)) < 0.1


def test_rows_of_unknown_group_are_no_group_to_certify():
    names = np.where(np.arange(2000) < 7, None, np.where(GROUP, "m", "f"))
    constraint = elc.CertifiedGap(0.2)
    result, known = fit(constraint, sensitive_features=names), set_aside(constraint) & (np.arange(2000) >= 7)
    assert result.constraints[0].details["gap"] == pytest.approx(np.ptp(rates(result.predict(X[known]), GROUP[known])))


def test_a_gap_and_a_ratio_are_certified_together():
    result = fit([elc.CertifiedGap(0.15), elc.CertifiedRatio(0.8)], *biased(rows=6000))
    found = true_rates(result)
    assert np.ptp(found) < 0.15 and found.min() / found.max() > 0.8


def test_the_cut_off_of_a_selection_rate_comes_from_the_fitted_rows():
    constraint = elc.CertifiedRatio(0.7)
    held, result = set_aside(constraint), fit(constraint, selection_rate=0.7)
    assert result.predict(X[~held]).mean() == pytest.approx(0.7, abs=0.002)
    found = rates(result.predict(X[held]), GROUP[held])
    assert result.constraints[0].details["ratio"] == pytest.approx(found.min() / found.max())
    assert true_rates(result).min() / true_rates(result).max() > 0.7


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: elc.CertifiedRatio(1), "min_ratio must be"),
        (lambda: elc.CertifiedRatio(0.8, score="margin"), "no ratio"),
        (lambda: fit(elc.CertifiedRatio(0.8), y=np.where(Y, "hired", "refused")), "pos_label"),
        (lambda: fit(elc.CertifiedGap(0.1), sensitive_features=X[:, 0]), "compares 2 to 12 groups"),
        (lambda: fit(elc.CertifiedGap(0.1), sensitive_features=elc.Proxy(0.2 + 0.6 * GROUP)), "known for each row"),
    ],
)
def test_what_cannot_be_certified_is_refused_with_the_reason(call, cause):
    with pytest.raises(elc.InputError, match=cause):
        call()
