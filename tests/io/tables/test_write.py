import csv
import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from woodlot.io.tables import read_table, write, write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "'=1"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.tsv.gz", "t.parquet"])
def test_round_trip_in_several_batches(tmp_path, monkeypatch, name):
    monkeypatch.setattr(write, "_BATCH_CELLS", 8)
    frame = pl.DataFrame(
        {
            "=text": ["=1+1", 'a,"b"\nc', None],
            "number": [0.1 + 0.2, -1e-300, None],
            "count": [2**53 + 1, None, -1],
            "flag": [True, None, False],
            "day": [date(2024, 1, 2), None, date(1950, 3, 4)],
            "moment": [datetime(2024, 1, 2, 3, 4, 5, 6), None, datetime(2024, 1, 2)],
            "clock": [time(8, 30), None, time(0, 0, 1)],
            "length": [timedelta(hours=36), timedelta(seconds=-1.5), None],
        }
    )
    write_table(frame, tmp_path / name)
    assert_frame_equal(read_table(tmp_path / name), frame, check_exact=True)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_is_no_formula_and_numbers_stay_numbers(capsysbinary, dtype):
    write_table(pl.Series("=name", [*FORMULAS, "-1.5", "a=b"], dtype=dtype).to_frame())
    text = io.StringIO(capsysbinary.readouterr().out.decode(), newline="")
    expected = ["'=name", *(f"'{formula}" for formula in FORMULAS), "-1.5", "a=b"]
    assert [cell for (cell,) in csv.reader(text)] == expected


def test_any_text_comes_back(tmp_path):
    cell = st.text("ab1 ,;|\t\n\"'=-é", min_size=1, max_size=6).map(str.strip).filter(bool)

    @settings(derandomize=True, database=None, deadline=None, max_examples=100)
    @given(st.lists(cell, min_size=1, max_size=5))
    def check(cells):
        frame = pl.DataFrame({"row": range(len(cells)), "text": cells})
        write_table(frame, tmp_path / "t.csv")
        assert_frame_equal(read_table(tmp_path / "t.csv", text=["text"]), frame)

    check()


def test_missing_values_in_a_single_column_keep_their_rows(tmp_path):
    frame = pl.DataFrame({"x": [None, 1, None]})
    write_table(frame, tmp_path / "t.csv")
    assert_frame_equal(read_table(tmp_path / "t.csv"), frame)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("t.csv", "Write Parquet"), ("t.xlsx", "Write Parquet"), ("t.xls", "in that format")],
)
def test_a_refusal_leaves_the_old_file(save, name, cause):
    path = save("old", name)
    with pytest.raises(ValueError, match=cause):
        write_table(pl.DataFrame({"x": [[1]]}), path)
    assert path.read_text() == "old"


def test_a_workbook_has_text_as_text_and_values_as_values(tmp_path):
    texts = [*FORMULAS[:6], "{=1}", "007", "https://example.com", "<r><t>x</t></r>"]
    write_table(pl.DataFrame({"=name": texts}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(c.value, c.data_type, c.hyperlink) for c in cells] == [
        (text, "s", None) for text in ["=name", *texts]
    ]
    frame = pl.DataFrame(
        {
            "number": [1e-300, float("inf"), None],
            "count": [2**53 + 1, None, -1],
            "flag": [True, None, False],
            "day": [date(2024, 1, 2), None, date(1850, 3, 4)],
            "moment": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(2024, 1, 2)],
            "clock": [time(8, 30), None, time(0, 0, 1)],
            "length": [timedelta(days=70), timedelta(hours=-1), None],
        }
    ).with_columns(zoned=pl.col("moment").dt.replace_time_zone("UTC"))
    write_table(frame, tmp_path / "t.xlsx")
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), frame, check_exact=True)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (pl.int_range(2**20, eager=True), "1,048,576 rows"),
        (["\U0001f600" * 20_000], "32,767 characters"),
    ],
    ids=["rows", "text"],
)
def test_what_a_sheet_cannot_hold_is_not_cut_short(tmp_path, cells, cause):
    with pytest.raises(ValueError, match=cause):
        write_table(pl.DataFrame({"x": cells}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_decimal_is_a_number_unless_a_sheet_would_round_it(tmp_path):
    long = "12345678901234.56"
    write_table(pl.DataFrame({"x": [Decimal("1.25"), Decimal(long)]}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["x", 1.25, long]


def test_a_terminal_is_shown_control_characters_and_a_file_gets_them(monkeypatch):
    for is_terminal, expected in ((True, b"a\\x1b[2J\\x9b"), (False, "a\x1b[2J\x9b".encode())):
        screen = type("Screen", (io.BytesIO,), {"isatty": lambda _, answer=is_terminal: answer})()
        monkeypatch.setattr("sys.stdout", io.TextIOWrapper(screen))
        write_table(pl.DataFrame({"x": ["a\x1b[2J\x9b"]}))
        assert screen.getvalue() == b"x\n" + expected + b"\n"
