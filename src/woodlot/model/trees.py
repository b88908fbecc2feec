"""Trees as flat, read-only arrays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats

Positions = slice | NDArray[np.int64]

OPTIONAL_BY_LEAF = ("deviation", "row_count", "variance")


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees one after another. Within each, splits and leaves are numbered apart, in preorder."""

    # One entry a tree.
    split_start: NDArray[np.int64]
    """Where each tree's splits begin, and then where all end. A tree has splits + 1 leaves."""
    output: NDArray[np.int32]
    """The first of the raw scores that the tree's leaves add to."""
    weight: Floats
    """The factor on the tree's values: the learning rate, the amount of say, or 1."""
    gain: Floats
    """The fall in impurity over all the tree's splits."""

    # One entry a split.
    feature: NDArray[np.int32]
    children: NDArray[np.int32]
    """The split's left and right child. Each is a later split of the same tree, or ~leaf."""
    threshold: Floats
    """A number goes left if it is at most this. For categories, the number of a set of them."""
    missing_left: NDArray[np.uint8]
    gain_share: NDArray[np.float32]

    # One entry a leaf.
    value_row: NDArray[np.int32]
    """The leaf's row of `values`. Leaves may share a row."""
    cover: NDArray[np.float32]
    """The weight of the training rows that reached the leaf."""
    deviation: NDArray[np.float32]
    """One quantile of the leaf's targets less its value. Only a regression forest has these."""

    values: Floats
    set_start: NDArray[np.int64]
    set_categories: NDArray[np.uint16]
    """Each set lists, ascending, the codes that go the other way from the missing values."""

    # One entry a leaf, or none if they are not known.
    row_count: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    """The number of distinct training rows that reached the leaf."""
    variance: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """The variance of the targets of the training rows that reached the leaf."""

    def __post_init__(self) -> None:
        for array in fields(self):
            getattr(self, array.name).flags.writeable = False

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def first_leaf(self) -> NDArray[np.int64]:
        """The position of each tree's first leaf."""
        return self.split_start[:-1] + np.arange(len(self))

    @property
    def tree_of_split(self) -> NDArray[np.int64]:
        """The position of each split's tree."""
        return np.repeat(np.arange(len(self)), np.diff(self.split_start))

    @property
    def tree_of_leaf(self) -> NDArray[np.int64]:
        """The position of each leaf's tree."""
        return np.repeat(np.arange(len(self)), np.diff(self.split_start) + 1)

    def splits_of(self, tree: int) -> slice:
        return slice(int(self.split_start[tree]), int(self.split_start[tree + 1]))

    def leaves_of(self, tree: int) -> slice:
        return self.leaves_between(tree, tree + 1)

    def leaves_between(self, first: int, end: int) -> slice:
        return slice(int(self.split_start[first]) + first, int(self.split_start[end]) + end)

    def categories_of(self, split: int) -> NDArray[np.uint16]:
        number = int(self.threshold[split])
        return self.set_categories[self.set_start[number] : self.set_start[number + 1]]

    def between(self, first: int, end: int) -> Trees:
        """Return the trees from `first` up to `end`. They keep all the values and the sets."""
        splits = slice(self.split_start[first], self.split_start[end])
        cut = self._cut(slice(first, end), splits, self.leaves_between(first, end))
        return replace(cut, split_start=self.split_start[first : end + 1] - splits.start)

    def take(self, trees: NDArray[np.int64]) -> Trees:
        """Return the trees at these positions. They keep all sets, but only the values in use."""
        splits = np.r_[tuple(map(self.splits_of, trees.tolist()))]
        leaves = np.r_[tuple(map(self.leaves_of, trees.tolist()))]
        sizes = self.split_start[trees + 1] - self.split_start[trees]
        return replace(
            self._cut(trees, splits, leaves),
            split_start=np.r_[0, np.cumsum(sizes)],
            values=self.values[self.value_row[leaves]],
            value_row=np.arange(len(leaves), dtype=np.int32),
        )

    def _cut(self, trees: Positions, splits: Positions, leaves: Positions) -> Trees:
        cuts = {
            **dict.fromkeys(("output", "weight", "gain"), trees),
            **dict.fromkeys(
                ("feature", "children", "threshold", "missing_left", "gain_share"), splits
            ),
            **dict.fromkeys(("value_row", "cover", *OPTIONAL_BY_LEAF), leaves),
        }
        arrays = {name: getattr(self, name) for name in cuts}
        return replace(self, **{name: a[cuts[name]] for name, a in arrays.items() if len(a)})

    def followed_by(self, later: Trees, is_category: NDArray[np.bool_]) -> Trees:
        """Return these trees and then the later ones. `is_category` marks each feature."""
        arrays = {array.name: getattr(later, array.name) for array in fields(self)}
        arrays["split_start"] = later.split_start[1:] + self.split_start[-1]
        arrays["set_start"] = later.set_start[1:] + self.set_start[-1]
        arrays["value_row"] = later.value_row + len(self.values)
        moved = later.threshold + (len(self.set_start) - 1)
        arrays["threshold"] = np.where(is_category[later.feature], moved, later.threshold)
        joined = {name: np.concatenate([getattr(self, name), v]) for name, v in arrays.items()}
        for name in OPTIONAL_BY_LEAF:
            if len(joined[name]) < len(joined["cover"]):
                joined[name] = joined[name][:0]
        return Trees(**joined)


def in_groups(starts: NDArray[np.int64], size: int) -> Iterator[tuple[int, int]]:
    """Yield the first tree and the end of each run of trees that has about `size` entries.

    `starts` says where each tree's entries begin.
    """
    _, firsts = np.unique(starts // size, return_index=True)
    return pairwise([*firsts.tolist(), len(starts)])
