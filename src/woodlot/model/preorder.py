"""Putting trees' nodes in preorder, whatever their numbers are."""

import numpy as np
from numpy.typing import NDArray


def preorder(children: NDArray[np.int64], roots: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the nodes that the roots lead to: each node, then its left subtree, then its right.

    A child is -1 where there is none. No node may have two parents, and no root any.
    """
    levels = [roots]
    while len(below := children[levels[-1]][children[levels[-1]] >= 0]):
        levels.append(below)
    # The last entry of each is for the child -1.
    size, position = np.zeros((2, len(children) + 1), np.int64)
    for level in reversed(levels):
        size[level] = 1 + size[children[level]].sum(axis=1)
    position[roots] = np.cumsum(size[roots]) - size[roots]
    for level in levels:
        first, second = children[level].T
        position[first] = position[level] + 1
        position[second] = position[level] + 1 + size[first]
    reached = np.concatenate(levels)
    order = np.empty_like(reached)
    order[position[reached]] = reached
    return order
