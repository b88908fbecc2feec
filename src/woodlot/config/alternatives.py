"""The candidates that a blend tries after the one with the preset's own settings."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from woodlot.algorithms.boosting import BoostingSettings
from woodlot.backend.keys import Purpose, key_for
from woodlot.config.presets import PresetConfig
from woodlot.dataset.shape import Shape
from woodlot.tuning.blend import LINEAR_START, Alternative

_HIGHEST_RATE = 0.3
_FAST = 3.0
"""A candidate with at least this factor on the learning rate needs only half the patience."""
_FEW_COLUMNS = 25


@dataclass(frozen=True, kw_only=True)
class _Change:
    linear_start: bool = False
    leaves: int | None = None
    random_thresholds: bool = False
    more_features: bool = False
    all_features: bool = False
    small_leaves: bool = False
    less_l2: bool = False
    for_outliers: bool = False
    one_column: bool = False
    speed: float = 1.5
    """The factor on the learning rate, which is above 1 since most such trees explain less."""
    most_cost: float = math.inf
    most_cost_with_little_noise: float = 0.0


_SMALL = _Change(linear_start=True, leaves=8)
_SMOOTH = _Change(linear_start=True, leaves=8, random_thresholds=True, speed=2.0)
_RANDOM = _Change(random_thresholds=True, more_features=True)
_BOLD = _Change(random_thresholds=True, less_l2=True, speed=1.6)
_PEAKS = _Change(for_outliers=True, more_features=True, speed=2.0)
_SHARP = _Change(all_features=True, small_leaves=True, less_l2=True, speed=3.0)
_FINE = _Change(all_features=True, small_leaves=True, random_thresholds=True, speed=4.0)
_ALONE = replace(_SHARP, one_column=True, speed=6.0)
_ADDITIVE = [
    _Change(random_thresholds=True, speed=2.0),
    _Change(linear_start=True, random_thresholds=True, speed=2.0),
    replace(_SHARP, speed=2.0, most_cost=5e7),
]


def alternatives_to(
    first: BoostingSettings, config: PresetConfig, shape: Shape
) -> tuple[Alternative, ...]:
    """Change only the parameters that `blend` lists. Candidates that then coincide are one."""
    if config.blend is None:
        return ()
    by_name: dict[str, Alternative] = {}
    changes = [*_changes(config.preset, shape.n_classes), *_with_all_features(shape), _ALONE]
    if config.preset == "additive":
        changes = _ADDITIVE
    for number, change in enumerate(changes):
        seed = key_for(first.seed, Purpose.CANDIDATES, number)
        alternative = _apply(change, replace(first, seed=seed), config.blend)
        if alternative.name:
            by_name.setdefault(alternative.name, alternative)
    return tuple(by_name.values())


def _changes(preset: str, n_classes: int) -> list[_Change]:
    """List the changes in the order in which they are tried. docs/default.md gives the reasons."""
    last = [_BOLD] if n_classes > 2 else [] if n_classes else [_PEAKS]
    if preset != "best":
        small = replace(_SMALL, most_cost=5e6, most_cost_with_little_noise=1e7)
        if n_classes > 2:
            small = replace(_SMALL, most_cost=2.5e6)
        return [small, replace(_SMOOTH, most_cost=1.5e6), *last]
    random = replace(_RANDOM, most_cost=5e6) if n_classes > 2 else _RANDOM
    return [replace(_SMALL, most_cost=1e7), replace(_SMOOTH, most_cost=5e6), random, *last]


def _with_all_features(shape: Shape) -> list[_Change]:
    """List the changes for a target with little noise, which any sampling of features blurs."""
    # Their time grows with the columns, so a wide table can afford fewer rows and rounds.
    afforded = min(1.0, _FEW_COLUMNS / len(shape.schema.columns))
    return [
        replace(change, most_cost=1.5e6 * afforded, most_cost_with_little_noise=1e7 * afforded)
        for change in ([_SHARP, _FINE] if afforded == 1 else [_SHARP])
    ]


def _apply(change: _Change, first: BoostingSettings, free: Collection[str]) -> Alternative:
    tree, words = first.tree, [LINEAR_START] * change.linear_start
    if change.leaves and "max_leaf_nodes" in free:
        tree = replace(tree, max_leaves=change.leaves)
        words.append(f"{change.leaves} leaves")
    if change.all_features and "max_features" in free:
        tree = replace(tree, max_features=1.0)
        words.append("all features")
    if change.small_leaves and "min_samples_leaf" in free:
        tree = replace(tree, min_rows_leaf=max(1, tree.min_rows_leaf // 2))
        words.append("small leaves")
    if change.random_thresholds:
        tree = replace(tree, random_thresholds=True)
        words.append("random thresholds")
    if change.for_outliers and "min_samples_leaf" in free:
        tree = replace(tree, min_rows_leaf=1)
        words.append("leaves of one row")
    if change.more_features and "max_features" in free and isinstance(tree.max_features, float):
        tree = replace(tree, max_features=min(1.0, 2 * tree.max_features))
        words.append("more features")
    if change.less_l2 and "l2_regularization" in free:
        tree = replace(tree, l2=tree.l2 / 10)
        words.append("less L2")
    rate = min(_HIGHEST_RATE, first.rate * change.speed) if "learning_rate" in free else first.rate
    patience = first.patience
    if patience and change.speed >= _FAST and "n_iter_no_change" in free:
        patience = max(patience // 2, min(patience, 10))
    return Alternative(
        name="one column" if change.one_column else ", ".join(words),
        settings=replace(first, tree=tree, rate=rate, patience=patience),
        has_linear_start=change.linear_start,
        needs_outliers=change.for_outliers,
        needs_deciding_column=change.one_column,
        most_cost=change.most_cost,
        most_cost_with_little_noise=change.most_cost_with_little_noise,
    )
