"""One tree of a model as linked nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from woodlot.inspection.conditions import Conditions
from woodlot.inspection.display import Grid
from woodlot.inspection.words import figure, listed
from woodlot.model.ensemble import Model

_MOST_LINES = 31


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A split, which has two children, or a leaf, which has none."""

    condition: str
    """What sends a row here from the parent, such as "Income ≤ 97.5". Empty at the root."""
    takes_gaps: bool
    """Whether a gap in the parent's column comes this way."""
    cover: float
    """The weight of the training rows that came here."""
    value: tuple[float, ...]
    """A leaf's values, before the say or the learning rate. For a split, their mean by cover."""
    answer: str
    """The value in words: a class, or figures."""
    leaf: int | None = None
    """A leaf's position from the left, as `apply` gives it."""
    column: str | None = None
    """The user's column that a split reads."""
    offered: tuple[str, ...] = ()
    """In a forest's trace, the columns that a split chose among."""
    children: tuple[Node, ...] = field(default=(), repr=False)

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[int, Node]]:
        """This node and those below it, each with its depth, in preorder."""
        waiting = [(0, self)]
        while waiting:
            depth, node = waiting.pop()
            yield depth, node
            if depth != max_depth:
                waiting += [(depth + 1, child) for child in reversed(node.children)]

    def to_list(self) -> list[dict[str, Any]]:
        """Flat and in preorder, since a tree may be deeper than JSON can nest."""
        names = ("condition", "takes_gaps", "cover", "value", "answer", "leaf", "column", "offered")
        return [
            {"depth": depth} | {name: getattr(node, name) for name in names}
            for depth, node in self.walk()
        ]


def tree_nodes(
    model: Model,
    tree: int,
    member: int = 0,
    *,
    conditions: Conditions | None = None,
    offered: Sequence[Sequence[int]] = (),
) -> Node:
    """The root of a member's tree, both counted from 0. `offered` has features for each split."""
    trees, features = model.members[member].trees, model.members[member].features
    conditions = conditions or Conditions(model, member)
    first, leaves = trees.splits_of(tree).start, trees.leaves_of(tree)
    children = trees.children[trees.splits_of(tree)].tolist()
    values = trees.values[trees.value_row[leaves]].tolist()
    covers = trees.cover[leaves].tolist()
    below: dict[int, tuple[Node, Node]] = {}

    def node(number: int, condition: str, takes_gaps: bool) -> Node:
        if number < 0:
            value = tuple(values[~number])
            answer = answer_of(model, value)
            return Node(condition, takes_gaps, covers[~number], value, answer, leaf=~number)
        left, right = pair = below.pop(number)
        cover = left.cover + right.cover
        share = right.cover / cover if cover else 0.5
        value = tuple(a + (b - a) * share for a, b in zip(left.value, right.value, strict=True))
        return Node(
            condition,
            takes_gaps,
            cover,
            value,
            answer_of(model, value),
            column=model.schema.names[features[trees.feature[first + number]].column],
            offered=tuple(map(conditions.name, offered[number])) if offered else (),
            children=pair,
        )

    # A split's children come after it, so no recursion is needed however deep the tree.
    for split, (left, right) in reversed(list(enumerate(children))):
        gap_left = bool(trees.gap_left[first + split])
        below[split] = (
            node(left, conditions.of(first + split, True), gap_left),
            node(right, conditions.of(first + split, False), not gap_left),
        )
    return node(0 if children else ~0, "", False)


def answer_of(model: Model, value: Sequence[float]) -> str:
    """A class, with its share unless that is all; otherwise the figures themselves."""
    if model.classes is None or model.family == "boosting":
        return listed(map(figure, value), 6)
    best = int(np.argmax(value))
    return f"{model.classes[best]}" + ("" if value[best] == 1 else f" ({value[best]:.2f})")


def tree_grid(root: Node, heading: str) -> Grid:
    """A line for each node, down to the depth at which they would become too many."""
    n_lines = np.cumsum(np.bincount([depth for depth, _ in root.walk(_MOST_LINES)]))
    max_depth = int(n_lines.searchsorted(_MOST_LINES, "right")) - 1
    lines = []
    for depth, node in root.walk(max_depth):
        cells = [
            "│ " * depth + (node.condition or "all rows"),
            f"{node.cover:,.1f}".removesuffix(".0"),
            ("…" if depth == max_depth else "") if node.leaf is None else str(node.leaf + 1),
            "" if node.leaf is None else node.answer,
        ]
        lines.append([*cells, listed(node.offered, 8)] if root.offered else cells)
    header = ["node", "rows", "leaf", heading, *(["columns offered"] if root.offered else [])]
    return Grid(header, lines, "lrrrl")
