"""A slow, obvious grower on floats: no bins, no histograms, no fixed point.

Each row has a weight and a vector of values: its target or its class's indicator, times its
weight; or, for Newton, its hessian and its residuals.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import xlogy

TIE = 1e-9
"""Gains that differ by less than this share are equal."""
MOST_ORDERS = 4


@dataclass(frozen=True)
class Limits:
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    min_impurity_decrease: float = 0.0
    l2_regularization: float = 0.0
    max_features: int | None = None


@dataclass
class Split:
    gain: float
    feature: int
    goes_left: np.ndarray
    threshold: float = np.nan
    missing_left: bool | None = None
    """The side that missing values take, or None if the node has none."""
    share: float = 1.0
    """The share of its gain with which the split competes."""


@dataclass
class Node:
    rows: np.ndarray
    depth: int = 0
    key: int = 0
    split: Split | None = None
    children: list = field(default_factory=list)

    def preorder(self):
        yield self
        for child in self.children:
            yield from child.preorder()


def child_key(parent, index):
    """SplitMix64."""
    z = (parent + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def first_best(gains):
    return int(np.argmax(gains >= gains.max() - TIE * abs(gains.max()) - 1e-20))


def threshold_between(low, high):
    """Return the last float64 that rounds to the middle float32, if one lies between the two."""
    ends = np.float32([low, high])
    middle = np.float32(exact := ends.mean(dtype=float))
    middle = np.nextafter(middle, np.float32(-np.inf)) if float(middle) > exact else middle
    if not ends[0] < middle < ends[1]:
        return low / 2 + high / 2
    tie = (float(middle) + float(np.nextafter(middle, np.float32(np.inf)))) / 2
    return tie if np.float32(tie) == middle else np.nextafter(tie, -np.inf)


@dataclass
class Grower:
    columns: np.ndarray
    """A row for each feature. A category is its code, and a gap is NaN."""
    is_category: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    criterion: str
    limits: Limits = field(default_factory=Limits)
    shuffle: bool = False
    cautious_sets: bool = False

    def grow(self, rows, tree_key=0):
        """Best first, which without a limit on leaves gives the same tree as depth first."""
        self.total_weight = self.weights[rows].sum()
        root = self.node(rows, 0, child_key(tree_key, 0))
        leaves = [root]
        while len(leaves) != self.limits.max_leaf_nodes:
            gains = np.array([leaf.split.gain if leaf.split else -np.inf for leaf in leaves])
            if gains.max() == -np.inf:
                break
            node = leaves.pop(first_best(gains))
            for side, chosen in enumerate([node.split.goes_left, ~node.split.goes_left]):
                key = child_key(node.key, side)
                node.children.append(self.node(node.rows[chosen], node.depth + 1, key))
            leaves += node.children
        return root

    def node(self, rows, depth, key):
        node, limits = Node(rows, depth, key), self.limits
        means = self.values[rows] / self.weights[rows, None]
        is_pure = np.allclose(means, means[0], rtol=1e-6 if self.criterion == "newton" else 1e-14)
        if is_pure or depth == limits.max_depth or len(rows) < limits.min_samples_split:
            return node
        splits = []
        for rank, feature in enumerate(self.order_of_features(key)):
            if splits and rank >= (limits.max_features or np.inf):
                break
            search = self.set_splits if self.is_category[feature] else self.threshold_splits
            splits += search(feature, rows)
        if splits:
            best = splits[first_best(np.array([split.gain * split.share for split in splits]))]
            if best.gain >= limits.min_impurity_decrease * self.total_weight:
                node.split = best
        return node

    def order_of_features(self, key):
        order = list(range(len(self.columns)))
        if self.shuffle or (self.limits.max_features or len(order)) < len(order):
            for i in range(len(order)):
                pick = i + (child_key(key, 2 + i) * (len(order) - i) >> 64)
                order[i], order[pick] = order[pick], order[i]
        return order

    def sums_by_value(self, x, rows):
        """Return the distinct values with NaN last, each row's place among them, and their sums."""
        distinct, places = np.unique(x, return_inverse=True)
        terms = [*self.values[rows].T, self.weights[rows], np.ones(len(rows))]
        return distinct, places, np.column_stack([np.bincount(places, term) for term in terms])

    def purity(self, sums):
        """Return minus the weighted impurity, but for a term that no split changes."""
        values, weight = sums[..., :-2], sums[..., -2]
        if self.criterion == "entropy":
            values = np.maximum(values, 0)
            return xlogy(values, values / weight[..., None]).sum(axis=-1) / np.log(2)
        return (values**2).sum(axis=-1) / (weight + self.limits.l2_regularization)

    def gains(self, left, total):
        """Return the gain for each left side's sums, or minus infinity for a forbidden split."""
        right = total - left
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = self.purity(left) + self.purity(right) - self.purity(total)
        gains[gains < 1e-12 * abs(self.purity(total))] = 0.0
        allowed = np.minimum(left[:, -1], right[:, -1]) >= self.limits.min_samples_leaf
        if self.criterion == "newton":
            allowed &= gains > 0
        return np.where(allowed, gains, -np.inf)

    def threshold_splits(self, feature, rows):
        x = self.columns[feature, rows]
        distinct, _, sums = self.sums_by_value(x, rows)
        total, has_gaps = sums.sum(axis=0), bool(np.isnan(distinct[-1]))
        left = np.cumsum(sums, axis=0)[:-1]
        # Each threshold is tried with the gaps on the right, and then on the left.
        gaps_right = self.gains(left, total)
        gaps_left = self.gains(left + sums[-1], total) if has_gaps else gaps_right
        gains = np.column_stack([gaps_right, gaps_left]).ravel()
        if not np.isfinite(gains).any():
            return []
        cut, missing_left = divmod(first_best(gains), 2)
        low, high = distinct[cut], distinct[cut + 1]
        threshold = np.inf if np.isnan(high) else threshold_between(low, high)
        goes_left = np.where(np.isnan(x), bool(missing_left), x <= threshold)
        side = bool(missing_left) if has_gaps else None
        return [Split(gains.max(), feature, goes_left, threshold, side)]

    def set_splits(self, feature, rows):
        """Find the best run of the levels in the order of their means. Missing is one level."""
        distinct, places, sums = self.sums_by_value(self.columns[feature, rows], rows)
        total, splits = sums.sum(axis=0), []
        excess = sums[:, :-2] / sums[:, -2:-1] - total[:-2] / total[-2]
        shrunk, share = excess, 1.0
        if self.cautious_sets:
            weights, ten_rows = sums[:, -2:-1], 10 * total[-2] / total[-1]
            shrunk, share = excess * weights / (weights + ten_rows), min(1, 3 / len(distinct))
        for value in self.values_to_order_by(excess, sums[:, -2], total):
            order = np.argsort(shrunk[:, value].round(9), kind="stable")
            gains = self.gains(np.cumsum(sums[order], axis=0)[:-1], total)
            if np.isfinite(gains).any():
                left = order[: first_best(gains) + 1]
                side = len(distinct) - 1 in left if np.isnan(distinct[-1]) else None
                goes_left = np.isin(places, left)
                splits.append(
                    Split(gains.max(), feature, goes_left, missing_left=side, share=share)
                )
        return splits

    def values_to_order_by(self, excess, weights, total):
        if self.criterion == "gini" and self.values.shape[1] == 2:
            return [1]
        present = np.arange(excess.shape[1])
        if self.criterion in ("gini", "entropy"):
            present = np.flatnonzero(total[:-2])
        if len(present) <= 2 or len(weights) == 2:
            return present[:1]
        if len(present) <= MOST_ORDERS:
            return present
        spreads = weights @ excess[:, present] ** 2
        return present[np.argsort(-spreads, kind="stable")[:MOST_ORDERS]]
