"""One node's search, done again in NumPy, with a verdict on every cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Mask
from woodlot.backend.node_draws import shuffled_features
from woodlot.inspection.trace.splits.criteria import COUNT, WEIGHT, Criterion
from woodlot.inspection.trace.splits.feature_cuts import FeatureCuts, feature_cuts
from woodlot.inspection.trace.splits.growth import Growth
from woodlot.inspection.trees.conditions import Question

CHOSEN = "chosen"
TIE = "tie, comes later"
ROUNDING = "tie, lost to rounding"
MOST_FEATURES = 5000
"""The most features that are searched again, beside the one that the tree chose."""

_CELLS_AT_ONCE = 1 << 22
_SAME_GAIN = 1e-6
"""Gains within this share of each other are a tie, since boosting's residuals are float32."""


@dataclass(frozen=True, eq=False)
class JudgedCuts:
    """A feature's cuts, with the gain of each and the verdict on it."""

    cuts: FeatureCuts
    gains: Floats
    competing_gains: Floats
    """The gains after any discount, or -inf for a cut that could not be chosen."""
    verdicts: NDArray[np.object_]
    best: list[int]
    """The best cut within the rules, and any barred one that gains more than the tree's own."""

    def __len__(self) -> int:
        return len(self.gains)


class NodeSearch:
    """The search of a node that has these `places` among the tree's rows.

    `asked` is the node's split, or None for a leaf. `above` has the features on the way to it.
    """

    def __init__(
        self,
        growth: Growth,
        places: NDArray[np.intp],
        key: int,
        above: Sequence[int],
        asked: Question | None,
    ) -> None:
        self._growth, self._key, self._asked = growth, key, asked
        self._rows = growth.rows[places]
        self.criterion: Criterion = growth.criterion(growth.values[places], growth.weights[places])
        self.total: Floats = self.criterion.sums_by_bin(np.zeros(len(places), np.intp), 1)[0]

        settings, n_features = growth.settings, len(growth.matrix.features)
        is_allowed = self._allowed_features(above)
        allowed = np.flatnonzero(is_allowed)
        self._n_allowed = len(allowed)
        self._n_drawn = min(settings.features_offered(n_features), len(allowed))
        if settings.shuffle_features or self._n_drawn < len(allowed):
            allowed = shuffled_features(key, allowed)
        self._order: list[int] = [*allowed.tolist(), *np.flatnonzero(~is_allowed).tolist()]
        self._has_found_a_cut = asked is not None

        self.chosen_gain = self._gain_to_beat = np.nan
        self._chosen_rank = self._chosen_cut = -1
        if asked:
            self._chosen_rank = self._order.index(asked.feature)
            self._n_drawn = max(self._n_drawn, self._chosen_rank + 1)
            for _, cuts in self._cuts([self._chosen_rank]):
                self._chosen_cut = cut = cuts.position_of(asked)
                gains = self.criterion.gain(cuts.left, cuts.right)
                self.chosen_gain = float(gains[cut])
                self._gain_to_beat = float(self._discounted(cuts, gains)[cut])

    @property
    def drawn(self) -> list[int]:
        """The features that the node chose among. A leaf's are known once `judged` has ended."""
        return self._order[: self._n_drawn]

    def judged(self) -> Iterator[JudgedCuts]:
        """Yield the cuts of each feature that has any, in the order of the draw."""
        ranks = sorted({*range(min(len(self._order), MOST_FEATURES)), max(0, self._chosen_rank)})
        for rank, cuts in self._cuts(ranks):
            # A node draws further features until one of them can split it.
            if not self._has_found_a_cut and rank < self._n_allowed:
                self._n_drawn = max(self._n_drawn, rank + 1)
            judged = self._judge(rank, cuts)
            self._has_found_a_cut |= bool(np.isfinite(judged.competing_gains).any())
            yield judged
        if not self._has_found_a_cut:
            self._n_drawn = self._n_allowed

    def _allowed_features(self, above: Sequence[int]) -> Mask:
        features, groups = self._growth.matrix.features, self._growth.settings.interactions
        if not groups:
            return np.ones(len(features), np.bool_)
        used = {features[feature].column for feature in above}
        columns = set[int]().union(*(group for group in groups if used <= group))
        return np.array([feature.column in columns for feature in features])

    def _cuts(self, ranks: Sequence[int]) -> Iterator[tuple[int, FeatureCuts]]:
        step = max(1, _CELLS_AT_ONCE // len(self._rows))
        for start in range(0, len(ranks), step):
            some = ranks[start : start + step]
            features = [self._order[rank] for rank in some]
            by_feature = self._growth.matrix.bins_at(features, self._rows, 1)
            for rank, feature, bins in zip(some, features, by_feature, strict=True):
                asked = self._asked if rank == self._chosen_rank else None
                cuts = feature_cuts(self._growth, self.criterion, self._key, feature, bins, asked)
                if cuts:
                    yield rank, cuts

    def _discounted(self, cuts: FeatureCuts, gains: Floats) -> Floats:
        """Return the gains with which cuts compete. The L2 penalty's part is not discounted."""
        cost = self.criterion.cost_of_a_leaf(self.total)
        return gains if cuts.share_of_gain == 1 else (gains + cost) * cuts.share_of_gain - cost

    def _judge(self, rank: int, cuts: FeatureCuts) -> JudgedCuts:
        gains = self.criterion.gain(cuts.left, cuts.right)
        discounted, broken = self._discounted(cuts, gains), self._broken_rules(cuts, gains)
        is_fair = cuts.is_tried & ~np.any(list(broken.values()), axis=0)
        tolerance = _SAME_GAIN * abs(self.chosen_gain)
        is_high = gains >= self.chosen_gain - tolerance
        is_tied = discounted >= self._gain_to_beat - tolerance
        is_higher = discounted > self._gain_to_beat + tolerance
        positions, is_own = np.arange(len(gains)), rank == self._chosen_rank
        is_later = positions > self._chosen_cut if is_own else rank > self._chosen_rank
        is_random = self._growth.settings.random_thresholds

        cases: dict[str, Any] = {
            CHOSEN: is_own & (positions == self._chosen_cut),
            "breaks the interaction constraint": rank >= self._n_allowed,
            "not drawn": rank >= self._n_drawn,
            "not the random cut": is_random & ~cuts.is_tried,
            **broken,
            "set not tried": ~cuts.is_tried & is_high,
            TIE: is_tied & is_later & ~is_higher,
            ROUNDING: is_tied,
            f"counts at {cuts.share_of_gain:.0%}, for its many categories": is_high,
        }
        verdicts = np.full(len(gains), "", object)
        # The first case that holds is the verdict.
        for verdict, holds in reversed(cases.items()):
            verdicts[holds] = verdict

        highest = int(gains.argmax())
        best = int(np.where(is_fair, gains, -np.inf).argmax()) if is_fair.any() else highest
        best = self._chosen_cut if is_own else best
        is_missed = gains[highest] > np.fmax(gains[best], self.chosen_gain) * (1 + _SAME_GAIN)
        competing = np.where(is_fair & (rank < self._n_drawn), discounted, -np.inf)
        listed = [best, highest] if is_missed and highest != best else [best]
        return JudgedCuts(cuts, gains, competing, verdicts, listed)

    def _broken_rules(self, cuts: FeatureCuts, gains: Floats) -> dict[str, Mask]:
        """Return the cuts that each of the tree's rules bars, by the verdict that they get."""
        growth, criterion, left, right = self._growth, self.criterion, cuts.left, cuts.right
        settings, feature = growth.settings, growth.matrix.features[cuts.feature]
        weights = np.minimum(left[:, WEIGHT], right[:, WEIGHT])
        least_weight = settings.min_weight_leaf * growth.unit_weight * (1 - 1e-12)
        broken = {
            "too few rows": np.minimum(left[:, COUNT], right[:, COUNT]) < settings.min_rows_leaf,
            "too little weight": (weights < least_weight) | (weights + criterion.l2 <= 0),
            "a side's targets are all 0": criterion.has_empty_side(left, right),
        }
        if settings.monotone and feature.reading != "category":
            falls = criterion.contrast(left, right)[:, -1] * settings.monotone[feature.column]
            broken["breaks the monotone constraint"] = falls > 0
        return broken | {"no gain": gains <= criterion.least_gain}
