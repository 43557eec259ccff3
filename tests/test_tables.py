"""What a column means, whichever way the table came."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import elconstraint as elc
from elconstraint.base.blocks import Blocks
from elconstraint.data.levels import match_levels
from elconstraint.data.quantities import find_notation
from elconstraint.data.spread import measure_columns
from elconstraint.data.table import Table

RNG = np.random.default_rng(3)
RATE = RNG.choice(np.arange(400, 2400, 37), 600) / 100
LOANS = pd.DataFrame({"rate": RATE, "sex": RNG.choice(["f", "m"], 600), "y": RATE + 3 * RNG.logistic(size=600) > 14})
SOME = LOANS.index % 25 == 0


def fit(table, **options):
    return elc.Problem(table, "y", sensitive_features="sex", constraints=[], **options).solve()


@pytest.fixture(scope="module")
def plain():
    return fit(LOANS)


def column(values):
    return Table(pd.DataFrame({"a": values}), "X")


@pytest.mark.parametrize(
    ("text", "unit", "numbers"),
    [
        (["8.9%", " 12 %", "?"], "%", [8.9, 12, np.nan]),
        (["$1,200", "-$3", "$-4", "($4.50)", "0"], "$", [1200, -3, -4, -4.5, 0]),
        ([" 36 months", " 60 months"], "months", [36, 60]),
        (["1 year", "2 Years"], "Years", [1, 2]),
        (["1.200 €", "3,50 €"], "€", [1200, 3.5]),
        (["₹1,20,000", "₹900"], "₹", [120000, 900]),
        (["$1,200/mo", "$90/mo"], "$/mo", [1200, 90]),
        (["70kg", "81.5kg"], "kg", [70, 81.5]),
        (["1", "2", "NA"], "", [1, 2, np.nan]),
    ],
)
def test_text_with_one_unit_is_a_quantity(text, unit, numbers):
    table = column(text)
    assert find_notation(table.tally("a")).unit == unit
    np.testing.assert_array_equal(table.numbers("a"), numbers)


@pytest.mark.parametrize(
    "text",
    [
        ["6 months", "1 year", "2 years"],
        ["< 1 year", "1 year", *(f"{k} years" for k in range(2, 10)), "10+ years"],
        [f"A{k}" for k in range(11, 40)],
        [f"{k}{seat}" for k in range(1, 9) for seat in "ABC"],
        [f"{k:05}" for k in range(40)],
        [f"{k}. {letter}ing" for k, letter in enumerate("abcdefghijklmnop")],
        [f"{k}_1" for k in range(40)],
        ["1", "2", "3", "4+"] * 2,
    ],
)
def test_bands_and_codes_stay_categories(text):
    assert find_notation(column(text).tally("a")) is None


def test_a_unit_is_named_saved_and_read_again(plain, tmp_path):
    written = LOANS.assign(rate=LOANS["rate"].map("{}%".format))
    fit(written).save(tmp_path / "model.json")
    result = elc.load(tmp_path / "model.json")
    assert result.coef.to_dict() == plain.coef.to_dict()
    assert "rate in %" in result.summary()
    for rows in (written, LOANS):
        np.testing.assert_array_equal(result.predict_proba(rows), plain.predict_proba(LOANS))
    with pytest.raises(elc.InputError, match=r"another unit \('\$9'\)"):
        result.predict({"rate": "$9"})
    with pytest.raises(elc.InputError, match="multiply them by 100"):
        result.predict(LOANS.assign(rate=RATE / 100))


def test_the_decimal_mark_of_training_settles_a_single_new_row():
    result = fit(LOANS.assign(rate=[f"{rate * 100 + 0.5:_} kg".replace(".", ",").replace("_", ".") for rate in RATE]))
    assert result.decision_function({"rate": "1.200 kg"}) == result.decision_function({"rate": 1200})


@pytest.mark.parametrize(
    ("odd", "message"), [("3 lb", r"another unit \('3 lb'\) in rows 0, 25"), ("Exempt", r"missing=\['Exempt'\]")]
)
def test_other_units_and_stray_words_are_named(odd, message):
    with pytest.raises(elc.InputError, match=message):
        fit(LOANS.assign(rate=LOANS["rate"].map("{} kg".format).mask(SOME, odd)))


@pytest.mark.parametrize("gap", ["Exempt", 999_999_999, -9.5])
@pytest.mark.parametrize("by_column", [False, True])
def test_declared_words_and_codes_are_gaps_in_training_and_ever_after(gap, by_column, tmp_path):
    blank, coded = (LOANS.assign(rate=LOANS["rate"].astype(object).mask(SOME, each)) for each in (None, gap))
    fit(coded, missing={"rate": gap} if by_column else ["refused", gap]).save(tmp_path / "model.json")
    found = elc.load(tmp_path / "model.json").predict_proba(coded)
    np.testing.assert_array_equal(found, fit(blank).predict_proba(blank))


@pytest.mark.parametrize("kind", [np.array, np.float32, sparse.csr_array])
def test_codes_in_arrays(kind):
    data = kind([[1.0, 999_999_999], [999_999_999, 0]])
    found = Table(data, "X", missing={"x1": [999_999_999]}).matrix(["x0", "x1"])
    found = found.toarray() if sparse.issparse(found) else found
    assert np.isnan(found).tolist() == [[False, True], [False, False]]
    assert data[0, 1] > 0


def test_a_misspelt_column_under_missing_is_named():
    with pytest.raises(elc.InputError, match="Did you mean 'rate'"):
        fit(LOANS, missing={"rte": [9]})


@pytest.mark.parametrize("codes", [[999], [-999], [999999.4], [9998, 9999], [2147483647]])
def test_a_repeated_extreme_code_is_named(codes):
    coded = LOANS.copy()
    coded.loc[SOME, "rate"] = np.resize(codes, SOME.sum())
    with pytest.raises(elc.InputError) as caught:
        fit(coded)
    assert f"missing={ ({'rate': codes})!r}" in str(caught.value)
    assert fit(coded, continuous="rate").ok


def test_top_coding_and_a_lone_outlier_are_no_codes():
    assert fit(LOANS.assign(rate=np.where(SOME, 99999, RATE * 1700))).ok
    assert fit(LOANS.assign(rate=np.where(LOANS.index == 0, 99999, RATE))).ok


def test_a_code_too_rare_for_the_sample_is_still_found():
    values = np.random.default_rng(0).normal(size=(200_000, 2))
    values[:3, 1], values[5, 1] = 999_999_999, np.nan
    assert [each.codes for each in measure_columns(Blocks([values]), Blocks([None]), len(values))] == [(), (999999999,)]


def test_spellings_are_merged_as_in_the_shell():
    home = np.resize(["own", "rent", "own", "rent", "Own ", "?", None], 600)
    with pytest.warns(elc.DataWarning, match="read 'Own' as 'own'"):
        assert list(fit(LOANS.assign(home=home)).coef.index) == ["rate", "home=own", "home=rent", "home=(missing)"]
    assert "home=Own " in fit(LOANS.assign(home=home), categorical="home").coef


def test_labels_match_whatever_their_case_spaces_or_final_stop():
    assert match_levels([" >50k.", "<=50K.", "50K"], ["<=50K", ">50K"]) == [1, 0, -1]
    assert match_levels(["2_1", "021"], ["21"]) == [-1, 0]
    twice = LOANS.assign(y=np.where(LOANS["y"], ">50K", "<=50K").astype(object) + np.where(SOME, ".", ""))
    with pytest.warns(elc.DataWarning):
        assert set(fit(twice).predict(LOANS)) == {"<=50K", ">50K"}


def test_any_dataframe_gives_the_same_model(plain):
    polars = pytest.importorskip("polars")
    decimals = pa.array([Decimal(str(rate)) for rate in RATE], pa.decimal128(6, 2))
    arrow = pa.table(LOANS).set_column(0, "rate", decimals)
    twice = pd.concat([LOANS, LOANS["rate"]], axis=1)
    lazy, backed = polars.from_arrow(arrow).lazy(), arrow.to_pandas(types_mapper=pd.ArrowDtype)
    for table in (arrow, lazy, backed, arrow.to_pandas(), LOANS.to_dict("list"), twice):
        result = fit(table)
        assert result.coef.to_dict() == plain.coef.to_dict()
        np.testing.assert_array_equal(result.predict(table), plain.predict(LOANS))


def test_one_row(plain):
    for row in (LOANS.iloc[7], LOANS.iloc[7].to_dict(), [LOANS.iloc[7].to_dict()]):
        assert plain.decision_function(row).tolist() == plain.decision_function(LOANS[7:8]).tolist()
    assert len(plain.predict(LOANS["rate"])) == len(LOANS)


def test_sparse_quantiles_depend_on_neither_order_nor_cuts():
    values = sparse.random_array((100_000, 30), density=0.5, format="csr", rng=0)
    turned = values[::-1]
    whole, cut = (
        [each[:2] for each in measure_columns(Blocks(blocks), Blocks([None] * len(blocks)), 100_000)]
        for blocks in ([values], [turned[:999], turned[999:]])
    )
    assert whole == cut


CELLS = st.sampled_from([0.0, -0.0, 1.0, 2.5, np.nan, np.inf, -np.inf]) | st.floats(-1e6, 1e6)


@given(st.lists(CELLS, min_size=1, max_size=40))
def test_a_columns_median_and_gaps_are_numpys(cells):
    values = np.array(cells)
    finite = values[np.isfinite(values)]
    for weights in (None, np.full(len(values), 0.1)):
        (spread,) = measure_columns(Blocks([values[:, None]]), Blocks([weights]), len(values))
        assert spread.median == (np.median(finite) if len(finite) else 0)
        assert (spread.gaps, spread.infinite) == (np.isnan(values).sum(), np.isinf(values).sum())
        assert spread.sample.values.tolist() == np.unique(finite).tolist()


def many_rows(kind, rows=150_130):
    rng = np.random.default_rng(1)
    if kind == "periodic":  # every tenth row is another kind of row
        return rng.normal(size=(rows, 3)) + 50 * (np.arange(rows) % 10 == 0)[:, None]
    if kind == "few values":
        return rng.poisson(3, size=(rows, 2)).astype(float)
    if kind == "mostly zeros":
        return rng.lognormal(size=(rows, 2)) * (rng.random((rows, 1)) < 0.4)
    values = np.hstack([rng.random((rows, 5)) < 0.5, rng.gamma(2, size=(rows, 2))])
    values[::7, 5] = np.nan
    return values


@pytest.mark.parametrize("kind", ["periodic", "few values", "mostly zeros", "flags and gaps"])
def test_quantiles_depend_on_neither_order_nor_cuts_nor_units(kind):
    def measured(*blocks):
        spreads = measure_columns(Blocks(blocks), Blocks([None] * len(blocks)), len(values))
        return np.array([[each.median, each.scale] for each in spreads])

    values = many_rows(kind)
    found = measured(values)
    shuffled = np.random.default_rng(2).permutation(values)
    np.testing.assert_array_equal(measured(*np.split(shuffled, [11, 70_000])), found)
    units = np.resize([0.3048, -1e6], values.shape[1])
    np.testing.assert_allclose(measured(values * units), found * np.c_[units, abs(units)], rtol=1e-12)
    assert (abs(found[-2:, 0] - np.nanmedian(values[:, -2:], axis=0)) < 0.05 * found[-2:, 1]).all()
