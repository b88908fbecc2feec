"""Another library's trees, and their packing into Woodlot's arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.model.preorder import preorder
from woodlot.model.tree_checks import require, within
from woodlot.model.trees import Trees


@dataclass(frozen=True, kw_only=True)
class ForeignTree:
    """Another library's tree. Each array has an entry for each node, and the root is first."""

    left: NDArray[Any]
    """The node's left child, or -1 at a leaf."""
    right: NDArray[Any]
    column: NDArray[Any]
    threshold: Floats
    """The largest float64 that goes left."""
    missing_left: NDArray[Any]
    gain: NDArray[Any]
    cover: NDArray[Any]
    values: NDArray[Any]
    """The nodes' values, with a row for each node."""
    row_count: NDArray[Any] | None = None
    variance: NDArray[Any] | None = None
    categories_left: Mapping[int, NDArray[np.bool_]] = field(default_factory=dict)
    """For each split on a categorical column, whether each of its categories goes left."""
    weight: float = 1.0

    def __post_init__(self) -> None:
        arrays = [array for array in vars(self).values() if isinstance(array, np.ndarray)]
        require(
            {len(array) for array in arrays} == {len(self.left)}, "a tree's arrays differ in length"
        )
        require(len(self.left), "a tree has no nodes")


def float32_threshold(threshold: Floats) -> Floats:
    """Return the largest float64 that is at most the threshold when it is rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        above = np.nextafter(below, np.float32(np.inf))
        # Rounding treats an infinity as the next power of two.
        middle = np.clip([below, above], -(2.0**128), 2.0**128, dtype=np.float64).mean(axis=0)
        largest = np.where(
            middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf)
        )
    return np.where(threshold == np.inf, np.inf, largest)


def in_bitset(words: NDArray[Any]) -> NDArray[np.intp]:
    """Return the positions of the bits that are set in these 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def pack(trees: Sequence[ForeignTree], trees_per_round: int) -> Trees:
    def joined(name: str, nodes: Any = ..., dtype: type = np.float64) -> NDArray[Any]:
        parts = [getattr(tree, name) for tree in trees]
        return (
            np.empty(0, dtype) if parts[0] is None else np.concatenate(parts)[nodes].astype(dtype)
        )

    sizes = np.array([len(tree.left) for tree in trees])
    roots, tree_of = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(trees)), sizes)
    children = np.column_stack([joined("left", ..., np.int64), joined("right", ..., np.int64)])
    is_leaf = children[:, 0] == -1
    fault = "a tree's nodes do not form a tree"
    require(((children > 0) & (children < sizes[tree_of, None]))[~is_leaf], fault)
    children = np.where(is_leaf[:, None], -1, children + roots[tree_of, None])
    require(within(np.bincount(children[~is_leaf].ravel()), 0, 1), fault)

    order = preorder(children, roots)
    splits, leaves = order[~is_leaf[order]], order[is_leaf[order]]
    split_start = np.searchsorted(tree_of[splits], np.arange(len(trees) + 1))
    number = np.empty(len(children), np.int32)
    number[splits] = np.arange(len(splits)) - split_start[tree_of[splits]]
    number[leaves] = ~(np.arange(len(leaves)) - split_start[tree_of[leaves]] - tree_of[leaves])

    threshold, missing_left = joined("threshold", splits), joined("missing_left", splits, bool)
    goes_left = {
        root + node: is_left
        for root, tree in zip(roots.tolist(), trees, strict=True)
        for node, is_left in tree.categories_left.items()
    }
    on_sets = np.flatnonzero(np.isin(splits, list(goes_left)))
    sets = [np.flatnonzero(goes_left[splits[k]] != missing_left[k]) for k in on_sets]
    threshold[on_sets] = np.arange(len(sets))

    gains = joined("gain", splits).clip(0, float(np.finfo(np.float32).max))
    gain = np.bincount(tree_of[splits], gains, len(trees)).astype(np.float64)
    values, value_row = _shared_rows(joined("values", leaves))
    return Trees(
        split_start=split_start,
        output=np.arange(len(trees), dtype=np.int32) % trees_per_round,
        weight=np.array([tree.weight for tree in trees], np.float64),
        gain=gain,
        feature=joined("column", splits, np.int32),
        children=number[children[splits]],
        threshold=threshold,
        missing_left=missing_left.astype(np.uint8),
        gain_share=(gains / np.where(gain > 0, gain, 1)[tree_of[splits]]).astype(np.float32),
        value_row=value_row,
        cover=joined("cover", leaves, np.float32),
        deviation=np.empty(0, np.float32),
        values=values,
        set_start=np.cumsum([0, *map(len, sets)], dtype=np.int64),
        set_categories=np.concatenate([np.empty(0, int), *sets]).astype(np.uint16),
        row_count=joined("row_count", leaves, np.uint32),
        variance=joined("variance", leaves, np.float32),
    )


def _shared_rows(values: Floats) -> tuple[Floats, NDArray[np.int32]]:
    """Return the distinct values and each leaf's row. Pure leaves of one class share a row."""
    width = values.shape[1]
    is_pure = (np.count_nonzero(values, axis=1) == 1) & (values.max(axis=1) == 1)
    if width == 1 or is_pure.sum() < width:
        return values, np.arange(len(values), dtype=np.int32)
    rows = np.where(is_pure, values.argmax(axis=1), width - 1 + np.cumsum(~is_pure))
    return np.r_[np.eye(width), values[~is_pure]], rows.astype(np.int32)
