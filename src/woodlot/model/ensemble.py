"""A fitted model: its trees, and how their answers become a prediction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.model.bins import Bins
from woodlot.model.trees import Trees

Family = Literal["tree", "forest", "adaboost", "boosting"]
Combine = Literal["sum", "mean", "median", "weighted_median"]
Link = Literal["identity", "exp", "logistic", "softmax", "softmax_of_twice"]
Measure = Literal["train_loss", "validation_loss", "errors", "out_of_bag", "out_of_bag_score"]


@dataclass(frozen=True, eq=False)
class Member:
    """One ensemble. Boosting may have one for each fold, with lookups of its own."""

    features: tuple[Feature, ...]
    trees: Trees
    base: NDArray[np.float64]
    """Each raw score before any tree."""

    @property
    def is_category(self) -> NDArray[np.bool_]:
        return np.array([feature.reading == "level" for feature in self.features])


@dataclass(frozen=True, eq=False)
class Calibration:
    """How far a regressor misses rows that it has not seen.

    A row's spread is `spreads` interpolated at its prediction, times e to the members' mean score.
    """

    knots: NDArray[np.float64]
    spreads: NDArray[np.float64]
    members: tuple[Member, ...]
    misses: NDArray[np.float64]
    """The unseen rows' absolute errors as multiples of their spreads, ascending."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A member's trees combine into raw scores. The members' mean passes through the link."""

    family: Family
    schema: Schema
    members: tuple[Member, ...]
    combine: Combine
    link: Link
    """The logistic link turns one score, the second class's log-odds, into two probabilities."""
    trees_per_round: int = 1

    classes: NDArray[Any] | None
    target_name: str | None
    n_rows: int
    prior: NDArray[np.float64]
    """The best constant for the training rows: the classes' shares, or the target's mean."""
    fingerprint: int | None
    """A hash of the training data; None if the trees were not all grown on the same."""

    measures: Mapping[Measure, NDArray[np.float64]] = field(default_factory=dict)
    calibration: Calibration | None = None
    bins: tuple[Bins, ...] | None = None
    """Kept only for a warm start."""

    @property
    def n_outputs(self) -> int:
        return len(self.members[0].base)

    @property
    def n_rounds(self) -> int:
        return len(self.members[0].trees) // self.trees_per_round

    def gain_by_column(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity, the features derived from it included."""
        gains = np.zeros(len(self.schema.columns))
        for member in self.members:
            trees = member.trees
            # Only boosting's trees have gains on one scale; the others count as they vote.
            by_tree = trees.gain if self.family == "boosting" else trees.weight
            if self.combine == "weighted_median" and not by_tree.any():
                by_tree = np.ones_like(by_tree)  # A lone tree with no say still decides.
            by_split = np.repeat(by_tree, np.diff(trees.split_start)) * trees.gain_share
            by_feature = np.bincount(trees.feature, by_split, len(member.features))
            np.add.at(gains, [feature.column for feature in member.features], by_feature)
        return gains / (gains.sum() or 1.0)
