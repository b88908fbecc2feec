"""Deciding which quotes enclose a cell and which are only text, and so where each record ends."""

import re
from collections import Counter

import numpy as np

from woodlot.io.tables.errors import Fix, TableError
from woodlot.io.tables.formats.large_text import LargeText, Text
from woodlot.io.tables.records import SAMPLE_ROWS, Records, find_records

_MANY_LINES = 5
_AS_TEXT = Fix("multiline", False, "if each line is a row, and the quote is part of its text")


def as_records(data: Text, source: str, separator: str, multiline: bool | None) -> Records:
    """Find the records of text that ends in a line feed. `multiline` is as in `read_table`."""
    records = find_records(data, source, separator)
    if b'"' in data and (multiline is False or (multiline is None and separator == "\t")):
        lines = find_records(data, source, separator, quote=0xFF)  # UTF-8 has no such byte.
        assert lines is not None
        if multiline is False or _have_equal_widths(lines[~lines.are_empty()]):
            multiline = False
            records = records if records and np.array_equal(records.widths, lines.widths) else None
    is_regular = records is not None
    if records is None:
        records = find_records(_requoted(data, source, separator, multiline), source, separator)
        assert records is not None
    if multiline is None and b'"' in data and len(records) < data.count(b"\n"):
        _refuse_swallowed_rows(records, is_regular)
    return records


def _have_equal_widths(lines: Records) -> bool:
    """Tell whether every line below any title has as many tabs, so that no cell can hold one."""
    is_full = (lines.widths == lines.widths[-1:]) & (lines.widths > 1)
    return bool(2 * is_full.sum() > len(lines) and is_full[is_full.argmax() :].all())


def _requoted(data: Text, source: str, separator: str, multiline: bool | None) -> Text:
    """Remove the spaces round quoted cells, and quote the cells whose quotes are text.

    Such cells are `27" screen` and `"Soon" she wrote`. A quote that begins a cell and never closes
    is text only if no cell may span lines.
    """
    mark, spaces = rf"\x{ord(separator):02x}", "" if separator == " " else " *+"
    barred = "" if multiline is not False else r"\n\t" if separator == "\t" else r"\n"
    in_quotes = rf'{spaces}("(?:[^"{barred}]++|"")*+"){spaces}(?=[{mark}\n])'

    def requoted(cell: re.Match[bytes]) -> bytes:
        if cell[1] is None and not barred and re.fullmatch(rb' *"[^"]*', cell[0]):
            line = data.count(b"\n", 0, cell.start()) + 1
            raise TableError(
                f"{source}, line {line}: a cell opens a quote and does not end by closing it. "
                "Put the whole cell in quotes, and double each quote inside it.",
                _AS_TEXT,
            )
        return cell[1] or b'"%b"' % cell[0].replace(b'"', b'""')

    cells = rf'(?<![^{mark}\n])(?:{in_quotes}|[^"{mark}\n]*+"[^{mark}\n]*+)'
    if isinstance(data, LargeText):
        return data.substituted(cells.encode(), requoted)
    return re.sub(cells.encode(), requoted, data)


def _refuse_swallowed_rows(records: Records, is_regular: bool) -> None:
    """Refuse a cell of several lines that may be whole rows between two stray quotes.

    Most of its lines then have as many cells as a row. Unless they are many, they must also hold a
    usual value in each column whose values recur. With no such column, a few lines are trusted if
    the file quotes other cells and `is_regular`, which means that it has no quote that is text.
    """
    spans_lines = np.diff(records.lines, append=records.data.count(b"\n") + 1) > 1
    sample = records[~records.are_empty() | spans_lines][:: len(records) // SAMPLE_ROWS + 1]
    width, usual = int(np.bincount(sample.widths).argmax()), {}
    if width == 1 and is_regular and sum('"' in text for text in records) > 1:
        return  # In one column any line is like a row, and this file quotes its cells as a habit.
    for position, cells in enumerate(sample.split(width)):
        counts = Counter(map(_kind, cells.fill_null("")))
        recurs = 10 * list(counts.values()).count(1) <= len(cells) or 2 * counts["0"] >= len(cells)
        if recurs and not cells.str.contains("\n", literal=True).any():
            usual[position] = counts
    is_trusted = not usual and is_regular and any('"' in text for text in records[~spans_lines])
    for line, text in zip(records.lines[spans_lines], records[spans_lines], strict=True):
        parts = (re.sub('"[^"]*"|"', "", part) for part in text.split("\n") if part)
        first, *later = (part.split(records.separator) for part in parts)
        rows = [row for row in later if len(row) == width]
        if len(rows) < _MANY_LINES or 10 * len(rows) < 9 * len(later):
            rows = [] if is_trusted else rows
            rows = [row for row in rows if all(_kind(row[at]) in usual[at] for at in usual)]
        if len(first) == width and 2 * len(rows) > len(later):
            raise TableError(
                f"{records.source}, line {line}: a quote opens a cell that ends on a later line, "
                "but the lines up to there look like rows of their own.",
                _AS_TEXT,
                Fix("multiline", True, "if it is one cell"),
            )


def _kind(cell: str) -> str:
    """Return the cell, or "0" for any number, date or numbered code, so that those count alike."""
    return "0" if re.fullmatch(r"\s*\S{0,20}\d[\d\s:.+-]*", cell) else cell.strip()
