"""Everything that the core assumes of a fold model's trees, and does not check for itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.model.archive import Damage
from woodlot.model.trees import OPTIONAL_BY_LEAF, Trees, in_groups

MAX_LEAVES = 2**31 - 1

_SPLITS_AT_ONCE = 1 << 16
"""Trees are checked in groups whose working arrays stay in cache."""


def require(holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise Damage(fault)


def within(array: NDArray[Any], least: float, most: float) -> bool:
    """Tell whether every value lies within the bounds. NaN never does."""
    return not array.size or (least <= array.min().item() and array.max().item() <= most)


def is_finite(array: NDArray[Any], least: float = -np.inf) -> bool:
    most = float(np.finfo(np.float64).max)
    return within(array, max(least, -most), most)


def check_trees(trees: Trees, n_codes: NDArray[np.int64], n_outputs: int) -> None:
    """Raise `Damage` if the trees are invalid. `n_codes` is 0 for a feature without categories."""
    _check_sizes(trees)
    width = trees.values.shape[1]
    require(width and within(trees.output, 0, n_outputs - width), "a tree adds to no known score")
    require(within(trees.feature, 0, len(n_codes) - 1), "a split is on no known feature")
    require(within(trees.value_row, 0, len(trees.values) - 1), "a leaf has no value")
    require(within(trees.missing_left, 0, 1), "a split sends missing values neither left nor right")
    require(within(trees.threshold, -np.inf, np.inf), "a threshold is not a number")
    for name in ("values", "deviation", "gain", "gain_share"):
        require(is_finite(getattr(trees, name)), f"the trees' {name} are not all finite")
    # A cover may be too small for 32 bits, so zero is allowed. The core puts a floor under it.
    for name in ("weight", "cover"):
        require(is_finite(getattr(trees, name), 0), f"a {name} is negative or not finite")
    # The variance of huge targets is infinite in 32 bits.
    require(within(trees.variance, 0, np.inf), "a variance is negative or not a number")
    _check_sets(trees, n_codes)

    for first, end in in_groups(trees.split_start[:-1], _SPLITS_AT_ONCE):
        starts = trees.split_start[first : end + 1]
        _check_preorder(trees.children[starts[0] : starts[-1]], starts - starts[0])


def _check_sizes(trees: Trees) -> None:
    n_trees, n_splits = len(trees), len(trees.feature)
    n_leaves = n_trees + n_splits
    require(n_trees and n_leaves <= MAX_LEAVES, "a fold model has no trees, or too many leaves")
    require(
        len(trees.split_start) - 1 == len(trees.output) == len(trees.gain) == n_trees
        and trees.children.shape == (n_splits, 2)
        and len(trees.threshold) == len(trees.missing_left) == len(trees.gain_share) == n_splits
        and len(trees.value_row) == len(trees.cover) == n_leaves
        and all(len(getattr(trees, name)) in (0, n_leaves) for name in OPTIONAL_BY_LEAF),
        "the trees' arrays differ in length",
    )
    require(_divides(trees.split_start, n_splits), "the trees do not share out the splits")


def _divides(starts: NDArray[np.int64], total: int) -> bool:
    ascends = np.all(starts[:-1] <= starts[1:])
    return bool(len(starts) and starts[0] == 0 and starts[-1] == total and ascends)


def _check_sets(trees: Trees, n_codes: NDArray[np.int64]) -> None:
    starts, categories = trees.set_start, trees.set_categories
    require(_divides(starts, len(categories)), "the sets do not share out their categories")
    is_first = np.zeros(len(categories) + 1, bool)
    is_first[starts] = True
    require((categories[:-1] < categories[1:]) | is_first[1:-1], "a set's categories do not ascend")

    splits = np.flatnonzero((n_codes > 0).take(trees.feature))
    has_set_each = np.array_equal(trees.threshold[splits], np.arange(len(starts) - 1))
    require(has_set_each, "the splits on categories do not each have their own set")
    filled = starts[:-1] < starts[1:]
    highest = categories[starts[1:][filled] - 1]
    require(highest < n_codes[trees.feature[splits[filled]]], "a set holds no known category")


def _check_preorder(children: NDArray[np.int32], starts: NDArray[np.int64]) -> None:
    """Check that each tree's nodes are numbered in preorder.

    By induction from the last split, each split then covers a run of splits and a run of leaves.
    A root's runs are its whole tree, so every node is reached, and by one path only.
    """
    fault = "a tree's nodes are not numbered in preorder"
    sizes = np.diff(starts)
    first, size = np.repeat(starts[:-1], sizes), np.repeat(sizes, sizes)
    number = np.arange(len(children)) - first
    left, right = np.ascontiguousarray(children.T, np.int64)
    require((left < 0) | ((left == number + 1) & (left < size)), fault)
    require((right < 0) | ((right > number) & (right < size)), fault)

    lowest, highest = _outermost_leaves(left, first), _outermost_leaves(right, first)
    end_of_left = np.where(left < 0, ~left, highest.take(first + left, mode="clip"))
    start_of_right = np.where(right < 0, ~right, lowest.take(first + right, mode="clip"))
    require(end_of_left + 1 == start_of_right, fault)
    require((right < 0) | (right == number + start_of_right - lowest), fault)
    roots = number == 0
    require((lowest[roots] == 0) & (highest[roots] == size[roots]), fault)


def _outermost_leaves(child: NDArray[np.int64], first: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the leaf that each split reaches by keeping to one side, in strides that double."""
    reached = np.where(child < 0, np.arange(len(child)), first + child)
    while not np.array_equal(further := reached.take(reached), reached):
        reached = further
    return ~child.take(reached)
