from datetime import UTC, date, datetime, time, timedelta

import pytest

from woodlot.io.tables import TableError, TableWarning, read_table

MEASUREMENTS = [f"{n}.25" for n in range(40)]


@pytest.fixture
def read(save):
    def read(cells, **options):
        path = save("x\ty\n" + "".join(f"{cell}\tq\n" for cell in cells))
        return read_table(path, **options)["x"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["+1", "−2", "(3)", "4-"], [1, -2, -3, -4]),
        (["1e-9", "inf", "-Infinity", ".5"], [1e-9, float("inf"), float("-inf"), 0.5]),
        (["7%", "12.5 %"], [0.07, 0.125]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3.0, -4.0]),
        (["12,34,567", "1"], [1234567, 1]),
        (["１２", "3"], [12, 3]),
        (["٤٢", "१०", "–3"], [42, 10, -3]),
        (["\u200e1.5", "2\u200b "], [1.5, 2.0]),
        (["2024-01", "2024/2", "03/2024", "Apr 2024"], [date(2024, m, 1) for m in (1, 2, 3, 4)]),
        (["September 2024", "2024-Oct", "2024年11月"], [date(2024, m, 1) for m in (9, 10, 11)]),
        (["2024Q1", "Q2 2024", "2024-Q3", "q4/2024"], [date(2024, m, 1) for m in (1, 4, 7, 10)]),
        (["Jan 5, 2024 at 10:30 PM"], [datetime(2024, 1, 5, 22, 30)]),
        (["1", "?", "-", "None", "."], [1, None, None, None, None]),
        (["9007199254740993", "NaN"], [2**53 + 1, None]),
        (["18446744073709551615", "1"], [2**64 - 1, 1]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["3rd Sept 2024", "May 1, 2024"], [date(2024, 9, 3), date(2024, 5, 1)]),
        (["2024-01-15T08:30:00.25"], [datetime(2024, 1, 15, 8, 30, 0, 250_000)]),
        (["1/15/2024 8:30 PM", "1/2/2024"], [datetime(2024, 1, 15, 20, 30), datetime(2024, 1, 2)]),
        (
            ["2024-01-15T08:30:00Z", "2024-01-15 08:30-05:30"],
            [datetime(2024, 1, 15, 8, 30, tzinfo=UTC), datetime(2024, 1, 15, 14, tzinfo=UTC)],
        ),
        (["8:30", "12:05 am", "23:59:59"], [time(8, 30), time(0, 5), time(23, 59, 59)]),
        (["36:00:00", "-1 days +23:00:00"], [timedelta(hours=36), timedelta(hours=-1)]),
        (["2h 50m", "45m", "1h30m5s"], [timedelta(seconds=n) for n in (10200, 2700, 5405)]),
        (
            ["1 day 2 hours", "PT1.5H", "3 min 4 s"],
            [timedelta(seconds=n) for n in (93600, 5400, 184)],
        ),
        (["LOW", "HIGH", "NA"], ["LOW", "HIGH", None]),
    ],
    ids=str,
)
def test_values(read, cells, values):
    assert [(type(v), v) for v in read(cells)] == [(type(v), v) for v in values]


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "90210"],
        ["1" * 30, "2" * 30],
        ["None", "Some", "-"],
        ["NA", "FR", "DE"],
        ["NA", "EMEA", "APAC"],
        ["1.2.10", "1.3.11"],
        ["1-5", "6-10", "11-20"],
        ["2018-19", "2019-20"],
        ["1234-05", "4321-11"],
        ["May", "June", "Q1"],
        ["10²", "10³"],
        ["1st", "2nd", "3rd"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCD"],
        [f"SKU-{n}" for n in range(30)],
        [f"{n} High Street" for n in range(30)],
    ],
    ids=lambda cells: cells[0],
)
def test_text_stays_as_written(read, cells):
    assert read(cells) == cells


@pytest.mark.parametrize("row", [0, 1500, 2999])
@pytest.mark.parametrize(("cell", "kind"), [("{}.5", "number"), ("{}-01-15", "date")])
def test_one_stray_cell_anywhere(read, row, cell, kind):
    cells = [cell.format(1000 + n) for n in range(3000)]
    cells[row] = "see note"
    with pytest.raises(
        TableError, match=f"line {row + 2}: 'see note' in column 'x' is not a {kind}"
    ):
        read(cells)


@pytest.mark.parametrize("n_words", [10, 400])
def test_a_word_for_a_missing_value_however_common(read, n_words):
    cells = MEASUREMENTS + ["unknown"] * n_words
    with pytest.raises(TableError, match=r"line 42: 'unknown' .* na_values=\['unknown'\]"):
        read(cells)
    assert read(cells, na_values=["unknown"]) == [*map(float, MEASUREMENTS), *[None] * n_words]


@pytest.mark.parametrize(
    "spellings",
    [
        "{} kg",
        "{}°C",
        "{} kg|{} g|{} lb",
        "R$ {}",
        "USD {}",
        "${}|€{}",
        "{} sq ft",
        "kr {}",
        "{} m",
    ],
)
def test_numbers_with_units(read, spellings):
    cells = [way.format(cell) for cell in MEASUREMENTS for way in spellings.split("|")]
    with pytest.raises(TableError, match=r"line 2: .* is a number with a unit"):
        read(cells)


@pytest.mark.parametrize("spelling", ["{}ft {}in", "{} years, {} months", "{}'{}\""])
def test_numbers_with_two_units(read, spelling):
    with pytest.raises(TableError, match="is a number with a unit"):
        read([spelling.format(n // 12 + 4, n % 12) for n in range(30)])


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([*MEASUREMENTS, *(f"V{n}" for n in range(9))], "'V0' .* is read as text"),
        ([*MEASUREMENTS, "V57", "E909"], "'V57' .* is read as text"),
        (["2024-01-15 08:30:00 EST"], "looks like a date"),
        (["15 janvier 2024"], "looks like a date"),
        *(([cell], "looks like a date") for cell in ("Jan-24", "5-Jan", "2024-W05", "1:23.456")),
        (["round", "round."], "or a full stop"),
        (["Male", "male"], "differ only in letter case"),
    ],
    ids=lambda value: value[0],
)
def test_doubtful_text_warns_unless_declared(read, cells, warning):
    with pytest.warns(TableWarning, match=warning):
        assert read(cells) == cells
    assert read(cells, text=["x"]) == cells


@pytest.mark.parametrize("layout", ["%d %B %Y", "%a %b %d, %Y", "%A, %d-%b-%y"])
def test_every_month_and_weekday(read, layout):
    days = [date(2024, month, day) for month in range(1, 13) for day in range(1, 8)]
    assert read(day.strftime(layout) for day in days) == days


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([*map(str, range(1, 50)), "05"], "line 51: '05' .* would lose digits"),
        ([*MEASUREMENTS, *(f"<0.{n}" for n in range(1, 9))], "'<0.1' .* is not a number"),
        ([f"{day} janvier 2024" for day in range(1, 29)], "looks like a date"),
        ([f"2024-W{week:02}" for week in range(1, 29)], "looks like a date"),
    ],
    ids=lambda value: value[-1],
)
def test_many_numbers_or_dates_do_not_become_text_unless_declared(read, cells, cause):
    with pytest.raises(TableError, match=cause):
        read(cells)
    assert read(cells, text=["x"]) == cells


def test_codes_of_one_width_may_seldom_begin_with_a_zero(read):
    cells = [*map(str, range(10_000, 10_040)), "01234"]
    assert read(cells) == cells


def test_a_year_after_the_time(read):
    assert read(["Mon Jan  8 08:30:00 2024"]) == [datetime(2024, 1, 8, 8, 30)]
    assert read(["Mon Jan 08 08:30:00 +0100 2024"]) == [datetime(2024, 1, 8, 7, 30, tzinfo=UTC)]


@pytest.mark.filterwarnings("ignore:.*read as text")
def test_a_range_of_days_is_no_date(read):
    assert read(["March 10-14", "May 3-15"]) == ["March 10-14", "May 3-15"]


def test_a_doubtful_century(read):
    cells = ["1/2/85", "13/2/55", "1/2/25", "1/2/2055"]
    with pytest.raises(TableError, match=r"line 3: '13/2/55' .* 1955 or 2055. Use earliest_year="):
        read(cells)
    for earliest, years in {1920: [1985, 1955, 1925], 2000: [2085, 2055, 2025]}.items():
        assert [day.year for day in read(cells, earliest_year=earliest)] == [*years, 2055]
    assert read(["13/2/2055"]) == [date(2055, 2, 13)]


def test_custom_missing_values_among_plain_numbers(read):
    assert read(["1", "-999"], na_values=["-999"]) == [1, None]


def test_row_numbers_without_a_name_are_left_out_unless_asked_for(save):
    path = save(",a\n7,5\n1,6\n")
    assert read_table(path).columns == read_table(path, drop=["column_1"]).columns == ["a"]
    assert read_table(path, text=["column_1"]).row(0) == ("7", 5)
    assert read_table(path, target="column_1").row(0) == (7, 5)


@pytest.mark.parametrize("rows", ["1999,5\n2000,6\n", "3,5\n3,6\n", "Bath,5\nYork,6\n"])
def test_any_other_column_without_a_name_is_kept(save, rows):
    with pytest.warns(TableWarning, match=r"drop=\['column_1'\]"):
        assert read_table(save(f",a\n{rows}")).columns == ["column_1", "a"]


def test_an_ordinary_last_row_is_neither_totals_nor_a_note(save):
    assert read_table(save("a,b\n1,-1\n-1,1\n1,-1\n1,-1\n-1,1\n1,-1\n")).height == 6
    rows = "".join(f"{a}{b},{b}{a}x,EU\n" for a in "ABCDEF" for b in "GHIJKL")
    assert read_table(save(f"code,name,bloc\n{rows}ZZ,Zed,none yet\n")).height == 37


def test_three_decimals_between_tabs(save):
    assert read_table(save("a\tb\n1.250\t1\n12.125\t2\n"))["a"].to_list() == [1.25, 12.125]
    for other in ("950", "2.500"):
        with pytest.raises(TableError, match=r"1\.25 or 1250"):
            read_table(save(f"a\tb\n1.250\t1\n{other}\t2\n"))


def test_an_empty_line_is_a_missing_value_in_a_table_of_one_column(save):
    assert read_table(save("a\n1\n\n2\n\n"))["a"].to_list() == [1, None, 2]


def test_the_target_comes_back_as_it_was_asked_for(save):
    assert read_table(save("a,Sale Price\nx,1\n"), target="saleprice").columns == ["a", "saleprice"]


def test_a_bare_fraction_among_percentages(read):
    assert read(["7%", "0", "0.5"]) == [0.07, 0, 0.5]


def test_names_that_hold_a_date_are_text(read):
    cells = [f"scan_2024-01-{day:02}.png" for day in range(1, 29)]
    assert read(cells) == cells
