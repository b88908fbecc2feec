"""The values of `ccp_alpha` at which a tree loses a branch."""

import heapq

import numpy as np

from woodlot.arrays import Floats
from woodlot.estimators.compatibility.nodes import LEAF, NodeArrays


def pruning_steps(nodes: NodeArrays) -> tuple[Floats, Floats]:
    """Return the alphas in ascending order from 0, and the gain that is given up at each.

    A branch goes when alpha reaches its mean gain for a split. A split takes with it whatever is
    left below it by then, which are the parts that would have lasted longer.
    """
    gains = nodes.gains().tolist()
    left, right = nodes.children_left.tolist(), nodes.children_right.tolist()
    # By branch, a heap of its parts: minus their alpha, their gain and their number of splits.
    parts: dict[int, list[tuple[float, float, int]]] = {}
    for node in reversed(range(nodes.node_count)):
        if left[node] == LEAF:
            parts[node] = []
            continue
        fewer, heap = sorted((parts.pop(left[node]), parts.pop(right[node])), key=len)
        for part in fewer:
            heapq.heappush(heap, part)
        gain, n_splits = gains[node], 1
        while heap and -heap[0][0] >= gain / n_splits:
            _, more_gain, more_splits = heapq.heappop(heap)
            gain, n_splits = gain + more_gain, n_splits + more_splits
        heapq.heappush(heap, (-gain / n_splits, gain, n_splits))
        parts[node] = heap
    steps = np.array([(0.0, 0.0), *sorted((-alpha, gain) for alpha, gain, _ in parts[0])])
    return steps[:, 0], steps[:, 1].cumsum()
