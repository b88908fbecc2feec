"""The random choices that the core makes at a node, worked out again from the node's key.

They follow `feature_sampler.hpp`, `cut.hpp` and `category_order.hpp` in cpp/tree.
"""

import numpy as np
from numpy.typing import NDArray

from woodlot._core import child_key, permutation

_MOST_SWAPPED = 1024


def root_key(key: int, *numbers: int) -> int:
    """Return the key of a tree's root, from its loop's key and the numbers that name the tree."""
    for number in (*numbers, 0):
        key = child_key(key, number)
    return key


def side_key(node_key: int, is_left: bool) -> int:
    """Return the key of one of a node's children."""
    return child_key(node_key, 0 if is_left else 1)


def shuffled_features(node_key: int, features: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the features in the order in which the node draws them."""
    if len(features) > _MOST_SWAPPED:
        return features[permutation(child_key(node_key, 2), len(features))]
    return features[_shuffled(node_key, 2, len(features), len(features))]


def random_cut(node_key: int, feature: int, n_choices: int) -> int:
    """Return which of a feature's possible cuts the node tries, counted from 0."""
    return _below(_cut_key(node_key, feature), n_choices)


def shuffled_categories(node_key: int, feature: int, n_categories: int) -> list[int]:
    """Return the places of a node's categories, with those on the left of its random cut first."""
    n_left = random_cut(node_key, feature, n_categories - 1) + 1
    return _shuffled(_cut_key(node_key, feature), 0, n_categories, n_left)


def _cut_key(node_key: int, feature: int) -> int:
    return child_key(node_key, 2**32 + feature)


def _below(key: int, bound: int) -> int:
    return key * bound >> 64


def _shuffled(key: int, first_draw: int, size: int, n_draws: int) -> list[int]:
    """Return the numbers below `size`, after this many steps of a Fisher-Yates shuffle."""
    order = list(range(size))
    for i in range(n_draws):
        pick = i + _below(child_key(key, first_draw + i), size - i)
        order[i], order[pick] = order[pick], order[i]
    return order
