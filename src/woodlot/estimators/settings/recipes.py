"""The alternatives that a blend tries after the preset's own settings."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from woodlot.algorithms.boosting import BoostingPlan
from woodlot.backend.keys import Purpose, key_for
from woodlot.tuning.blend import BlendPlan, Recipe

VARIED = (
    "learning_rate",
    "max_leaf_nodes",
    "max_features",
    "l2_regularization",
    "min_samples_leaf",
)
"""The parameters in which a recipe may differ from the first."""
_HIGHEST_RATE = 0.3


@dataclass(frozen=True, kw_only=True)
class _Change:
    linear_start: bool = False
    leaves: int | None = None
    random_thresholds: bool = False
    more_features: bool = False
    less_l2: bool = False
    for_peaks: bool = False
    speed: float = 1.5
    """On the learning rate, since most such trees explain less."""
    most_work: float = math.inf


_SMALL = _Change(linear_start=True, leaves=8)
_SMOOTH = _Change(linear_start=True, leaves=8, random_thresholds=True, speed=2.0)
_RANDOM = _Change(random_thresholds=True, more_features=True)
_BOLD = _Change(random_thresholds=True, less_l2=True, speed=1.3)
_PEAKS = _Change(for_peaks=True, more_features=True, speed=2.0)


def _changes(preset: str, n_classes: int) -> list[_Change]:
    """docs/accuracy.md gives the reasons."""
    last = [_BOLD] if n_classes > 2 else [] if n_classes else [_PEAKS]
    if preset == "tuned":
        return [replace(_SMALL, most_work=5e6), replace(_SMOOTH, most_work=1.5e6), *last]
    random = replace(_RANDOM, most_work=5e6) if n_classes > 2 else _RANDOM
    return [replace(_SMALL, most_work=1e7), replace(_SMOOTH, most_work=5e6), random, *last]


def blend_plan(
    first: BoostingPlan, preset: str, n_classes: int, free: Collection[str]
) -> BlendPlan:
    """Only the free parameters change. Recipes that then coincide are tried once."""
    recipes = {"standard": Recipe("standard", first)}
    for number, change in enumerate(_changes(preset, n_classes)):
        recipe = _recipe(first, change, free, key_for(first.seed, Purpose.RECIPES, number))
        recipes.setdefault(recipe.name or "standard", recipe)
    return BlendPlan(tuple(recipes.values()))


def _recipe(first: BoostingPlan, change: _Change, free: Collection[str], seed: int) -> Recipe:
    tree, words = first.tree, ["linear start"] * change.linear_start
    if change.leaves and "max_leaf_nodes" in free:
        tree = replace(tree, max_leaves=change.leaves)
        words.append(f"{change.leaves} leaves")
    if change.random_thresholds:
        tree = replace(tree, random_thresholds=True)
        words.append("random thresholds")
    if change.for_peaks and "min_samples_leaf" in free:
        tree = replace(tree, min_rows_leaf=1)
        words.append("leaves of one row")
    if change.more_features and "max_features" in free and isinstance(tree.max_features, float):
        tree = replace(tree, max_features=min(1.0, 2 * tree.max_features))
        words.append("more features")
    if change.less_l2 and "l2_regularization" in free:
        tree = replace(tree, l2=tree.l2 / 10)
        words.append("less L2")
    rate = min(_HIGHEST_RATE, first.rate * change.speed) if "learning_rate" in free else first.rate
    plan = replace(first, tree=tree, rate=rate, seed=seed)
    return Recipe(", ".join(words), plan, change.linear_start, change.for_peaks, change.most_work)
