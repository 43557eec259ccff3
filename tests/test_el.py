import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.emplike.descriptive import DescStat
from support import reference

import elconstraint as elc

seeds = st.integers(0, 2**32 - 1)


def test_published_answers():
    known = reference("el_mean.json")
    for case in known["cases"]:
        test = elc.el_test(case["sample"], case["mu"])
        assert test.df == case["df"]
        assert test.statistic == pytest.approx(case["recomputed"]["neg2_log_r"], abs=1e-9)
        assert test.p_value == pytest.approx(case["published"]["p_value"], abs=case["tolerance"]["p_value"])
    for case in known["weighted_cases"]:
        weights = np.array(case["sample_weight"]) / np.mean(case["sample_weight"])
        test = elc.el_test(case["sample"], case["mu"], sample_weight=weights, weight_type="frequency")
        assert test.statistic == pytest.approx(case["recomputed"]["neg2_log_r"], rel=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_agrees_with_statsmodels():
    values = np.random.default_rng(0).exponential(size=(150, 3))
    one, theirs = elc.el_test(values[:, 0], 1.2), DescStat(values[:, 0])
    assert (one.statistic, one.p_value) == pytest.approx(tuple(theirs.test_mean(1.2))[:2], rel=1e-8)
    assert one.interval(0.9) == pytest.approx(theirs.ci_mean(sig=0.1), rel=1e-6)
    joint, *_ = DescStat(values).mv_test_mean(np.ones(3))
    assert elc.el_test(values, 1.0).statistic == pytest.approx(joint, rel=1e-7)


@pytest.mark.parametrize(
    ("values", "mean"),
    [
        ([1, 2, 3], 5),
        ([1, 2, 3], 1),
        ([2, 2, 2], 1),
        ([[0, 0], [1, 0], [0, 1]], [0.8, 0.8]),
        ([[0, 0], [1, 0], [0, 1]], [0.5, 0.5]),
        ([[0, 0], [1, 1], [2, 2]], [1, 1.1]),
    ],
)
def test_outside_the_hull(values, mean):
    test = elc.el_test(values, mean)
    assert (test.statistic, test.p_value) == (np.inf, 0)
    assert np.isfinite(test.weights).all() and np.isfinite(test.multiplier).all()


@given(seeds, st.integers(1, 4))
def test_weights_meet_the_hypothesis_and_units_do_not_matter(seed, width):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(4, size=(60, width))
    mean = rng.dirichlet(np.ones(60)) @ values
    test = elc.el_test(values, mean)
    assert test.weights.sum() == pytest.approx(1)
    assert test.weights @ values == pytest.approx(mean, abs=1e-9)
    assert test.statistic == pytest.approx(-2 * np.log(60 * test.weights).sum(), abs=1e-8)
    units = 10.0 ** rng.integers(-8, 9, width)
    assert elc.el_test(values * units, mean * units).statistic == pytest.approx(test.statistic, abs=1e-8)


@given(seeds, st.sampled_from([None, "sampling", "frequency"]), st.integers(4, 80))
def test_interval_ends_where_the_test_rejects(seed, kind, rows):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=rows)
    weights = {"sample_weight": rng.uniform(0.5, 3, rows), "weight_type": kind} if kind else {}
    for end in elc.el_test(values, **weights).interval(0.95):
        assert elc.el_test(values, end, **weights).p_value == pytest.approx(0.05, abs=1e-6)


@given(seeds)
def test_counts_are_repeated_rows_and_sampling_weights_have_no_scale(seed):
    rng = np.random.default_rng(seed)
    scores, age, counts = rng.normal(size=50), rng.normal(size=50), rng.integers(0, 4, 50)
    counted = elc.covariance_test(scores, age, sample_weight=counts, weight_type="frequency")
    repeated = elc.covariance_test(scores.repeat(counts), age.repeat(counts))
    assert counted.statistic == pytest.approx(repeated.statistic)
    assert counted.interval() == pytest.approx(repeated.interval())
    small, large = (elc.covariance_test(scores, age, sample_weight=counts * k) for k in (1e-3, 1e4))
    assert small.statistic == pytest.approx(large.statistic)


def test_covariance_against_the_primal_problem():
    rng = np.random.default_rng(1)
    age = rng.normal(size=25)
    scores = 0.3 * age + rng.normal(size=25)
    g = (age - age.mean()) * (scores - scores.mean())
    primal = optimize.minimize(
        lambda p: -2 * np.log(p).sum(),
        np.ones(25),
        bounds=[(1e-6, 25)] * 25,
        constraints={"type": "eq", "fun": lambda p: [p.sum() - 25, p @ g]},
        tol=1e-12,
    )
    test = elc.covariance_test(scores, age)
    assert test.statistic == pytest.approx(primal.fun, abs=1e-6)
    assert test.estimate == pytest.approx(g.mean())


def test_degrees_of_freedom_are_the_rank():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"race": rng.choice(list("abcd"), 300), "age": rng.normal(size=300)})
    scores = rng.normal(size=300)
    plain, doubled = (elc.covariance_test(scores, s) for s in (table, table.assign(months=12 * table.age)))
    assert plain.df == doubled.df == 4
    assert plain.statistic == pytest.approx(doubled.statistic)


def test_region_edge_has_the_critical_statistic():
    values = np.random.default_rng(3).exponential(size=(80, 2)) * [1, 1000]
    test = elc.el_test(values, values.mean(axis=0))
    for point in test.region(0.9, points=9):
        assert elc.el_test(values, point).statistic == pytest.approx(stats.chi2.ppf(0.9, 2), abs=1e-6)
        assert test.contains(0.99 * point + 0.01 * test.estimate, 0.9)
        assert not test.contains(1.01 * point - 0.01 * test.estimate, 0.9)


def test_many_blocks_give_one_answer():
    values = np.random.default_rng(4).normal(size=100_000)
    lam = optimize.brentq(lambda t: (values / (1 + t * values)).sum(), -0.1, 0.1, xtol=1e-15)
    assert elc.el_test(values).statistic == pytest.approx(2 * np.log1p(lam * values).sum(), abs=1e-8)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: elc.el_test([1, np.nan, 2]), "missing value.*row 1"),
        (lambda: elc.el_test([]), "no rows"),
        (lambda: elc.el_test([1, 2], [1, 2]), "mean must be"),
        (lambda: elc.el_test([1, 2]).interval(95), "level"),
        (lambda: elc.el_test([1, 2], sample_weight=[1, -1]), "negative weight"),
        (lambda: elc.covariance_test([1, 2, 3], ["a", "a", "a"]), "constant"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(elc.InputError, match=cause):
        call()


def test_a_named_mean_is_matched_by_name():
    table = pd.DataFrame(np.random.default_rng(0).normal([0, 5], size=(50, 2)), columns=["a", "b"])
    assert elc.el_test(table, table[["b", "a"]].mean()).statistic == pytest.approx(0, abs=1e-12)
