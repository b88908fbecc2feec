"""One column's cells, in the two forms that every library's columns are read into."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.clock import array_microseconds
from woodlot.data.column import Kind

Value = str | bool | int | float | date | time | timedelta | None
"""A cell as a plain Python value; None is a missing value."""

EXACT_IN_FLOAT = 2**53
CORE_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfd")
_FLOAT_TYPES = frozenset({float, int, Decimal, type(None), np.float64, np.float32})
_KIND_OF_DTYPE: dict[str, Kind] = {
    "b": "boolean",
    "i": "number",
    "u": "number",
    "f": "number",
    "M": "datetime",
    "m": "duration",
}


@dataclass(frozen=True, slots=True)
class Numbers:
    """Cells as an array holds them. Missing values are NaN, or masked so integers stay exact."""

    kind: Kind
    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None
    zone: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[np.int64] | slice) -> Numbers:
        mask = None if self.mask is None else self.mask[rows]
        return replace(self, values=self.values[rows], mask=mask)

    def with_nan(self) -> NDArray[Any]:
        """Return the values with NaN for each missing value. They are copied only if masked."""
        return self.values if self.mask is None else np.where(self.mask, np.nan, self.values)

    def missing(self) -> NDArray[np.bool_]:
        return np.isnan(self.with_nan())

    def coded(self) -> Coded:
        distinct, codes = _factorise(self.values)
        if self.mask is not None:
            codes[self.mask] = -1
        return Coded([None if value != value else value for value in distinct.tolist()], codes)


@dataclass(frozen=True, slots=True)
class Coded:
    """Cells as positions in a list of values, which may be missing, repeated or unused."""

    values: list[Value]
    codes: NDArray[Any]
    """Each row's position in `values`, or -1 for a missing value."""
    is_categorical: bool = False
    """True if the column has a categorical dtype."""
    is_ordered: bool = False
    """True if the categorical dtype says that `values` ascend."""

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: NDArray[np.int64] | slice) -> Coded:
        return replace(self, codes=self.codes[rows])

    def spread(self, per_value: list[Any], missing: Any, dtype: Any) -> NDArray[Any]:
        """Return, for each row, the entry of `per_value` that belongs to the row's value."""
        return np.array([*per_value, missing], dtype=dtype).take(self.codes)

    def missing(self) -> NDArray[np.bool_]:
        return self.spread([value is None for value in self.values], True, np.bool_)

    def counts(self) -> list[int]:
        """Count the rows that hold each of `values`."""
        shifted = np.add(self.codes, 1, dtype=np.intp)
        return np.bincount(shifted, minlength=len(self.values) + 1)[1:].tolist()

    def used_values(self) -> list[Value]:
        """Return `values`, with None in place of those that no row holds."""
        return [v if n else None for v, n in zip(self.values, self.counts(), strict=True)]

    def coded(self) -> Coded:
        return self


Cells = Numbers | Coded


def kind_of(value: Value) -> Kind:
    if isinstance(value, str):
        return "category"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, date):
        return "datetime"
    return "time" if isinstance(value, time) else "duration"


def for_core(values: NDArray[Any]) -> NDArray[Any]:
    """Return a numeric array that the core can read, copied only if its layout is unusual."""
    if values.dtype in CORE_DTYPES and values.flags.aligned:
        return values
    native = values.dtype.newbyteorder("=")
    return values.astype(native if native in CORE_DTYPES else np.float64)


def from_array(values: NDArray[Any]) -> Cells:
    """Read a 1-D NumPy array of any dtype."""
    kind = _KIND_OF_DTYPE.get(values.dtype.kind)
    if kind is None:
        return from_objects(values.tolist())
    data = np.asarray(values)
    data = array_microseconds(data) if kind in ("datetime", "duration") else for_core(data)
    is_masked = isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)
    return Numbers(kind, data, np.ma.getmaskarray(values) if is_masked else None)


def from_masked(values: NDArray[Any], mask: NDArray[np.bool_]) -> Numbers:
    return Numbers(_KIND_OF_DTYPE[values.dtype.kind], for_core(values), mask)


def from_codes(
    values: list[Any], codes: NDArray[Any], is_categorical: bool = False, is_ordered: bool = False
) -> Coded:
    """Read a column that its library has already factorised."""
    return Coded([_plain(value) for value in values], codes, is_categorical, is_ordered)


def from_objects(items: list[Any]) -> Cells:
    """Read Python objects of any types. Built-in functions make each pass over the rows."""
    types = set(map(type, items))
    if types <= _FLOAT_TYPES:
        numbers = np.array(items, dtype=None if types == {int} else np.float64)
        may_be_rounded = not types.isdisjoint({int, Decimal}) and numbers.dtype.kind != "i"
        if not may_be_rounded or not (np.abs(numbers) >= EXACT_IN_FLOAT).any():
            return Numbers("number", numbers)
    try:
        positions = {item: position for position, item in enumerate(dict.fromkeys(items))}
    except TypeError:  # A cell that cannot be hashed, which `_plain` will name.
        return from_codes(items, np.arange(len(items)))
    codes = np.fromiter(map(positions.__getitem__, items), np.int32, len(items))
    return from_codes(list(positions), codes)


def _plain(item: Any) -> Value:
    if type(item) is str:
        return item if item and not item.isspace() else None
    pandas = sys.modules.get("pandas")
    if item is None or (pandas and (item is pandas.NA or item is pandas.NaT)):
        return None
    if isinstance(item, np.datetime64 | np.timedelta64):
        return item.astype(f"{item.dtype.kind}8[us]").item()
    if isinstance(item, bool | np.bool_):
        return bool(item)
    if isinstance(item, Integral):
        return int(item)
    if isinstance(item, Real | Decimal):
        number = float(item)
        if math.isnan(number):
            return None
        if isinstance(item, Decimal) and EXACT_IN_FLOAT <= abs(number) < math.inf:
            return int(item)
        return number
    if isinstance(item, date | time | timedelta):
        return item
    if isinstance(item, str):
        return _plain(str.__str__(item))
    if isinstance(item, bytes):
        return _plain(item.decode(errors="backslashreplace"))
    if isinstance(item, complex | np.complexfloating):
        raise ValueError(f"Complex data not supported, and it holds {item}.")
    # An interval, a UUID or an enumeration's member has a text of its own; a container has none.
    if item.__class__.__str__ is object.__str__ or hasattr(item, "__len__"):
        raise TypeError(
            f"it holds the {type(item).__name__} {item!r:.60}, but each cell of the argument must "
            "be a string, a number, a boolean, a date or a time. Convert the column or drop it."
        )
    return _plain(str(item))


def _factorise(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return what `np.unique` does with its inverse, with no sort if the values are small codes."""
    if len(values):
        low, high = values.min().item(), values.max().item()
        if low > -(2**31) and high < 2**31 and high - low <= 4 * len(values):
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or (whole == values).all():
                whole -= int(low)
                present = np.bincount(whole) > 0
                distinct = (np.flatnonzero(present) + int(low)).astype(values.dtype)
                return distinct, whole if present.all() else (np.cumsum(present) - 1).take(whole)
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)
