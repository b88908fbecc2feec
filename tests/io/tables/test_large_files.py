"""A file that stays on disk is read as it is in memory, with the same errors and warnings."""

import gzip
import os
import warnings

import polars as pl
import pytest

from woodlot.data.reading.stored import StoredFrame
from woodlot.io.tables import ReadOptions, TableError, read_for_training

N_ROWS = 160


def rows(cell, last=None, header="a,b", separator=",", ending="\n"):
    """Return a table whose second column holds `cell(row)`, but `last` in one of the last rows."""
    cells = [last if last and row == N_ROWS - 3 else cell(row) for row in range(N_ROWS)]
    lines = [header, *(f"{row % 7}{separator}{text}" for row, text in enumerate(cells))]
    return ending.join(lines) + ending


def outcome(path, options, may_stay_on_disk):
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            read = read_for_training(
                path, ReadOptions(**options), may_stay_on_disk=may_stay_on_disk
            )
        except TableError as error:
            return str(error)
    assert isinstance(read.frame, StoredFrame) == may_stay_on_disk
    frame = pl.concat(read.frame.pieces()) if may_stay_on_disk else read.frame
    messages = [str(warning.message) for warning in warned]
    return frame.schema, frame.rows(), read.lines.to_list(), read.training_file, messages


READ = {
    "a late fraction": (rows(str, "0.5"), {}),
    "a late missing value": (rows(str, "NA"), {}),
    "a late code": (rows(lambda row: 1000 + row, "0123"), {}),
    "only a late value": (rows(lambda _: "", "2024-01-31"), {}),
    "a late decimal comma": (rows(lambda row: f"1,{row:03}", "1,5", "a;b", ";"), {}),
    "a late day": (rows(lambda row: f"0{1 + row % 9}/02/2024", "25/02/2024"), {}),
    "a late time": (rows(lambda _: "2024-01-31", "2024-02-01 08:30"), {}),
    "a late country": (rows(lambda row: ["NA", "US"][row % 2], "France"), {}),
    "a late near category": (rows(lambda row: ["Bath", "York"][row % 2], "york"), {}),
    "a title": ("Sales in 2024\n\n" + rows(str), {}),
    "Windows": ("\ufeff" + rows(lambda row: f"é{row % 3}", ending="\r\n"), {}),
    "accents": (rows(lambda row: f"éé€{row % 3}"), {}),
    "no last line feed": (rows(str, ending="\r").rstrip(), {}),
    "UTF-16": (rows(lambda _: "é", ending="\r\n").encode("utf-16"), {"encoding": "utf-16"}),
    "quotes": (rows(lambda row: f'"one, ""two""\nthree {row % 4} words"'), {"multiline": True}),
    "a late inch": (rows(lambda _: '"x, y"', '27" screen'), {}),
    "spaces": (rows(lambda row: f"{row / 8:8}", header="a  b", separator=" "), {}),
    "row numbers": (",b\n" + "".join(f"{row},{row % 5}\n" for row in range(N_ROWS)), {}),
    "options": (rows(str, "-999") + "Total,5\n", {"na_values": "-999", "totals_row": True}),
    "text": (rows(lambda row: f"1.{row % 3}0"), {"text": "b", "skip_lines": [90]}),
}
REFUSED = {
    "a late word": (rows(str, "unknown"), "line 159: 'unknown'"),
    "a late long row": (rows(str, "1,2"), "line 159 has 3 cells"),
    "a late open quote": (rows(lambda _: "x", '"open'), "line 159: a cell opens a quote"),
    "a late byte": (rows(lambda _: "x", "é").encode("cp1252"), "line 159: the text is not utf-8"),
    "two orders": (rows(lambda _: "25/02/2024", "02/26/2024"), "line 159: '02/26/2024'"),
    "no order": (rows(lambda _: "01/02/2024"), "its day or its month first"),
    "a repeated header": (rows(lambda _: "x") * 2, "line 162 repeats the header"),
    "totals": (rows(str) + f",{sum(range(N_ROWS))}\n", "line 162 looks like a totals row"),
}


@pytest.mark.parametrize(("content", "options"), READ.values(), ids=READ)
def test_a_large_file_is_read_as_a_small_one_is(save, as_if_large, content, options):
    expected = outcome(path := save(content), options, may_stay_on_disk=False)
    assert not isinstance(expected, str)
    with as_if_large():
        assert outcome(path, options, may_stay_on_disk=True) == expected


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_large_file_is_refused_as_a_small_one_is(save, as_if_large, content, message):
    expected = outcome(path := save(content), {}, may_stay_on_disk=False)
    assert message in expected
    with as_if_large():
        assert outcome(path, {}, may_stay_on_disk=True) == expected


@pytest.mark.parametrize("content", [gzip.compress(b"a\n1\n2\n", mtime=0), '{"a": 1}\n{"a": 2}\n'])
def test_other_formats_are_read_whole(save, as_if_large, content):
    with as_if_large():
        frame = read_for_training(save(content), ReadOptions(), may_stay_on_disk=True).frame
    assert frame.to_dict(as_series=False) == {"a": [1, 2]}


def test_a_parquet_file_that_changes_between_passes_is_refused(tmp_path, as_if_large):
    pl.DataFrame({"a": range(N_ROWS)}).write_parquet(path := tmp_path / "table.parquet")
    with as_if_large():
        frame = read_for_training(path, ReadOptions(), may_stay_on_disk=True).frame
    pl.DataFrame({"a": range(N_ROWS)}).reverse().write_parquet(path)
    os.utime(path, (0, 0))
    with pytest.raises(TableError, match="changed while it was being read"):
        list(frame.pieces())
