"""A program's formulas in C. Trees and look-ups are tables, which compile far faster than code."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.io.exporting.formula import Case, Formula, Operand, Program, in_groups_of
from woodlot.io.exporting.portable_types import TextCodes
from woodlot.model.ensemble import FoldModel

_NUMBERS_A_LINE = 8


def c_text(text: str) -> str:
    """Return the initializer of a `woodlot_text`. Its escapes also stop trigraphs and comments."""
    data = text.encode()
    escaped = re.sub(rb"""[^ -~]|["\\?*]""", lambda byte: b"\\%03o" % byte[0][0], data)
    return f'{{"{escaped.decode()}", {len(data)}}}'


def braced(lines: Iterable[str]) -> str:
    """Return an array's initializer. C has no empty arrays, so there must be a line."""
    return "{\n" + textwrap.indent(",\n".join(lines), "  ") + "\n}"


class CProgram(Program):
    """A program whose inputs are in an array named `row`. `c_functions.py` has what it calls."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, str] = {}
        """The declaration of each table, by its name."""
        self.arrays: set[int] = set()
        """The steps that are arrays."""

    def number(self, value: float) -> str:
        return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")

    def choose(self, cases: Sequence[Case], otherwise: Operand) -> Formula:
        template = f"({'{} ? {} : ' * len(cases)}{{}})"
        return self.formula(template, *(part for case in cases for part in case), otherwise)

    def largest(self, values: Sequence[Formula]) -> Formula:
        return self.formula(f"largest({{}}, {len(values)})", self._array(values))

    def logarithm(self, x: Formula) -> Formula:
        return self.formula("log({})", x)

    def look_up(self, x: Formula, edges: Floats, values: Floats) -> Formula:
        tables = f"{self._doubles(edges)}, {self._doubles(values)}"
        return self.formula(f"look_up({{}}, {tables}, {len(edges)})", x)

    def read_number(self, column: int) -> Formula:
        return Formula(self, f"row[{column}]")

    def read_code(self, column: int, codes: TextCodes) -> Formula:
        """The caller has found the code already. NaN is a missing value, as in the other inputs."""
        code = self.read_number(column)
        return self.choose([(code >= 0.0, code)], -1.0)

    def add_trees(self, fold_model: FoldModel, features: Mapping[int, Formula]) -> list[Formula]:
        trees, is_set = fold_model.trees, fold_model.is_category[fold_model.trees.feature]
        n_splits = np.diff(trees.split_start)
        # A child is now a position among all the splits, or the complement of a row of values.
        tree, children = np.repeat(np.arange(len(trees)), n_splits), trees.children.reshape(-1, 2)
        leaves = np.where(children < 0, ~children, 0) + trees.first_leaf[tree, None]
        inner = children + trees.split_start[tree, None]
        children = np.where(children < 0, ~trees.value_row[leaves], inner)
        roots = np.where(n_splits > 0, trees.split_start[:-1], ~trees.value_row[trees.first_leaf])
        splits = _structs(
            map(self.number, trees.threshold.tolist()),
            np.searchsorted(list(features), trees.feature).tolist(),
            *children.T.tolist(),
            trees.missing_left.tolist(),
            is_set.astype(int).tolist(),
        )
        weights = map(self.number, trees.weight.tolist())
        tables = [
            self._table("struct tree", _structs(weights, roots.tolist(), trees.output.tolist())),
            str(len(trees)),
            self._table("struct split", splits),
            self._table("int32_t", _lines(trees.set_start.tolist())),
            self._table("uint16_t", _lines(trees.set_categories.tolist())),
            self._doubles(trees.values.ravel()),
            str(trees.values.shape[1]),
        ]
        arrays = self._array(list(features.values()) or [0.0]), self._array(list(fold_model.base))
        sums = self._named_array(
            self.formula(f"add_trees({', '.join(tables)}, {{}}, {{}})", *arrays)
        )
        return [self.formula(f"{{}}[{k}]", sums) for k in range(len(fold_model.base))]

    def weights_up_to(self, values: Sequence[Formula], weights: Floats) -> list[Formula]:
        array, table = self._named_array(self._array(values)), self._doubles(weights)
        template = f"weight_up_to({{}}, {{}}, {table}, {len(values)})"
        return [self.formula(template, value, array) for value in values]

    def label(self, position: int) -> Formula:
        return self.formula("{}", position)

    def _array(self, values: Sequence[Operand]) -> Formula:
        return self.formula("(double[]){{" + ", ".join(["{}"] * len(values)) + "}}", *values)

    def _named_array(self, array: Formula) -> Formula:
        name = self.named(array)
        self.arrays |= name.uses
        return name

    def _doubles(self, values: Floats) -> str:
        return self._table("double", _lines([self.number(value) for value in values.tolist()]))

    def _table(self, item_type: str, lines: list[str]) -> str:
        """Declare a table and return its name. An empty one is a null pointer."""
        if not lines:
            return "NULL"
        name = f"table_{len(self.tables)}"
        self.tables[name] = f"static const {item_type} {name}[] = {braced(lines)};\n"
        return name


def _structs(*fields: Iterable[Any]) -> list[str]:
    return ["{" + ", ".join(map(str, struct)) + "}" for struct in zip(*fields, strict=True)]


def _lines(items: Sequence[Any]) -> list[str]:
    return [", ".join(map(str, items[line])) for line in in_groups_of(_NUMBERS_A_LINE, len(items))]
