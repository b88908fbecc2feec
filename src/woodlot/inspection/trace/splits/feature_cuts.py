"""The cuts of one feature at one node, and which of them the tree tried.

These are the rules of cpp/cpu/split and cpp/tree/category_order.hpp.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Mask
from woodlot.backend.node_draws import random_cut, shuffled_categories
from woodlot.inspection.trace.splits.criteria import COUNT, VALUES, WEIGHT, Criterion
from woodlot.inspection.trace.splits.growth import Growth
from woodlot.inspection.trees.conditions import Question

Places = NDArray[np.intp]

_MOST_ORDERS = 4
_FREE_CATEGORIES, _EXTRA_ROWS = 3, 10
_MOST_UNPOOLED_CATEGORIES, _FEWEST_ROWS_IN_CATEGORY = 12, 10
_MOST_FOR_ALL_SETS = 5
"""With up to this many categories, the sets that the tree did not try are listed too."""


@dataclass(frozen=True, eq=False)
class FeatureCuts:
    """The sums on each side of each cut. Of two cuts with one gain, the tree takes the earlier."""

    feature: int
    left: Floats
    right: Floats
    is_tried: Mask
    share_of_gain: float = field(default=1.0, kw_only=True)
    """The share of its gain with which a cut competes against those of other features."""

    def question(self, cut: int) -> Question:
        """Return a question that is true of the side by which a cut is named."""
        raise NotImplementedError

    def is_turned(self, cut: int) -> bool:
        """Tell whether a cut is named by its right side."""
        return False

    def position_of(self, asked: Question) -> int:
        """Return the cut that divides the node's rows as the tree's own split does."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Thresholds(FeatureCuts):
    growth: Growth
    last_left: Places
    first_right: Places
    """Each cut's first bin on the right, or 0 if only missing values go there."""
    missing_left: Mask

    def question(self, cut: int) -> Question:
        bins = int(self.last_left[cut]), int(self.first_right[cut])
        threshold = self.growth.matrix.threshold(self.feature, *bins)
        return Question(self.feature, threshold, bool(self.missing_left[cut]))

    def position_of(self, asked: Question) -> int:
        goes_left = bins_on_the_left(self.growth, asked)
        is_within = goes_left[self.last_left]
        if self.missing_left.any() and asked.missing_left:
            return int(np.flatnonzero(self.missing_left & is_within).max(initial=0))
        return int(np.flatnonzero(~self.missing_left & is_within).max(initial=0))


@dataclass(frozen=True, eq=False)
class _Sets(FeatureCuts):
    members: list[Places]
    """The bins of each category that stands alone, and then of any pool of missing and rare."""
    sets: list[Places]
    """The categories on the left of each cut, as places in `members`."""

    def question(self, cut: int) -> Question:
        is_left = np.bincount(self.sets[cut], minlength=len(self.members)) > 0
        is_left ^= self.is_turned(cut)
        missing_left = bool(is_left[-1] and self.members[-1][0] == 0)
        apart = [self.members[place] for place in np.flatnonzero(is_left != missing_left)]
        return Question(self.feature, 0.0, missing_left, np.sort(np.concatenate(apart)) - 1)

    def is_turned(self, cut: int) -> bool:
        """The side with fewer categories names a set, or else the one without the first of them."""
        excess = 2 * len(self.sets[cut]) - len(self.members)
        return excess > 0 or (excess == 0 and 0 in self.sets[cut])

    def position_of(self, asked: Question) -> int:
        return 0


def bins_on_the_left(growth: Growth, asked: Question) -> Mask:
    """Tell for each of a feature's bins whether a split sends it to the left."""
    matrix, feature = growth.matrix, asked.feature
    goes_left = np.full(max(2, matrix.count_bins(feature)), asked.missing_left)
    if matrix.features[feature].reading == "category":
        goes_left[asked.categories.astype(np.intp) + 1] = not asked.missing_left
    else:
        last_left = matrix.bins[feature].bounds.searchsorted(asked.threshold, "right")
        goes_left[1:] = (np.arange(1, len(goes_left)) <= last_left) | (asked.threshold == np.inf)
    return goes_left


def feature_cuts(
    growth: Growth,
    criterion: Criterion,
    node_key: int,
    feature: int,
    bins: NDArray[Any],
    asked: Question | None,
) -> FeatureCuts | None:
    """List a feature's cuts of the rows in these bins, or return None if it cannot divide them.

    `asked` is the tree's own split of the node, if that is on this feature.
    """
    sums = criterion.sums_by_bin(bins, int(bins.max()) + 1)
    if np.count_nonzero(sums[:, COUNT]) < 2:
        return None
    if growth.matrix.features[feature].reading == "category":
        return _sets(growth, criterion, node_key, feature, sums, asked)
    return _thresholds(growth, node_key, feature, sums)


def _thresholds(growth: Growth, node_key: int, feature: int, sums: Floats) -> FeatureCuts:
    """List a cut after each bin. With missing values, each is listed with them on either side."""
    occupied, has_missing = np.flatnonzero(sums[1:, COUNT]) + 1, bool(sums[0, COUNT])
    last_left, first_right = occupied.copy(), np.append(occupied[1:], 0)
    is_tried = np.full(len(occupied), not growth.settings.random_thresholds)
    if growth.settings.random_thresholds:
        n_choices = int(occupied[-1] - occupied[0]) + has_missing
        drawn = occupied[0] + random_cut(node_key, feature, n_choices)
        place = occupied.searchsorted(drawn, "right") - 1
        is_tried[place], last_left[place] = True, drawn
        first_right[place] = drawn + 1 if drawn < occupied[-1] else 0

    places = np.arange(2 * len(occupied) - 1) // 2 if has_missing else np.arange(len(occupied) - 1)
    missing_left = (np.arange(len(places)) % 2 == 1) & has_missing
    below, above = _running_sums(sums[occupied])
    left = below[places] + np.outer(missing_left, sums[0])
    right = above[places] + np.outer(~missing_left, sums[0])
    bins = last_left[places], first_right[places]
    return _Thresholds(feature, left, right, is_tried[places], growth, *bins, missing_left)


def _sets(
    growth: Growth,
    criterion: Criterion,
    node_key: int,
    feature: int,
    sums_by_bin: Floats,
    asked: Question | None,
) -> FeatureCuts | None:
    """List the sets of categories: the tree's own, those that it tried, and then any others."""
    members = _categories(sums_by_bin[:, COUNT], growth.settings.pool_rare_categories)
    if (n := len(members)) < 2:
        return None
    sums = sums_by_bin[[bins[0] for bins in members]]
    sums[-1] = sums_by_bin[members[-1]].sum(axis=0)
    # Each run is an order of the categories, the sizes of the sets that begin it, and whether the
    # tree tried those sets.
    runs: list[tuple[Places, Places, bool]] = []
    if asked:
        is_left = bins_on_the_left(growth, asked)[[bins[0] for bins in members]]
        runs.append((np.argsort(~is_left, kind="stable"), np.array([max(1, is_left.sum())]), True))
    is_random, is_cautious = growth.settings.random_thresholds, growth.settings.cautious_sets
    if is_random:
        size = random_cut(node_key, feature, n - 1) + 1
        runs.append((np.array(shuffled_categories(node_key, feature, n)), np.array([size]), True))
    for order in _orders_by_mean(criterion, sums, is_cautious):
        runs.append((order, np.arange(1, n), not is_random))
    for size in range(1, n // 2 + 1) if n <= _MOST_FOR_ALL_SETS else ():
        for some in combinations(range(n), size):
            order = np.array([*some, *(place for place in range(n) if place not in some)])
            runs.append((order, np.array([size]), False))

    cuts = _distinct_sets(feature, members, sums, runs)
    is_discounted = is_cautious and not is_random
    return replace(cuts, share_of_gain=min(1.0, _FREE_CATEGORIES / n)) if is_discounted else cuts


def _categories(counts: Floats, pools_rare: bool) -> list[Places]:
    """Return the bins of each category that stands alone, and then those that go as one."""
    occupied = np.flatnonzero(counts[1:]) + 1
    is_rare = counts[occupied] < _FEWEST_ROWS_IN_CATEGORY
    is_rare &= pools_rare and len(occupied) > _MOST_UNPOOLED_CATEGORIES
    pool = np.append(0, occupied[is_rare])
    return [*occupied[~is_rare, None], *([pool] if counts[pool].any() else [])]


def _orders_by_mean(criterion: Criterion, sums: Floats, is_cautious: bool) -> list[Places]:
    """Return the categories in order of their mean, for each value that they are ordered by."""
    total, weights = sums.sum(axis=0), sums[:, [WEIGHT]]
    chosen = criterion.values_to_order_by(total)
    values, tiny = sums[:, VALUES][:, chosen], np.finfo(np.float64).tiny
    mean = values.sum(axis=0) / max(total[WEIGHT], tiny)
    smoothing = _EXTRA_ROWS * total[WEIGHT] / total[COUNT] if is_cautious else 0.0
    with np.errstate(over="ignore"):
        excess = (values + mean * smoothing) / np.maximum(weights + smoothing, tiny) - mean
    if len(chosen) <= 2 or len(sums) == 2:
        excess = excess[:, :1]
    elif len(chosen) > _MOST_ORDERS:
        weights = np.maximum(weights + criterion.l2, tiny)
        expected = values.sum(axis=0) / (total[WEIGHT] + criterion.l2) * weights
        spreads = (np.square(values - expected) / weights).sum(axis=0)
        excess = excess[:, np.argsort(-spreads, kind="stable")[:_MOST_ORDERS]]
    # The core compares the means as float32, in a unit that is a power of two.
    excess = np.ldexp(excess, -np.frexp(np.abs(excess).max())[1]).astype(np.float32)
    return list(np.argsort(excess.T, axis=1, kind="stable"))


def _distinct_sets(
    feature: int, members: list[Places], sums: Floats, runs: list[tuple[Places, Places, bool]]
) -> _Sets:
    """Return the runs' sets, without any that divides the categories as an earlier one does."""
    # A set's signature is the sum of its categories' random numbers, which wraps round.
    numbers = np.random.default_rng(0).integers(2**64, size=len(members), dtype=np.uint64)
    signatures = np.concatenate([numbers[order].cumsum()[sizes - 1] for order, sizes, _ in runs])
    either_side = np.minimum(signatures, numbers.sum() - signatures)
    kept = np.sort(np.unique(either_side, return_index=True)[1])
    sides = [np.array(_running_sums(sums[order]))[:, sizes - 1] for order, sizes, _ in runs]
    left, right = np.concatenate(sides, axis=1)[:, kept]
    sets = [(order[:size], is_tried) for order, sizes, is_tried in runs for size in sizes]
    is_tried = np.array([sets[cut][1] for cut in kept])
    return _Sets(feature, left, right, is_tried, members, [sets[cut][0] for cut in kept])


def _running_sums(sums: Floats) -> tuple[Floats, Floats]:
    """Return the sums up to each line and those after it. Neither is a difference, so 0 is 0."""
    after = np.zeros_like(sums)
    after[:-1] = sums[:0:-1].cumsum(axis=0)[::-1]
    return sums.cumsum(axis=0), after
