"""An ambiguous file gets a message with the cause, and an option that does settle it."""

import bz2
import gzip
import lzma
from datetime import date

import polars as pl
import pytest

from woodlot.io.tables import TableError, read_table
from woodlot.io.tables.formats import limits

ROWS = "x,1\ny,2\nz,4\n"
CLEAN = {"a": ["x", "y", "z"], "b": [1, 2, 4]}
LONG = "".join(f"x,{n}\n" for n in range(1, 13))
CATEGORIES = "x,p\ny,q\n" * 10
CLEAN_CATEGORIES = {"a": ["x", "y"] * 10, "b": ["p", "q"] * 10}

# The file, part of the message, one option that it offers, and the table under that option.
CASES = {
    "day first": (
        "a,b\n01/02/2024,1\n",
        "line 2: '01/02/2024' in column 'a' could have its day or its month first",
        {"day_first": True},
        {"a": [date(2024, 2, 1)], "b": [1]},
    ),
    "month first": (
        "a,b\n01/02/2024,1\n",
        "day or its month",
        {"day_first": False},
        {"a": [date(2024, 1, 2)], "b": [1]},
    ),
    "year first": (
        "a,b\n24-01-15,1\n",
        "could have its year first or last",
        {"day_first": True},
        {"a": [date(2015, 1, 24)], "b": [1]},
    ),
    "decimal comma": (
        "a;b\n1,234;1\n",
        "line 2: '1,234' in column 'a' could be 1234 or 1.234",
        {"decimal": ","},
        {"a": [1.234], "b": [1]},
    ),
    "decimal point": (
        "a;b\n1.234;1\n",
        "1.234 or 1234",
        {"decimal": "."},
        {"a": [1.234], "b": [1]},
    ),
    "thousands in one column": ("a\n2.500\n", "2.5 or 2500", {"decimal": ","}, {"a": [2500]}),
    "thousands between tabs": (
        "a\tb\n2.500\t1\n",
        "2500",
        {"decimal": "."},
        {"a": [2.5], "b": [1]},
    ),
    "a lost percent sign": ("a\n7%\n5\n", "'5' in column", {"percent": True}, {"a": [0.07, 0.05]}),
    "a number among percentages": ("a\n7%\n5\n", "no % sign", {"percent": False}, {"a": [0.07, 5]}),
    "not UTF-8": (
        "a,b\nx,1\né,2\n".encode("cp1252"),
        "line 3: the text is not utf-8",
        {"encoding": "cp1252"},
        {"a": ["x", "é"], "b": [1, 2]},
    ),
    "UTF-16": (f"a,b\n{ROWS}".encode("utf-16"), "not utf-8", {"encoding": "utf-16"}, CLEAN),
    "two separators": (
        "a,b;c\nx,y;z\n",
        "separated by ',' or by ';'",
        {"separator": ";"},
        {"a,b": ["x,y"], "c": ["z"]},
    ),
    "short row": (
        "a,b\nx,1\ny\nz,4\n",
        "line 3 has 1 cell, but the header has 2",
        {"fill_short_rows": True},
        {"a": ["x", "y", "z"], "b": [1, None, 4]},
    ),
    "long rows": (
        f"a,b\n{ROWS}p,q,1\nr,s,2\n",
        "line 5 has 3 cells",
        {"skip_lines": [5, 6]},
        CLEAN,
    ),
    "long row below a line break in a cell": (
        'a,b\n"x\ny",1\nz,2\np,q,1\n',
        "line 5 has 3 cells",
        {"skip_lines": [5]},
        {"a": ["x\ny", "z"], "b": [1, 2]},
    ),
    "units": (f"a,b\n,kg\n{ROWS}", "line 2: 'kg' in column 'b'", {"skip_lines": [2]}, CLEAN),
    "units that are none": (f"a,b\n,-\n{ROWS}", "line 2 holds only", {"skip_lines": [2]}, CLEAN),
    "rule": (f"a,b\n---,---\n{ROWS}", "only dashes", {"skip_lines": [2]}, CLEAN),
    "first row of missing values": (
        "a,b\n-,-\n1,2\n",
        "only dashes",
        {"na_values": ["-"]},
        {"a": [None, 1], "b": [None, 2]},
    ),
    "second header": (f"a,b\nName,Size\n{ROWS}", "second header", {"skip_lines": [2]}, CLEAN),
    "second header above text": (
        f"a,b\nName,Kind\n{CATEGORIES}",
        "line 2 looks like a second header",
        {"skip_lines": [2]},
        CLEAN_CATEGORIES,
    ),
    "wide title above text": (
        f"Poll,May\na,b\n{CATEGORIES}",
        "line 2",
        {"header_line": 2},
        CLEAN_CATEGORIES,
    ),
    "rare categories on top": (
        f"a,b\nz,r\n{CATEGORIES}",
        "no other row has 'z' in column 'a'",
        {"header_line": 1},
        {"a": ["z", *CLEAN_CATEGORIES["a"]], "b": ["r", *CLEAN_CATEGORIES["b"]]},
    ),
    "note right under text": (
        f"a,b\n{CATEGORIES}Source: a poll,\n",
        "line 22 looks like a note",
        {"skip_lines": [22]},
        CLEAN_CATEGORIES,
    ),
    "third header": (f"a,b\nName,Size\n,kg\n{ROWS}", "line 2", {"skip_lines": [2, 3]}, CLEAN),
    "title as wide as the table": (f"Sales,May\na,b\n{ROWS}", "line 2", {"header_line": 2}, CLEAN),
    "groups above the header": (f"G,G\na,b\n{ROWS}", "the name 'G'", {"header_line": 2}, CLEAN),
    "joined files": (
        "a,b\nx,1\na,b\ny,2\nz,4\n",
        "line 3 repeats the header",
        {"skip_lines": [3]},
        CLEAN,
    ),
    "no header": (
        ROWS,
        "line 1 looks like data",
        {"header_line": 0},
        {"column_1": CLEAN["a"], "column_2": CLEAN["b"]},
    ),
    "no header above text": (
        "x,p\nx,q\ny,p\n",
        "line 1 looks like data",
        {"header_line": 0},
        {"column_1": ["x", "x", "y"], "column_2": ["p", "q", "p"]},
    ),
    "years for names": (
        "a,2024\nx,1\n",
        "looks like data",
        {"header_line": 1},
        {"a": ["x"], "2024": [1]},
    ),
    "totals": (f"a,b\n{ROWS}Total,7\n", "line 5 looks like a totals", {"totals_row": True}, CLEAN),
    "totals with a remark": (f"a,b\n{ROWS}Total (3),7\n", "totals", {"totals_row": True}, CLEAN),
    "totals without a label": (f"a,b\n{ROWS},7\n", "the sum of 'b'", {"totals_row": True}, CLEAN),
    "totals under any label": (
        f"a,b\n{LONG}All,78\n",
        "the sum of 'b'",
        {"totals_row": True},
        {"a": ["x"] * 12, "b": list(range(1, 13))},
    ),
    "totals on top": (f"a,b\nTotal,7\n{ROWS}", "line 2 looks like", {"skip_lines": [2]}, CLEAN),
    "subtotals": ("a,b\nx,1\ny,2\nSubtotal,3\nz,4\n", "'Subtotal'", {"skip_lines": [4]}, CLEAN),
    "a firm called Total": (
        f"a,b\n{ROWS}Total,9\n",
        "totals row",
        {"totals_row": False},
        {"a": ["x", "y", "z", "Total"], "b": [1, 2, 4, 9]},
    ),
    "notes": (f"a,b\n{ROWS},\nDraft,\nBy Sales,\n", "like a note", {"skip_lines": [6, 7]}, CLEAN),
    "note among numbers": (f"a,b\n{ROWS},Draft\n", "'Draft'", {"skip_lines": [5]}, CLEAN),
    "stray cell as a missing value": (
        "a,b\nx,1\ny,tbd\nz,4\n",
        "line 3: 'tbd' in column 'b' is not a number",
        {"na_values": ["tbd"]},
        {"a": CLEAN["a"], "b": [1, None, 4]},
    ),
    "stray cell as text": (
        "a,b\nx,1\ny,2b\nz,4\n",
        "'2b'",
        {"text": ["b"]},
        {"a": CLEAN["a"], "b": ["1", "2b", "4"]},
    ),
    "repeated name": (
        "a,c,b,c\nx,0,1,0\n",
        "the name 'c'",
        {"drop": ["c"]},
        {"a": ["x"], "b": [1]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_offered_option_settles_it(save, case):
    content, cause, option, expected = CASES[case]
    path = save(content)
    with pytest.raises(TableError) as caught:
        read_table(path)
    assert cause in str(caught.value)
    assert all(f"{name}={value!r}" in str(caught.value) for name, value in option.items())
    assert read_table(path, **option).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (",,\n \n", "is empty"),
        ("a,b\n", "a header but no rows"),
        ('a,b\nx,1\n"y,2\nz,3\n', "line 3: a cell opens a quote"),
        ("a,b\nx,y,z,w\nq,y,z,w\nx,r,z,v\n", "line 2 has 4 cells, but the header has 2"),
        ("a;b\n1.5;x\n2.5;y\n3,5;x\n", "line 4: '3,5' in column 'a' has another decimal mark"),
        ("a,b\n13/01/2024,x\n01/13/2024,y\n", "line 3: .* another order of day and month"),
        ("^a$,b\n1,2\n", "for a pattern"),
        (gzip.compress(b"a,b\n1,2\n")[:-9], "damaged gzip"),
        (b"PAR1\x15\x00\x15", "cannot be read as Parquet"),
        (b"PK\x03\x04\x14\x00", "cannot be read as an xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1", "old or encrypted workbook"),
        (bz2.compress(b"a,b\n1,2\n"), "compressed, but not by gzip"),
        (lzma.compress(b"a,b\n1,2\n"), "compressed, but not by gzip"),
        (pl.DataFrame({"a": [1]}).write_ipc(None).getvalue(), "an Arrow file"),
        ('[\n  {"a": 1}\n]', "is JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_file_that_needs_mending(save, content, cause):
    with pytest.raises(TableError, match=cause):
        read_table(save(content))


def test_leaving_out_totals_does_not_hide_a_second_such_row(save):
    with pytest.raises(TableError, match=r"'Total'. Use skip_lines=\[5\]"):
        read_table(save(f"a,b\n{ROWS}Total,7\nMean,2.3\n"), totals_row=True)


@pytest.mark.parametrize("rows", ["x,1\ny,2\nz,3\nw,6\n", "Total,1\nPart,2\nTotal,4\nTotal,5\n"])
def test_data_that_only_resembles_totals(save, rows):
    assert read_table(save(f"a,b\n{rows}")).height == 4


def test_another_column_settles_the_spelling(save):
    frame = read_table(save("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n"))
    assert frame.row(0) == (1234, 0.5, date(2024, 2, 1), date(2024, 2, 13))


def test_a_message_can_spell_options_as_flags(save):
    with pytest.raises(TableError) as caught:
        read_table(save("a;b\n1,234;1\n"))
    message = caught.value.message(lambda option, value: f"--{option} {value}")
    assert message.endswith("Use --decimal . for the first, or --decimal , for the second.")


def test_gzip_past_the_limit(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(TableError, match="more than the limit"):
        read_table(save(gzip.compress(b"a,b\n" + b"1,2\n" * 100)))


def test_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*absent"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(TypeError, match="not a DataFrame"):
        read_table(pl.DataFrame())


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"skip_lines": 2}, "a list of line numbers"),
        ({"header_line": -1}, "header_line must be"),
        ({"header_line": 10**30}, "header_line must be"),
        ({"header_line": 9}, "nothing on line 9"),
        ({"separator": "::"}, "one ASCII character"),
        ({"decimal": ";"}, "decimal must be"),
        ({"encoding": "ansi-ish"}, "no text encoding"),
        ({"sheet": "Sales"}, "not a workbook"),
        ({"drop": ["c"]}, "lacks the column 'c'"),
        ({"drop": ["a", "b"]}, "no column left"),
        ({"drop": ["b"], "target": "b"}, "cannot be dropped"),
        ({"drop": ["B"], "target": "b"}, "cannot be dropped"),
        ({"target": "bb"}, "Is 'b' meant"),
    ],
)
def test_a_wrong_option(save, option, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(save(f"a,b\n{ROWS}"), **option)


@pytest.mark.parametrize(
    "rows",
    [f"z,p\n{CATEGORIES}w,q\n", "".join(f"Name {n},Street {n}\n" for n in range(22))],
    ids=len,
)
def test_text_that_only_resembles_a_second_header_or_a_note(save, rows):
    assert read_table(save(f"a,b\n{rows}")).height == 22


def test_closed_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(TableError, match="input is closed"):
        read_table("-")
