"""Turning a column's cells, of whatever dtype, into the numbers that its kind calls for."""

import sys
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.categories import UNSEEN, CategoryIndex, as_category, parse_number
from woodlot.data.clock import clock_to_utc, common_zone, microseconds, zone_name
from woodlot.data.column import Column, Kind
from woodlot.data.reading.cells import Cells, Coded, Numbers, Value, kind_of
from woodlot.data.text.words import TermNumbers, Words
from woodlot.data.warning import warn
from woodlot.data.written_dates import parse_date
from woodlot.data.written_numbers import parse_amount

HOLDS: dict[Kind, str] = {
    "number": "numbers",
    "boolean": "booleans",
    "category": "categories",
    "text": "text",
    "datetime": "dates",
    "time": "times of day",
    "duration": "durations",
}
NUMERIC: frozenset[Kind] = frozenset({"number", "boolean"})
MISSING_TEXTS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "unknown"}
    | {"?", ".", "-", "--", "–", "—", "\\n", "0000-00-00", "0000-00-00 00:00:00"}
)
"""The texts that stand for a missing value among dates or numbers, in any letter case."""
_TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}


def encode_categories(column: Column, index: CategoryIndex, cells: Cells) -> NDArray[np.int32]:
    """Return each row's code. A category that training did not see is a missing value."""
    if isinstance(cells, Numbers) and cells.kind not in NUMERIC:
        _require_all_missing(column, cells)
    coded = cells.coded()
    values = coded.used_values() if coded.is_categorical else coded.values
    is_single = isinstance(cells, Numbers) and cells.values.dtype == np.float32
    index.refuse_rounded(values, np.float32 if is_single else float)
    codes = [index.code(value) for value in values]
    if UNSEEN in codes:
        unseen = [i for i, code in enumerate(codes) if code == UNSEEN]
        for i in unseen:
            if isinstance(values[i], date | time | timedelta):
                raise _unconvertible(column, values[i])
            codes[i] = -1
        counts = coded.counts()
        n_unseen = sum(counts[i] for i in unseen)
        if 2 * n_unseen > len(coded):
            warn(
                f"In column {column.name!r}, {n_unseen:,} of {len(coded):,} rows hold categories "
                f"not seen in training, such as {values[max(unseen, key=counts.__getitem__)]!r}. "
                "They are treated as missing values."
            )
    return coded.spread(codes, -1, np.int32)


def encode_text(column: Column, numbers: TermNumbers, cells: Cells, n_threads: int) -> Words:
    """Return each row's terms, cutting up each distinct text once. A missing value has none."""
    if isinstance(cells, Numbers) and cells.kind not in NUMERIC:
        _require_all_missing(column, cells)
    coded = cells.coded()
    texts = ["" if value is None else str(as_category(value)) for value in coded.used_values()]
    return Words.of([*texts, ""], numbers, column.keeps_signs, n_threads).take(coded.codes)


def encode_numbers(column: Column, cells: Cells) -> NDArray[Any]:
    """Return a column that is no category or text as numbers, without a copy where possible."""
    if isinstance(cells, Coded):
        cells = _decode(column, cells)
    values = cells.with_nan()
    if cells.kind != column.kind:
        if cells.kind not in NUMERIC or column.kind not in NUMERIC:
            _require_all_missing(column, cells)
        elif column.kind == "boolean":
            wrong = (values != 0) & (values != 1) & ~np.isnan(values)
            if wrong.any():
                raise _unconvertible(column, values[wrong.argmax()].item())
    elif cells.zone != column.zone and not cells.missing().all():
        return _across_zones(column, values, cells.zone)
    return values


def _decode(column: Column, cells: Coded) -> Numbers:
    """Convert Python values, text included, to numbers of the column's kind."""
    values = [_convert(column, value) for value in cells.used_values()]
    if column.kind in NUMERIC:
        return Numbers("number", cells.spread(values, np.nan, np.float64))
    zone = common_zone(column.name, {zone_of(value) for value in values if value is not None})
    counted = [None if value is None else microseconds(value) for value in values]
    return Numbers(column.kind, cells.spread(counted, np.nan, np.float64), zone=zone)


def zone_of(value: Value) -> str | None:
    return zone_name(value.tzinfo) if isinstance(value, datetime) else None


def _convert(column: Column, value: Value) -> Any:
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise _unconvertible(column, value)
    if value is None or kind_of(value) == column.kind:
        return value
    if kind_of(value) in NUMERIC and column.kind in NUMERIC:
        return value
    if isinstance(value, str):
        text = value.strip()
        takes_markers = column.decimal_mark or column.kind == "datetime"
        if text in column.missing_texts or (takes_markers and text.lower() in MISSING_TEXTS):
            return None
        with suppress(ValueError):
            if column.kind == "boolean" and text.lower() in _TRUTH:
                return _TRUTH[text.lower()]
            if column.decimal_mark:
                if (amount := parse_amount(text, column)) is not None:
                    return amount
            elif column.kind in NUMERIC and parse_number(text) is not None:
                return float(text)
            if column.kind == "datetime" and (moment := parse_date(text, column.date_order)):
                return moment
            if column.kind == "time":
                return time.fromisoformat(text)
    raise _unconvertible(column, value)


def _across_zones(column: Column, values: NDArray[Any], zone: str | None) -> NDArray[Any]:
    """Convert dates whose zone is not training's. Those with none are clock times in that zone."""
    if zone is None and column.zone is not None:
        return clock_to_utc(values, column.zone)
    if column.zone is None and zone != "UTC":
        raise ValueError(
            f"Column {column.name!r} is in the time zone {zone}, but had none in training. Remove "
            "the zone if the training dates were local times, or else convert it to UTC."
        )
    return values


def _require_all_missing(column: Column, cells: Numbers) -> None:
    """Refuse cells of the wrong kind, unless all are missing: those may come in any dtype."""
    present = np.flatnonzero(~cells.missing())
    if len(present):
        value = cells.values[present[0]].item()
        if cells.kind == "datetime":
            value = np.datetime64(int(value), "us").item()
        elif cells.kind not in NUMERIC:
            value = timedelta(microseconds=value)
        raise _unconvertible(column, value)


def _unconvertible(column: Column, value: Value) -> ValueError:
    shown = repr(value) if isinstance(value, str) else str(value)
    return ValueError(
        f"Column {column.name!r} held {HOLDS[column.kind]} in training, and its value "
        f"{shown:.80} cannot be converted to that. Correct the value or make it missing."
    )
