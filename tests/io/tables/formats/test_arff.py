"""ARFF as Weka's specification describes it."""

from datetime import UTC, date, datetime, time

import pytest

from woodlot.io.tables import TableError, TableWarning, read_table

HEADER = "@relation r\n@attribute a numeric\n@attribute c {x, 'y z', Road Accident} % kind\n@data\n"


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("1,x % checked, twice", (1, "x")),
        ("1\tx", (1, "x")),
        ("1 'y z'", (1, "y z")),
        (' 1.5 ,  "y z"', (1.5, "y z")),
        ("?,Road Accident", (None, "Road Accident")),
        ("1,x,{1}", (1, "x")),
        ("{}", (0, "x")),
        ("{1 'y z'} % sparse", (0, "y z")),
        ("{0 ?, 1 ?}", (None, None)),
    ],
)
def test_a_row(save, line, row):
    assert read_table(save(HEADER + line)).rows() == [row]


def test_declared_values_that_only_spaces_divide(save):
    path = save("@relation r\n@attribute c {p q}\n@data\n{}\nq\n")
    assert read_table(path)["c"].to_list() == ["p", "q"]


def test_quotes_and_escapes(save):
    path = save("@relation r\n@attribute 'it\\'s' string\n@data\n'5% \\n{a}'\n'?'\n?\nO'Neil\n")
    assert read_table(path).to_dict(as_series=False) == {"it's": ["5% \n{a}", "?", None, "O'Neil"]}


def test_weights_are_a_column(save):
    with pytest.warns(TableWarning, match="Pass it to fit as sample_weight"):
        frame = read_table(save(HEADER + "1,x,{5}\n2,x\n{0 3}, {0.5}\n"))
    assert frame.to_dict(as_series=False)["arff_weight"] == [5, 1, 0.5]


@pytest.mark.parametrize(
    ("layout", "cell", "value"),
    [
        ("", "2001-04-03T12:13:14", datetime(2001, 4, 3, 12, 13, 14)),
        ("yyMMdd", "010403", date(2001, 4, 3)),
        ("yyyyddMM", "20010403", date(2001, 3, 4)),
        ("'EEE, dd/MM/yy'", "Sun, 04/03/12", date(2012, 3, 4)),
        ("'MMMM yyyy'", "March 2012", date(2012, 3, 1)),
        ("'h:mm a'", "8:30 PM", time(20, 30)),
        ("\"yyyy-MM-dd'T'HHXXX\"", "2001-04-03T12+02:00", datetime(2001, 4, 3, 10, tzinfo=UTC)),
    ],
)
def test_dates_follow_the_declared_format(save, layout, cell, value):
    path = save(f"@relation r\n@attribute d date {layout}\n@data\n'{cell}'\n?\n")
    assert read_table(path)["d"].to_list() == [value, None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "1,'5%'", "line 5: '5%' in column 'c' is not a declared value"),
        (HEADER + "1,x\n\nmany,x", "line 7: 'many' in column 'a' is not a number"),
        (HEADER + "1,,", "line 5: it has 1 values, but there are 2"),
        (HEADER + "{2 x}", "line 5: .* an index and a value"),
        (HEADER + "{0 1, 1}", "line 5: .* an index and a value"),
        (HEADER + "{0 1", "line 5: .* an index and a value"),
        (HEADER.replace("numeric", "relational") + "1,x", "line 2: .* is 'relational'"),
        (HEADER.replace("numeric", "date yyyy-ww") + "1,x", "line 2: the field ww"),
        (HEADER, "no rows"),
        (HEADER.replace("@data", ""), "without a @data line"),
    ],
    ids=range(10),
)
def test_a_file_that_needs_mending(save, content, cause):
    with pytest.raises(TableError, match=cause):
        read_table(save(content))


@pytest.mark.parametrize("kind", ["string", "{10%,20%}"])
def test_a_percent_sign_may_end_a_value(save, kind):
    header = f"@relation r\n@attribute a {kind}\n@attribute b {kind}\n@data\n"
    assert read_table(save(f"{header}10%,20%\n")).row(0) == ("10%", "20%")
