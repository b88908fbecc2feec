"""The core's classes that grow trees, what a tree may do, and the trees as a model's arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from woodlot import _core
from woodlot._core import (
    AdaBoostState,
    BoostingBackend,
    Bootstrap,
    Draws,
    ErrorShape,
    ForestState,
    LambdaRank,
    Question,
    boosting_backend,
    trees_from_bytes,
    trees_to_bytes,
)
from woodlot._core import Dataset as CoreDataset
from woodlot._core import Objective as CoreObjective
from woodlot._core import Tree as GrownTree
from woodlot.data.features import Feature, are_categories
from woodlot.model.trees import Trees

__all__ = [
    "AdaBoostState",
    "BoostingBackend",
    "Bootstrap",
    "CoreDataset",
    "CoreObjective",
    "Draws",
    "ErrorShape",
    "ForestState",
    "GrownTree",
    "LambdaRank",
    "Question",
    "boosting_backend",
    "trees_from_bytes",
    "trees_to_bytes",
]

Criterion = Literal["gini", "entropy", "squared_error", "newton", "poisson"]
DrawsName = Literal["bootstrap", "by_weight", "distinct"]
"""The ways in which a tree may draw its rows. The core's `Draws` explains each."""

_UNLIMITED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """The rules for growing a tree. The core's `TreeSettings` explains each."""

    criterion: Criterion
    max_depth: int | None = None
    max_leaves: int | None = None
    min_rows_leaf: int = 1
    min_rows_split: int = 2
    min_weight_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    l2: float = 0.0
    max_features: int | float | str | None = None
    """The features offered at a split: a count, a share, "sqrt" or "log2". Derived ones count."""
    shuffle_features: bool = False
    cautious_sets: bool = False
    pool_rare_categories: bool = False
    monotone: tuple[int, ...] = ()
    """Each column's monotone constraint: -1, 0 or 1."""
    interactions: tuple[frozenset[int], ...] = ()
    """The groups of columns that may share a path from the root to a leaf."""
    pairs: tuple[tuple[int, ...], ...] | None = None
    """Unless None, a path has only one feature, or one of these pairs. It overrides the groups."""
    record_offers: bool = False
    random_thresholds: bool = False
    ccp_alpha: float = 0.0
    cuts_by_value: bool = False

    def features_offered(self, n_features: int) -> int:
        if isinstance(self.max_features, float):
            return max(1, int(self.max_features * n_features))
        if isinstance(self.max_features, str):
            return max(1, int({"sqrt": np.sqrt, "log2": np.log2}[self.max_features](n_features)))
        return min(self.max_features or n_features, n_features)

    def core(self, features: Sequence[Feature]) -> _core.TreeSettings:
        is_constrained = any(self.monotone) or self.interactions
        columns = [feature.column for feature in features] if is_constrained else []
        if self.pairs is None:
            groups = [[j for j, c in enumerate(columns) if c in each] for each in self.interactions]
        else:
            groups = [*([j] for j in range(len(features))), *map(list, self.pairs)]
        return _core.TreeSettings(
            criterion=_core.Criterion[self.criterion],
            max_depth=min(self.max_depth or _UNLIMITED, _UNLIMITED),
            max_leaves=min(self.max_leaves or 0, _UNLIMITED),
            min_rows_leaf=min(self.min_rows_leaf, _UNLIMITED),
            min_rows_split=min(self.min_rows_split, _UNLIMITED),
            min_weight_leaf=self.min_weight_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
            l2=self.l2,
            max_features=self.features_offered(len(features)),
            shuffle_features=self.shuffle_features,
            cautious_sets=self.cautious_sets,
            pool_rare_categories=self.pool_rare_categories,
            monotone=[self.monotone[column] for column in columns] if any(self.monotone) else [],
            interactions=groups,
            record_offers=self.record_offers,
            random_thresholds=self.random_thresholds,
            ccp_alpha=self.ccp_alpha,
            cuts_by_value=self.cuts_by_value,
        )


def pack(
    grown: Sequence[GrownTree],
    weights: Sequence[float],
    features: Sequence[Feature],
    n_threads: int = 1,
    *,
    consume: bool = False,
) -> Trees:
    """Join grown trees into a model's arrays.

    With `consume`, the grown trees are left empty, so that a forest is never in memory twice.
    """
    arrays = _core.pack(grown, are_categories(features).tolist(), consume, n_threads)
    arrays["children"] = arrays["children"].reshape(-1, 2)
    arrays["values"] = arrays["values"].reshape(-1, grown[0].width)
    return Trees(weight=np.array(weights, np.float64), **arrays)
