"""An ONNX graph that is written as arithmetic."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from woodlot.arrays import Floats

_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")


class Graph:
    """A builder of an ONNX graph. It adds to the proto in place, as a copy doubles the memory."""

    def __init__(self, proto: onnx.GraphProto, name: str, taken: Collection[str]) -> None:
        self.proto, self._taken, self._numbers = proto, taken, count()
        self._scalars: dict[tuple[type, float], Value] = {}
        proto.name = name

    def input(
        self, dtype: DTypeLike, shape: list[Any], name: str = "", default: Any = None
    ) -> Value:
        value = Value(self, name or self._fresh_name())
        if default is not None:
            self.proto.initializer.append(numpy_helper.from_array(default, value.name))
        self.proto.input.append(_declaration(value.name, dtype, shape))
        return value

    def output(self, value: Value, dtype: DTypeLike, shape: list[Any], name: str = "") -> None:
        name = name or self._fresh_name()
        self.proto.node.add(op_type="Identity", input=[value.name], output=[name])
        self.proto.output.append(_declaration(name, dtype, shape))

    def constant(self, values: Any) -> Value:
        """Add a constant. Python's floats become doubles, and its integers int64."""
        is_scalar = isinstance(values, int | float)
        if is_scalar and (type(values), values) in self._scalars:
            return self._scalars[type(values), values]
        value = Value(self, self._fresh_name())
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(values), value.name))
        if is_scalar:
            self._scalars[type(values), values] = value
        return value

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.op_with_outputs(1, operator, *inputs, **attributes)[0]

    def op_with_outputs(
        self, n_outputs: int, operator: str, *inputs: Any, **attributes: Any
    ) -> list[Value]:
        """Add an operator and return its outputs. An array attribute becomes a list of integers."""
        names = [(x if isinstance(x, Value) else self.constant(x)).name for x in inputs]
        outputs = [self._fresh_name() for _ in range(n_outputs)]
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        node = self.proto.node.add(op_type=operator, domain=domain, input=names, output=outputs)
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                # make_attribute would look at the type of each of millions of elements.
                ints = node.attribute.add(name=name, type=onnx.AttributeProto.INTS).ints
                ints.extend(value.astype(np.int64).tolist())
            else:
                node.attribute.append(helper.make_attribute(name, value))
        return [Value(self, name) for name in outputs]

    def inner(self) -> Graph:
        """Make a graph for a loop's body or a branch. It may use this graph's values."""
        body = Graph(onnx.GraphProto(), self._fresh_name(), self._taken)
        body._numbers = self._numbers
        return body

    def _fresh_name(self) -> str:
        return next(name for n in self._numbers if (name := f"_{n}") not in self._taken)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor. `//` and `%` are for doubles, and round down as Python's do."""

    graph: Graph
    name: str

    def __add__(self, other: Any) -> Value:
        return self.graph.op("Add", self, other)

    def __sub__(self, other: Any) -> Value:
        return self.graph.op("Sub", self, other)

    def __mul__(self, other: Any) -> Value:
        return self.graph.op("Mul", self, other)

    def __truediv__(self, other: Any) -> Value:
        return self.graph.op("Div", self, other)

    def __floordiv__(self, other: Any) -> Value:
        return self.graph.op("Floor", self / other)

    def __mod__(self, other: Any) -> Value:
        return self - self // other * other

    def cast(self, dtype: DTypeLike) -> Value:
        return self.graph.op("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take(self, positions: Any, axis: int = 0) -> Value:
        return self.graph.op("Gather", self, positions, axis=axis)

    def sorted(self, width: int) -> tuple[Value, Value]:
        """Sort each row of a matrix of doubles. Return the values, and where each one was."""
        # Before 1.27, onnxruntime's TopK kills the process if there are no rows. So one is added.
        padded = self.graph.op("Concat", np.zeros((1, width)), self, axis=0)
        values, order = (
            self.graph.op("Slice", output, [1], [np.iinfo(np.int64).max])
            for output in self.graph.op_with_outputs(2, "TopK", padded, [width], largest=0)
        )
        return values, order

    def count_reached(self, edges: Floats) -> Value:
        """Count the ascending edges that each value is at or beyond, by binary search."""
        graph, n_steps = self.graph, max(1, len(edges).bit_length())
        table = graph.constant(np.r_[np.nan, edges, np.full(2**n_steps - 1 - len(edges), np.nan)])
        count = graph.constant(0)
        for step in reversed(range(n_steps)):
            further = count + 2**step
            count = graph.op(
                "Where", graph.op("LessOrEqual", table.take(further), self), further, count
            )
        return count


def _declaration(name: str, dtype: DTypeLike, shape: list[Any]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)
