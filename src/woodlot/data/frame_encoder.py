"""Encoding the cells of a small frame that need no conversion, and no message."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.categories import CategoryIndex
from woodlot.data.clock import microseconds
from woodlot.data.column import Column
from woodlot.data.encoding import NUMERIC
from woodlot.data.reading.records import CellEncoder
from woodlot.data.reading.series import is_a
from woodlot.data.reading.small_frame import SmallFrame

_NUMBER_TYPES = frozenset({float, int, bool, type(None)})


class FrameEncoder:
    """It leaves whatever is unusual to the reading of whole columns, which has every check."""

    def __init__(self, columns: Sequence[Column], indexes: Mapping[int, CategoryIndex]) -> None:
        self._names = [column.name for column in columns]
        self._ignored = {column.name for column in columns if column.kind == "ignored"}
        self._numeric = np.flatnonzero([column.kind in NUMERIC for column in columns])
        self._boolean = np.flatnonzero([column.kind == "boolean" for column in columns])
        self._others = {
            j: _cell_encoder(column, indexes.get(j))
            for j, column in enumerate(columns)
            if column.kind not in NUMERIC and column.kind != "ignored"
        }
        self.takes_only_numbers = not self._others
        self._in_order = np.arange(len(columns))

    def encode(self, frame: SmallFrame) -> tuple[NDArray[Any], list[tuple[int, int]]] | None:
        """Return the numbers in the schema's order, and the columns that remain to be filled in.

        Each of those is a pair of its positions in the schema and in the frame. The result is None
        if the frame's names or booleans are not as expected.
        """
        positions = self._in_order if frame.labels == self._names else self._find(frame.labels)
        if positions is None:
            return None
        remaining: list[int] = []
        if frame.cells.dtype != object:
            numbers = frame.cells if positions is self._in_order else frame.cells[:, positions]
        else:
            try:
                numbers, remaining = self._from_objects(frame.cells[:, positions])
            except OverflowError:  # An integer is too large for a float.
                return None
        if len(self._boolean):
            flags = numbers[:, self._boolean]
            if not ((flags == 0) | (flags == 1) | (flags != flags)).all():
                return None
        return numbers, [(j, int(positions[j])) for j in remaining]

    def _find(self, labels: list[Any]) -> NDArray[np.intp] | None:
        """Return each column's position in the frame. An ignored one may be absent."""
        found = dict(zip(map(str, labels), range(len(labels)), strict=True))
        if len(found) < len(labels):
            return None
        positions = list(map((dict.fromkeys(self._ignored, 0) | found).get, self._names))
        return None if None in positions else np.array(positions)

    def _from_objects(self, cells: NDArray[np.object_]) -> tuple[NDArray[np.float64], list[int]]:
        numbers, remaining = np.full(cells.shape, np.nan), []
        numeric = self._numeric
        if not _are_numbers(cells[:, numeric].ravel().tolist()):
            is_plain = np.array(list(map(_are_numbers, cells[:, numeric].T.tolist())))
            numeric, remaining = numeric[is_plain], numeric[~is_plain].tolist()
        numbers[:, numeric] = cells[:, numeric].astype(np.float64)
        for j, encode in self._others.items():
            encoded = list(map(encode, cells[:, j].tolist()))
            if None in encoded:
                remaining.append(j)
            else:
                numbers[:, j] = encoded
        return numbers, sorted(remaining)


def _are_numbers(cells: list[Any]) -> bool:
    return _NUMBER_TYPES.issuperset(map(type, cells))


def _cell_encoder(column: Column, index: CategoryIndex | None) -> CellEncoder:
    if index is not None and not column.code_rule:
        return _category_encoder(index.exact_code)
    if column.kind == "datetime" and column.zone is None:
        return _clock_time
    return lambda value: None


def _category_encoder(exact_code: Callable[[Any], int | None]) -> CellEncoder:
    def encode(value: Any) -> int | None:
        if type(value) is str:
            return exact_code(value) if value.strip() else -1
        if type(value) is float:
            return -1 if math.isnan(value) else None
        return exact_code(value) if value is None or type(value) in (int, bool) else None

    return encode


def _clock_time(value: Any) -> float | None:
    """Encode a pandas timestamp of whole microseconds that has no zone."""
    if not is_a(value, "pandas", "Timestamp") or value.tzinfo or value.nanosecond:
        return None
    # In other centuries, the count of microseconds is rounded, in a way that depends on the unit.
    return microseconds(value.to_pydatetime()) if 1700 < value.year < 2200 else None
