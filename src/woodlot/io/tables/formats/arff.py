"""Weka's ARFF, whose header declares each column's type."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from woodlot.io.tables.cells.numbers import integers_if_whole
from woodlot.io.tables.errors import TableError, quoted
from woodlot.io.tables.formats.limits import check_cells
from woodlot.io.tables.grid import CellGrid

IS_ARFF = re.compile(rb"(?:\s++|%.*+)*+@relation\s", re.IGNORECASE)
WEIGHT_COLUMN = "arff_weight"

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BARE = r"[^\s,{}%]+(?:%(?=\s*(?:[,}]|$)))?"
"""A value without quotes. A % that ends one, as in 10%, begins no comment."""
_WORD = re.compile(rf"{_QUOTED}|%.*|[{{}}]|{_BARE}")
_PHRASE = re.compile(rf"{_QUOTED}|%.*|[{{}}]|{_BARE}(?: +{_BARE})*")
"""A token that may hold spaces. The format wants quotes round those, but many files have none."""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {"yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "dd?": "%d"}
_DATE_FIELDS |= {"D+": "%j", "E{1,3}": "%a", "E+": "%A", "HH?": "%H", "hh?": "%I", "a+": "%p"}
_DATE_FIELDS |= {"mm?": "%M", "ss?": "%S", "S+": "%f", "Z+|X+": "%z", "z+": "%Z"}
"""The fields of Java's SimpleDateFormat, as patterns, and those of `strptime`."""


class _Attribute(NamedTuple):
    name: str
    expected: str
    """The kind of value that the attribute takes, in the words of an error message."""
    parse: Callable[[str], Any]
    dtype: type[pl.DataType] | None
    omitted: Any = None
    """The value of a cell that a sparse row leaves out."""


def read_arff(data: bytes, source: str) -> CellGrid:
    lines = pl.read_lines(data).to_series()
    is_data = lines.str.contains(r"(?i)^\s*@data\s*(%|$)")
    if not is_data.any():
        raise TableError(f"{source} is an ARFF file without a @data line.")
    filled = lines.str.contains(r"^\s*[^%\s]").arg_true()
    header, body = (filled.filter(side(is_data.arg_max())) for side in (filled.lt, filled.gt))
    if body.is_empty():
        raise TableError(f"{source} has a header but no rows.")
    check_cells(len(body), len(header), source, "Save it as Parquet, or as LIBSVM if sparse.")
    attributes, rows = [], []
    try:
        for row in header[1:]:
            attributes.append(_attribute(lines[row]))
        for row in body:
            rows.append(_row(lines[row], attributes))
    except ValueError as error:
        raise TableError(f"{source}, line {row + 1}: {error}.") from None
    *values, weights = zip(*rows, strict=True)
    columns = [_column(*pair) for pair in zip(attributes, values, strict=True)]
    if any(weight != 1 for weight in weights):
        columns.append(pl.Series(WEIGHT_COLUMN, weights))
    return CellGrid(source, [c.name for c in columns], columns, body + 1, "line", is_typed=True)


def _tokens(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Return the values and braces of a line, without its comment."""
    return [token for token in pattern.findall(text) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _attribute(line: str) -> _Attribute:
    found = re.match(rf"(?i)\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)(.*)", line)
    if not found:
        raise ValueError(f"{quoted(line)} is not @attribute, a name and a type")
    name, kind, rest = _unquoted(found[1]), found[2].lower(), found[3]
    details = [_unquoted(token) for token in _tokens(rest, _PHRASE) if token != "}"]
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, "a number", float, pl.Float64, 0.0)
    if kind == "string":
        return _Attribute(name, "text", str, pl.String)
    if kind == "{" and details:
        # Without commas or tabs between them, spaces divide the values.
        words = [_unquoted(token) for token in _tokens(rest, _WORD) if token != "}"]
        values = details if len(details) > 1 else words
        declared = {value: value for value in [*values, *details]}
        return _Attribute(name, "a declared value", declared.__getitem__, pl.String, values[0])
    if kind == "date" and details:
        return _dates(name, details[0])
    if kind == "date":
        return _Attribute(name, "a date in ISO 8601", datetime.fromisoformat, None)
    raise ValueError(f"the attribute {quoted(name)} is {quoted(kind)}, which no column can hold")


def _dates(name: str, pattern: str) -> _Attribute:
    def translated(found: re.Match[str]) -> str:
        if found[1] is None:
            return (found[0].strip("'") or "'").replace("%", "%%")
        for letters, field in _DATE_FIELDS.items():
            if re.fullmatch(letters, found[0]):
                return field
        raise ValueError(f"the field {found[0]} of the date format {quoted(pattern)} is not read")

    layout = re.sub(r"'[^']*'|%|([a-zA-Z])\1*", translated, pattern)
    has_day, has_clock = (re.search(fields, layout) for fields in ("%[yYmbBdj]", "%[HIMz]"))

    @cache
    def parse(text: str) -> Any:
        moment = datetime.strptime(text, layout)
        return moment if has_day and has_clock else moment.date() if has_day else moment.time()

    return _Attribute(name, f"a date in the format {quoted(pattern)}", parse, None)


def _row(line: str, attributes: list[_Attribute]) -> list[Any]:
    """Return the value of each attribute, followed by the row's weight."""
    is_sparse = line.lstrip().startswith("{")
    for pattern in (_WORD,) if is_sparse else (_PHRASE, _WORD):
        tokens, weight = _tokens(line, pattern), 1.0
        if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
            tokens, weight = tokens[:-3], float(tokens[-2])
        if not is_sparse and len(tokens) == len(attributes):
            return [*map(_value, attributes, tokens), weight]
    if not is_sparse:
        raise ValueError(f"it has {len(tokens)} values, but there are {len(attributes)} attributes")
    values = [attribute.omitted for attribute in attributes]
    for index, token in zip(tokens[1:-1:2], tokens[2::2], strict=False):
        if token == "}" or tokens[-1] != "}" or not index.isdecimal() or int(index) >= len(values):
            raise ValueError(f"{quoted(index)} does not begin a pair of an index and a value")
        values[int(index)] = _value(attributes[int(index)], token)
    return [*values, weight]


def _value(attribute: _Attribute, token: str) -> Any:
    try:
        return None if token == "?" else attribute.parse(_unquoted(token))
    except (ValueError, KeyError, re.error):
        cell = f"{quoted(_unquoted(token))} in column {quoted(attribute.name)}"
        raise ValueError(f"{cell} is not {attribute.expected}") from None


def _column(attribute: _Attribute, values: tuple[Any, ...]) -> pl.Series:
    column = pl.Series(attribute.name, values, attribute.dtype)
    return integers_if_whole(column.fill_nan(None)) if column.dtype.is_float() else column
