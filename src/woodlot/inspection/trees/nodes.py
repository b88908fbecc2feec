"""One tree of a model as linked nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import figure, listed
from woodlot.inspection.trees.conditions import Conditions
from woodlot.model.ensemble import FoldModel, Model
from woodlot.model.trees import Trees

_MOST_LINES = 31
_MOST_LISTED = 1023


@dataclass(frozen=True, eq=False)
class Node:
    """A split, which has two children, or a leaf, which has none.

    Attributes
    ----------
    condition
        The condition that sends a row here, such as "Income ≤ 97.5". It is empty at the root.
    takes_missing
        Whether a missing value in the parent's column comes this way.
    cover
        The weight of the training rows that came here.
    value
        A leaf's values, before the say or the learning rate. A split has their mean by cover.
    answer
        The value in words: a class, or figures.
    n_leaves
        The number of leaves below a split, or 1 for a leaf.
    leaf
        A leaf's position from the left, as `apply` gives it.
    column
        The user's column that a split reads.
    offered
        The columns that a split chose among, in a forest's trace.
    number
        The node's position in preorder, counted from 1. A trace's `why` takes it.
    """

    condition: str
    takes_missing: bool
    cover: float
    value: tuple[float, ...]
    answer: str
    n_leaves: int = 1
    leaf: int | None = None
    column: str | None = None
    offered: tuple[str, ...] = ()
    number: int = 1
    _make_children: Callable[[], tuple[Node, ...]] = field(default=tuple, repr=False)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        """The left and right nodes. They are made on first use, as a tree may have a million."""
        return self._make_children()

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[int, Node]]:
        """Yield this node and those below it in preorder, each with its depth."""
        waiting = [(0, self)]
        while waiting:
            depth, node = waiting.pop()
            yield depth, node
            if depth != max_depth:
                waiting += [(depth + 1, child) for child in reversed(node.children)]


def tree_nodes(
    model: Model,
    tree: int,
    fold_model: int = 0,
    *,
    conditions: Conditions | None = None,
    offered: Sequence[Sequence[int]] = (),
    ties: Container[int] = (),
) -> Node:
    """Return the root of a fold model's tree. Both are counted from 0.

    `offered` has features for each split, and `ties` the leaves whose class won only a tie.
    """
    chosen = model.fold_models[fold_model]
    source = _Tree(model, chosen, tree, conditions or Conditions(model, fold_model), offered, ties)
    leaves = chosen.trees.leaves_of(tree)
    return source.node(0, 1, range(leaves.stop - leaves.start), "", False)


@dataclass(frozen=True, eq=False)
class _Tree:
    """The maker of one tree's nodes. In preorder, the leaves below any node are a range."""

    model: Model
    fold_model: FoldModel
    index: int
    conditions: Conditions
    offered: Sequence[Sequence[int]]
    ties: Container[int]

    def node(
        self, split: int, number: int, leaves: range, condition: str, takes_missing: bool
    ) -> Node:
        trees = self.fold_model.trees
        first = trees.leaves_of(self.index).start
        below = slice(first + leaves.start, first + leaves.stop)
        covers, values = trees.cover[below].astype(np.float64), trees.values[trees.value_row[below]]
        cover = float(covers.sum())
        mean = covers @ values / cover if len(leaves) > 1 and cover else values[0]
        value = tuple(mean.tolist())
        answer = answer_of(self.model, value)
        if len(leaves) == 1:
            answer += " (a tie)" if leaves.start in self.ties else ""
            return Node(
                condition, takes_missing, cover, value, answer, leaf=leaves.start, number=number
            )
        feature = self.fold_model.features[trees.feature[trees.splits_of(self.index)][split]]
        return Node(
            condition,
            takes_missing,
            cover,
            value,
            answer,
            n_leaves=len(leaves),
            column=self.model.schema.names[feature.column],
            offered=tuple(map(self.conditions.name, self.offered[split])) if self.offered else (),
            number=number,
            _make_children=partial(self.children, split, number, leaves),
        )

    def children(self, split: int, number: int, leaves: range) -> tuple[Node, Node]:
        trees = self.fold_model.trees
        position = trees.splits_of(self.index).start + split
        left, right = trees.children[position].tolist()
        missing_left = self.conditions.missing_left(position)
        on_left, on_right = (self.conditions.of(position, side) for side in (True, False))
        n_left = len(leaves) - 1 if right < 0 else right - split
        return (
            self.node(left, number + 1, leaves[:n_left], on_left, missing_left),
            self.node(right, number + 2 * n_left, leaves[n_left:], on_right, not missing_left),
        )


class Place(NamedTuple):
    """Where a node is in its tree, without any of its words or figures."""

    split: int
    """The node's split within the tree, if it is no leaf."""
    number: int
    n_nodes: int
    """The number of nodes from this one down."""

    @classmethod
    def of_root(cls, trees: Trees, tree: int) -> Place:
        splits = trees.splits_of(tree)
        return cls(0, 1, 2 * (splits.stop - splits.start) + 1)

    def children(self, trees: Trees, tree: int) -> tuple[Place, ...]:
        if self.n_nodes == 1:
            return ()
        left, right = trees.children[trees.splits_of(tree).start + self.split].tolist()
        n_left = self.n_nodes - 2 if right < 0 else 2 * (right - self.split) - 1
        return (
            Place(left, self.number + 1, n_left),
            Place(right, self.number + 1 + n_left, self.n_nodes - 1 - n_left),
        )


def answer_of(model: Model, value: Sequence[float]) -> str:
    """Write a leaf's value: a class, with its share unless that is 1, or else the numbers."""
    if not model.n_classes or model.family == "boosting":
        return listed(map(figure, value), 6)
    best = int(np.argmax(value))
    return f"{model.classes[best]}" + ("" if value[best] == 1 else f" ({value[best]:.2f})")


def tree_grid(root: Node, heading: str) -> Grid:
    """Return a line for each node, down to the depth at which they would be too many."""
    max_depth, lines = _depth_within(root, _MOST_LINES), []
    for depth, node in root.walk(max_depth):
        cells = [
            str(node.number),
            "│ " * depth + (node.condition or "all rows"),
            f"{node.cover:,.1f}".removesuffix(".0"),
            ("…" if depth == max_depth else "") if node.leaf is None else str(node.leaf + 1),
            "" if node.leaf is None else node.answer,
        ]
        lines.append([*cells, listed(node.offered, 8)] if root.offered else cells)
    header = ["node", "condition", "rows", "leaf", heading]
    return Grid([*header, "columns offered"] if root.offered else header, lines, "rlrrrl")


def tree_list(root: Node) -> list[dict[str, Any]]:
    """Return the top nodes flat and in preorder, as a tree may be deeper than JSON can nest."""
    names = [attribute.name for attribute in fields(root) if attribute.repr]
    return [
        {"depth": depth} | {name: getattr(node, name) for name in names}
        for depth, node in root.walk(_depth_within(root, _MOST_LISTED))
    ]


def _depth_within(root: Node, n_nodes: int) -> int:
    """Return the greatest depth down to which the tree has at most `n_nodes` nodes."""
    depth, level, total = 0, root.children, 1
    while level and (total := total + len(level)) <= n_nodes:
        depth, level = depth + 1, tuple(child for node in level for child in node.children)
    return depth
