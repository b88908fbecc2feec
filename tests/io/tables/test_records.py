"""Parsing numbers while a file is split, block by block, gives what parsing their text gives."""

import csv
import io
import subprocess
import sys
import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import woodlot
from woodlot.io.tables import TableError, read_table, records

HEADER = "n,x,town,at,code"
ROWS = [f"{i % 7 or 'NA'},{i / 4},t{i % 3},0{i % 9}:30,0{i}" for i in range(120)]
MIDDLES = [
    ',NaN,"a, ""05""",,',
    '"5","2.5",NA,NA,NA',
    *(f"{n},2.5,t1,08:30,01" for n in ("5.5", "n/a", "05", '"05"', "1" * 30, 2**64 - 1, " 5")),
    *(f"5,{x},t1,08:30,01" for x in ("tbd", "1.234", '"1,5"', "inf", '""', "5%")),
    "5,2.5,t1,08:30",
    "5,2.5,t1,08:30,01,x",
    '5,2.5,"a\nb",08:30,01',
    '5,2.5, "a" ,08:30,01',
    ",,,,",
    "",
    HEADER,
]


def outcome(path, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            frame = read_table(path, **options)
        except TableError as error:
            return str(error)
    return frame.schema, frame.rows(), [str(warning.message) for warning in caught]


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(records, "SAMPLE_ROWS", 10)
    monkeypatch.setattr(records, "BLOCK_BYTES", 500)
    monkeypatch.setattr(records, "SCAN_BYTES", 61)


@pytest.mark.parametrize("middle", MIDDLES)
def test_a_row_far_below_those_that_propose_the_types(save, monkeypatch, middle):
    path = save("\n".join(["Title", "", HEADER, *ROWS[:60], middle, *ROWS[60:], "", ""]))
    in_blocks = outcome(path)
    monkeypatch.setattr(records, "_number_types", lambda *_: {})
    assert in_blocks == outcome(path)


def test_plain_numbers_are_never_held_as_text():
    found = records.find_records("\n".join([*ROWS, ""]).encode(), "", ",")
    dtypes = [cells.dtype for cells in found.columns(5, parse_numbers=True)]
    assert dtypes == [pl.Int64, pl.Float64, pl.String, pl.String, pl.String]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.text('a ,"\né', max_size=9), min_size=2, max_size=4), min_size=1))
def test_records_agree_with_pythons_csv_module(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    found = records.find_records(text.getvalue().encode(), "", ",")
    assert found.widths.tolist() == [len(row) for row in rows]
    cells = found.split(4).fill_null("").rows()
    assert [list(row[:width]) for row, width in zip(cells, found.widths, strict=True)] == rows


def test_lines_keep_their_numbers_past_those_left_out(save):
    rows = [HEADER, *ROWS[:40], "", *ROWS[40:80], "tbd,1,t1,08:30,01", *ROWS[80:], ""]
    assert "line 83: 'tbd'" in outcome(save(",\n".join(rows)), skip_lines=[50])


def test_numbers_that_are_wanted_as_text_keep_their_spelling(save):
    model = woodlot.DecisionTreeRegressor().fit(pl.DataFrame({"n": [1], "x": ["0.50"]}), [0])
    path = save("\n".join([HEADER, *ROWS, "1,0.50,t1,08:30,01"]))
    assert read_table(path, model=model)["x"][-1] == read_table(path, text="X")["x"][-1] == "0.50"


def test_text_that_begins_as_a_compressed_file_does(save):
    assert read_table(save("x^2,y\nx^3,1\n")).to_dicts() == [{"x^2": "x^3", "y": 1}]


LIMITED = """
import resource, sys
from woodlot.io.tables import read_table

read_table("-")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000, -1))
for path in sys.argv[1:]:
    try:
        read_table(path)
    except MemoryError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the address space as Linux does.")
def test_too_little_memory_is_an_error_not_an_abort(save):
    header = ";".join(f"c{j}" for j in range(100))
    paths = [
        save(header + f"\n{first}{';a' * 99}" * 200_000, f"{first}.csv") for first in ("0,5", "5")
    ]
    command = [sys.executable, "-c", LIMITED, *paths]
    ran = subprocess.run(command, input="a\n1\n", capture_output=True, text=True, check=True)
    assert ran.stdout.count("GB more") == 2
