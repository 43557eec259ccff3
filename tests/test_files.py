import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import elconstraint as elc
from elconstraint.data.files import TableFile
from elconstraint.data.levels import encode_levels, merge_spellings, name_levels
from elconstraint.data.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::elconstraint.DataWarning")

CLEAN = "age,rate,sex,paid\n31,1.5,Male,yes\n45,0.25,Female,no\n,1200.5,Male,no\n28,3,,yes\n"
EXPECTED = {
    "age": [31, 45, None, 28],
    "rate": [1.5, 0.25, 1200.5, 3],
    "sex": ["Male", "Female", "Male", None],
    "paid": ["yes", "no", "no", "yes"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def values(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def as_groups(table, name):
    factor = Table(table, "X").factor(name)
    levels = list(name_levels(merge_spellings(name, factor.tally())))
    return [None if levels[code] == "(missing)" else levels[code] for code in encode_levels(factor, levels)]


@pytest.fixture
def read(tmp_path):
    def read(content, names=("paid",), text=(), file="data [1].csv", **options):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        table = TableFile(str(tmp_path / file), **options).read(names, others=True, text=text)
        return table.assign(sex=as_groups(table, "sex")) if "sex" in table else table

    return read


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Female", '"Female"'),
    "blank rows": "\n" + CLEAN.replace("no\n", "no\n\n  \n,,,\n"),
    "title": "Loans, 2024\n\n" + EUROPEAN,
    "padded title": "Loans,,,\nOutcome:,paid,,\n" + CLEAN,
    "words for missing": CLEAN.replace("\n,", "\n?,").replace(",,", ",NA,"),
    "male with a space": CLEAN.replace("Male,no", "male ,no"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "header in capitals": CLEAN.replace("paid", "PAID "),
    "signs and exponents": CLEAN.replace("31", "+31").replace("0.25", "2.5E-1"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_table(read, way):
    assert values(read(SAVED_AS[way])) == EXPECTED


def test_gzip_standard_input_and_another_encoding(read, monkeypatch):
    assert values(read(gzip.compress(CLEAN.encode()), file="data.csv.GZ")) == EXPECTED
    assert values(read(CLEAN.encode("utf-16"), encoding="utf-16")) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode())))
    assert values(TableFile("-").read(["paid"], others=True)) == EXPECTED


def test_parquet_keeps_its_types_and_merges_spellings(read):
    table = pd.DataFrame(EXPECTED | {"sex": ["Male", "Female", "male ", "?"], "zip": ["01", "02", "03", "04"]})
    assert values(read(table.to_parquet(), file="data.parquet")) == EXPECTED | {"zip": list(table["zip"])}


def test_parquet_finds_a_column_that_pandas_saved_as_its_index(read):
    saved = pd.DataFrame(EXPECTED).set_index(["paid", "sex"]).to_parquet()
    assert values(read(saved, file="data.parquet")) == EXPECTED


def test_a_workbook_with_a_title_and_text_that_looks_like_a_formula(read):
    openpyxl = pytest.importorskip("openpyxl")
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    sheet = book.create_sheet("loans")
    for row in [["Loans"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        sheet.append(row)
    sheet["C7"], sheet["C7"].data_type = "=1+1", "s"
    book.save(file)
    table = read(file.getvalue(), file="data.xlsx", sheet="loans")
    assert values(table) == EXPECTED | {"sex": ["Male", "Female", "Male", "=1+1"]}
    assert list(table.index) == [4, 5, 6, 7]
    with pytest.raises(elc.InputError, match="Did you mean 'loans'"):
        read(file.getvalue(), file="data.xlsx", sheet="loan")


def test_the_index_counts_every_line(read):
    table = read('Title\n\nnote,paid\n"two\nlines",yes\n\nplain,no\n')
    assert (table.index.name, list(table.index), table["note"].iloc[0]) == ("line", [4, 7], "two\nlines")


def test_what_is_skipped_or_merged_is_told(read):
    with pytest.warns(elc.DataWarning, match="Skipped line 1"):
        read(SAVED_AS["title"])
    with pytest.warns(elc.DataWarning, match="'sex': read 'male' as 'Male'"):
        read(SAVED_AS["male with a space"])


def test_a_blank_line_is_skipped_aloud_but_in_a_single_column_is_a_missing_value(read):
    with pytest.warns(elc.DataWarning, match="Skipped line 3, where every cell is blank"):
        assert len(read("age,paid\n30,no\n,\n40,yes\n\n")) == 2
    assert values(read("age\n30\n\n40\n\n", ["age"])) == {"age": [30, None, 40]}
    assert values(read('age\n""\n30\n', ["age"])) == {"age": [None, 30]}


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%H:%M"]
)
def test_dates_are_no_categories_unless_they_are_few(read, form):
    days = pd.date_range("2020-01-01", periods=30, freq="1001h").strftime(form)
    table = read(pd.DataFrame({"opened": days, "paid": "yes"}).to_csv(index=False))
    with pytest.raises(elc.InputError, match="'opened' holds dates"):
        elc.Problem(table, np.arange(30) % 2)
    assert elc.Problem(table.head(12), np.arange(12) % 2).solve().ok


@pytest.mark.parametrize("form", ["{0}-{0}9", "{0}.1.2", "Market {0}", "11-10{0}"])
def test_bands_and_codes_are_no_dates(form):
    table = pd.DataFrame({"code": [form.format(k) for k in range(10, 40)] * 3})
    assert len(elc.Problem(table, np.arange(90) % 7 > 2, min_rows=1).solve().coef) == 30


def test_a_file_without_a_header_is_recognised_and_can_be_named(read):
    rows = "|1x3 a comment\n" + CLEAN.split("\n", 1)[1]
    with pytest.raises(elc.InputError, match=r"no header: line 2 .* 4 columns with --columns"):
        read(rows)
    assert values(read(rows, columns=list(EXPECTED))) == EXPECTED
    with pytest.raises(elc.InputError, match="3 names, and the file has 4"):
        read(rows, columns=["a", "b", "paid"])


def test_codes_stay_as_written_and_bands_are_categories(read):
    table = read("zip,children,paid\n" + "01,1,yes\n002,4+,no\n" * 3, text=["zip"])
    assert values(table.head(2)) == {"zip": ["01", "002"], "children": ["1", "4+"], "paid": ["yes", "no"]}


def test_a_mark_that_could_be_either_is_settled_by_other_columns_or_by_the_user(read):
    assert read("sum;rate;paid\n1.234;0,5;yes\n")["sum"].item() == 1234
    assert read("sum,paid\n1.234,yes\n")["sum"].item() == 1.234
    assert read("sum;paid\n1,234;yes\n", decimal=",")["sum"].item() == 1.234
    assert read("sum;paid\n1,234;yes\n", decimal=".")["sum"].item() == 1234


MANY = "".join(f"{k}.5,yes\n" for k in range(2000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sum;paid\n12;no\n1.234;yes\n", r"'sum' has '1.234' in line 3.*--decimal"),
        ('sum,paid\n"1,234",yes\n', r"'sum' has '1,234' in line 2.*--decimal"),
        ("sum;paid\n1,5;no\n2,5;no\n3.5;yes\n", r"'sum' has '3.5' in line 4.*--decimal"),
        (f"sum,paid\n{MANY}unknown,no\n", "'sum' has 'unknown' in line 2002"),
        ("sum,paid\n" + "1,no\n2,yes\n" * 9 + "two,no\n", "'sum' has 'two' in line 20"),
        ("sum,paid\n" + "".join(f"{k},no\n({k}),no\n" for k in range(1, 9)), r"'sum' has '\(1\)' in line 3"),
        (CLEAN + "1,2\n", "Line 6 has 2 fields"),
        (CLEAN.replace("31,", "31,9,"), "Line 2 has 5 fields"),
        (CLEAN.replace("age,", ""), "Line 1 has 3 fields"),
        (CLEAN.replace(",no", ',"no'), "quote in line 3"),
        (CLEAN.replace(",yes", ',"yes', 1), "quote in line 2"),
        (CLEAN.replace("rate", "age"), "More than one column is named 'age'"),
        (CLEAN.replace("paid", "payd"), "Did you mean 'payd'"),
        (CLEAN.split("\n")[0], "no rows"),
        (" \n", "empty"),
        (CLEAN.replace("Male", "Mâle").encode("cp1252"), "--encoding cp1252"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_cause_is_named(read, content, message):
    with pytest.raises(elc.InputError, match=message):
        read(content)


@pytest.mark.parametrize("file", ["data.csv.gz", "data.xlsx", "data.parquet"])
def test_a_cut_off_file_is_named(read, file):
    with pytest.raises(elc.InputError, match=file):
        read(gzip.compress(CLEAN.encode())[:-12], file=file)


WORDS = st.text("abé ,;|'\"\n=", max_size=6).map(lambda middle: f"x{middle}x").filter(lambda w: ' "' not in w)


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), WORDS), min_size=3, max_size=8),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, dialect, ending):
    table = pd.DataFrame([(0.5, "word"), *rows], columns=["amount", "note"]).assign(paid="yes")
    path = tmp_path_factory.getbasetemp() / "written.csv"
    table.to_csv(path, index=False, sep=dialect[0], decimal=dialect[1], lineterminator=ending)
    found = TableFile(str(path)).read(["paid"], others=True)
    np.testing.assert_array_equal(found["amount"], table["amount"])
    assert list(found["note"]) == list(table["note"])


@given(st.text('ab1.,;" \n\t', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "anything.csv"
    path.write_text("a,b\n" + text)
    try:
        table = TableFile(str(path)).read(["a"], others=True)
    except elc.InputError:
        return
    assert table.index.is_unique
    assert table.index.max() <= text.count("\n") + 2
