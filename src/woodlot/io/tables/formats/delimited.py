"""Delimited text: the character that separates its cells."""

import io
import re
from collections import Counter
from itertools import islice

import polars as pl

from woodlot.io.tables.errors import Fix, TableError
from woodlot.io.tables.formats.large_text import READ_BYTES, LargeText, Text
from woodlot.io.tables.formats.quotes import as_records
from woodlot.io.tables.read_options import ReadOptions
from woodlot.io.tables.records import Records

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 200
_is_number = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?").fullmatch


def read_delimited(data: Text, source: str, options: ReadOptions) -> Records:
    sample = _sample(data, options.header_line)
    separator = options.separator or _choose_separator(sample, source)
    if separator == " " and not (options.separator and _has_single_spaces(sample)):
        if isinstance(data, LargeText):
            data = LargeText(map(_with_single_spaces, data.lines(READ_BYTES)))
        else:
            data = _with_single_spaces(data)
    return as_records(data, source, separator, options.multiline)


def _with_single_spaces(data: bytes) -> bytes:
    """Leave one space between the cells of aligned columns, which have any number."""
    lines = pl.read_lines(b"\n" + data).to_series()[1:]
    cell, spelling = (r'("(?:[^"]|"")*"|\S+)\s*', "${1} ") if b'"' in data else (r"\s+", " ")
    lines = lines.str.replace_all(cell, spelling).str.strip_chars() + "\n"
    return bytes(lines.str.join().item().encode())


def _sample(data: Text, header_line: int | None) -> list[str]:
    """Return the first lines that are not blank, with an x for each cell in quotes."""
    every_line = data.lines() if isinstance(data, LargeText) else io.BytesIO(data)
    lines = islice(islice(every_line, (header_line or 1) - 1, None), _SAMPLE_ROWS)
    text = b"".join(lines).decode()
    unquoted = re.sub(rf'(?m)(^|[{_SEPARATORS} ])"(?:[^"]|"")*+"', r"\1x", text)
    return [line for line in unquoted.split("\n") if line.strip()]


def _usual_count(sample: list[str], separator: str) -> tuple[int, float]:
    """Return the commonest number of separators in a line, and the share of lines that have it."""
    counts = Counter(line.count(separator) for line in sample)
    n_lines, n_separators = max(((n, count) for count, n in counts.items()), default=(0, 0))
    return n_separators, n_lines / max(len(sample), 1)


def _has_single_spaces(sample: list[str]) -> bool:
    """Tell whether one space ends each cell, so that two in a row enclose an empty cell."""
    return _usual_count(sample, " ")[1] == 1 and "  " not in sample[0]


def _share_spaced(sample: list[str], source: str) -> float:
    """Return the share of lines that spaces divide alike, or 0 if they may be one text column."""
    rows = [line.split() for line in sample]
    n_spaces, share = _usual_count([" ".join(cells) for cells in rows], " ")
    full = [cells for cells in rows if len(cells) == n_spaces + 1]
    if full and len(rows[0]) == 1 and any(map(_is_number, full[0])):
        return 0  # The one word above them is no title, but the header.
    counts = (sum(map(bool, map(_is_number, cells))) for cells in zip(*full, strict=True))
    n_numeric = sum(2 * count >= len(full) for count in counts)
    # In a file that is called CSV, "12 High Street" is one cell.
    least = 2 if re.search(r"(?i)\.[ct]sv(\.gz|\.zip)?$", source) else 1
    return share if n_spaces and share > 0.5 and n_numeric >= least else 0


def _choose_separator(sample: list[str], source: str) -> str:
    """Return the separator that gives the most rows the same number of cells."""
    counts = {separator: _usual_count(sample, separator) for separator in _SEPARATORS}
    agreeing = {separator: share for separator, (n, share) in counts.items() if n}
    first, most = "".join(sample[:1]), max(agreeing.values(), default=0)
    # Text has spaces too, so they count only where the first line has no other separator.
    if agreeing.keys().isdisjoint(first.replace("\t", "")) and _share_spaced(sample, source) > most:
        return " "
    best = [separator for separator, share in agreeing.items() if share == most]
    if "\t" in best and source.lower().endswith((".tsv", ".tsv.gz")):
        return "\t"
    if len(best) > 1:
        raise TableError(
            f"{source}: the cells could be separated by {best[0]!r} or by {best[1]!r}.",
            Fix("separator", best[0], "for the first"),
            Fix("separator", best[1], "for the second"),
        )
    # With no agreement the table has one column, or is ragged and will be refused as such.
    return best[0] if best else max(_SEPARATORS, key=first.count)
