"""A term's table as one balanced tree, with a leaf for each of its cells."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.model.axes import MISSING, Axis, Groups
from woodlot.model.trees import Trees
from woodlot.tuning.additive.tables import TermTable, means_of

Block = tuple[slice, ...]
"""The cells of a table that reach a node: a run of them on each axis."""


class _TreeBuilder:
    """Collects the arrays of one fold model's trees, a table at a time."""

    def __init__(self) -> None:
        self._split_start, self._gains = [0], list[float]()
        self._features, self._children = list[int](), list[list[int]]()
        self._thresholds, self._missing_left = list[float](), list[bool]()
        self._sets = list[NDArray[np.intp]]()
        self._values, self._covers, self._counts = list[Floats](), list[float](), list[float]()

    def add(self, table: TermTable) -> None:
        values, counts, covers = table.values, table.counts, table.covers
        first_split, first_leaf = len(self._features), len(self._values)

        def explained(block: Block) -> float:
            cells = tuple(range(len(block)))
            sums = (values[block] * table.weights[block]).sum(cells)
            return float((sums * means_of(sums, table.weights[block].sum(cells))).sum())

        def add_node(block: Block) -> int:
            number = next((k for k, run in enumerate(block) if run.stop - run.start > 1), None)
            if number is None or not (counts[block].any() or values[block].any()):
                self._values.append(values[tuple(run.start for run in block)])
                self._covers.append(covers[block].sum())
                self._counts.append(counts[block].sum())
                return ~(len(self._values) - 1 - first_leaf)
            left, right = self._add_split(table.axes[number], block[number])
            sides = [(*block[:number], run, *block[number + 1 :]) for run in (left, right)]
            split = len(self._features) - 1
            self._gains.append(max(0.0, sum(map(explained, sides)) - explained(block)))
            self._children[split] = list(map(add_node, sides))
            return split - first_split

        add_node(tuple(slice(0, len(axis)) for axis in table.axes))
        self._split_start.append(len(self._features))

    def trees(self) -> Trees:
        starts, gains = np.array(self._split_start, np.int64), np.array(self._gains)
        tree_of_split = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        by_tree = np.bincount(tree_of_split, gains, len(starts) - 1).astype(np.float64)
        return Trees(
            split_start=starts,
            output=np.zeros(len(by_tree), np.int32),
            weight=np.ones(len(by_tree)),
            gain=by_tree,
            feature=np.array(self._features, np.int32),
            children=np.array(self._children, np.int32).reshape(-1, 2),
            threshold=np.array(self._thresholds, np.float64),
            missing_left=np.array(self._missing_left, np.uint8),
            gain_share=means_of(gains, by_tree[tree_of_split]).astype(np.float32),
            value_row=np.arange(len(self._values), dtype=np.int32),
            cover=np.array(self._covers, np.float32),
            deviation=np.empty(0, np.float32),
            values=np.array(self._values),
            set_start=np.cumsum([0, *map(len, self._sets)], dtype=np.int64),
            set_categories=np.concatenate([[], *self._sets]).astype(np.uint16),
            row_count=np.array(self._counts, np.uint32),
        )

    def _add_split(self, axis: Axis, run: slice) -> tuple[slice, slice]:
        """Part the missing values from the others, or else halve a run of cells."""
        middle = (run.start + run.stop) // 2
        left, right = slice(run.start, middle), slice(middle, run.stop)
        if run.start == MISSING:
            left, right = slice(1, run.stop), slice(MISSING, 1)
        if isinstance(axis, Groups):
            self._thresholds.append(len(self._sets))
            self._sets.append(np.flatnonzero((left.start <= axis.cells) & (axis.cells < left.stop)))
        else:
            self._thresholds.append(axis.examples()[left.stop - 1])
        self._features.append(axis.feature)
        self._missing_left.append(False)
        self._children.append([])
        return left, right


def trees_of(tables: Sequence[TermTable]) -> Trees:
    builder = _TreeBuilder()
    for table in tables:
        builder.add(table)
    return builder.trees()
