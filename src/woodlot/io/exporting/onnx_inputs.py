"""The graph's inputs, and the features that it makes from them."""

from functools import cached_property

import numpy as np

from woodlot.data.clock import utc_offsets
from woodlot.data.column import Column
from woodlot.data.features import Feature
from woodlot.io.exporting.onnx_categories import code_plus_one
from woodlot.io.exporting.onnx_graph import Graph, Value

NO_TIME = int(np.iinfo(np.int64).min)
FIRST_CODE = 100.0
"""The number that the trees see for the first category.

It is above 32, because onnxruntime merges neighbouring splits on sets of smaller numbers when their
leaves are equal, and then sends rows the wrong way.
"""

_DAY = 86_400e6
_MOST_DAYS = 1e7
"""The most days from 1970. Beyond that, the core reads a calendar part as a missing value."""


def input_type(column: Column) -> type:
    if column.kind in ("category", "ignored"):
        return object
    return np.float64 if column.kind in ("number", "boolean") else np.int64


class Input:
    """The graph's input for one column. Each step is added when a feature first needs it."""

    def __init__(self, graph: Graph, column: Column, name: str) -> None:
        self._graph, self._column = graph, column
        self._given = graph.input(input_type(column), ["rows", 1], name)

    def feature(self, feature: Feature) -> Value:
        match feature.reading:
            case "number":
                return self._number
            case "category":
                return self._category
            case "lookup":
                return self._graph.constant(feature.lookup).take(self._code_plus_one)
            case part:
                return self._calendar[part]

    @cached_property
    def _number(self) -> Value:
        if input_type(self._column) is np.float64:
            return self._given
        is_missing = self._graph.op("Equal", self._given, NO_TIME)
        return self._graph.op("Where", is_missing, np.nan, self._given.cast(np.float64))

    @cached_property
    def _code_plus_one(self) -> Value:
        return code_plus_one(self._given, self._column)

    @cached_property
    def _category(self) -> Value:
        return self._code_plus_one.cast(np.float64) + (FIRST_CODE - 1)

    @cached_property
    def _calendar(self) -> dict[str, Value]:
        """The date's calendar parts. Doubles hold them exactly, and keep NaN for missing."""
        graph, clock = self._graph, self._number
        if zone := self._column.calendar_zone:
            starts, offsets = utc_offsets(zone)
            clock += graph.constant(offsets).take(clock.count_reached(starts[1:]))
        days = clock // _DAY
        days = graph.op("Where", graph.op("Less", graph.op("Abs", days), _MOST_DAYS), days, np.nan)
        # Years that begin on 1 March end with their leap day, and repeat every 146,097 days.
        in_cycle = (days + 719_468.0) % 146_097.0
        year = (
            in_cycle - in_cycle // 1460.0 + in_cycle // 36_524.0 - in_cycle // 146_096.0
        ) // 365.0
        leap_days = _leap_days(year)
        leap = leap_days - _leap_days(year - 1.0)
        since_march = in_cycle - year * 365.0 - leap_days
        months = (since_march * 5.0 + 2.0) // 153.0
        return {
            "month": (months + 2.0) % 12.0 + 1.0,
            "day": since_march - (months * 153.0 + 2.0) // 5.0 + 1.0,
            "weekday": (days + 3.0) % 7.0 + 1.0,
            "day_of_year": (since_march + leap + 59.0) % (leap + 365.0) + 1.0,
            "hour": (clock - days * _DAY) / 3600e6,
        }


def _leap_days(year: Value) -> Value:
    return year // 4.0 - year // 100.0 + year // 400.0
