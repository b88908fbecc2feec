"""The graph's inputs, and the features that it makes from them."""

from functools import cached_property

import numpy as np

from woodlot.data.clock import DAY, utc_offsets
from woodlot.data.column import Column
from woodlot.data.features import Feature
from woodlot.io.exporting.calendar_parts import MOST_DAYS, calendar_parts
from woodlot.io.exporting.onnx_categories import code_plus_one
from woodlot.io.exporting.onnx_graph import Graph, Value

NO_TIME = int(np.iinfo(np.int64).min)
FIRST_CODE = 100.0
"""The number that the trees see for the first category.

It is above 32, because onnxruntime merges neighbouring splits on sets of smaller numbers when their
leaves are equal, and then sends rows the wrong way.
"""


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
        days = clock // DAY
        days = graph.op("Where", graph.op("Less", graph.op("Abs", days), MOST_DAYS), days, np.nan)
        return calendar_parts(clock, days)
