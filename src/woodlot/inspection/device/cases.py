"""Small fits that between them reach every part of the GPU back end."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from woodlot.estimators.boosting import (
    GradientBoosting,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from woodlot.estimators.ranker import GradientBoostingRanker
from woodlot.estimators.survival import GradientBoostingSurvival

_EXACT_ROWS, _QUANTIZED_ROWS = 2_500, 21_000
_QUICK: dict[str, Any] = {
    "n_estimators": 3,
    "max_leaf_nodes": 8,
    "max_bins": 40,
    "learning_rate": 0.3,
}


@dataclass(frozen=True, eq=False)
class Case:
    title: str
    estimator: GradientBoosting
    X: Any
    y: Any
    arguments: Mapping[str, Any] = field(default_factory=dict)


def random_table(rng: np.random.Generator, n_rows: int) -> tuple[pl.DataFrame, Any]:
    """Return a table with missing values and categories, and a signal that depends on them all."""
    smooth, patchy = rng.normal(size=(2, n_rows))
    few, kind = rng.integers(5, size=(2, n_rows))
    town = np.minimum(rng.zipf(1.2, n_rows), 400)
    signal = np.sin(2 * smooth) + patchy * (few > 2) + kind % 2 + town % 3 / 2
    table = pl.DataFrame(
        {
            "smooth": smooth,
            "patchy": np.where(rng.random(n_rows) < 0.2, np.nan, patchy),
            "few": few,
            "rarely missing": np.where(rng.random(n_rows) < 0.003, np.nan, smooth + patchy),
            "kind": [f"kind {k}" if k else None for k in kind],
            "town": [f"town {t}" for t in town],
        }
    )
    return table, signal + rng.normal(size=n_rows) / 2


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from _losses(rng)
    yield from _settings(rng, _EXACT_ROWS, "exact sums")
    yield from _settings(rng, _QUANTIZED_ROWS, "quantized sums")


def _regressor(**params: Any) -> GradientBoosting:
    return GradientBoostingRegressor(**_QUICK | params)


def _classifier(**params: Any) -> GradientBoosting:
    return GradientBoostingClassifier(**_QUICK | params)


def _losses(rng: np.random.Generator) -> Iterator[Case]:
    X, y = random_table(rng, _EXACT_ROWS)
    amounts, classes = np.exp(y / 2), np.digitize(y, [0, 0.7, 1.2, 1.7, 2.5])
    weighted = {"sample_weight": rng.exponential(size=len(y))}
    for loss in "squared_error", "absolute_error", "huber":
        yield Case(f"{loss}, weights", _regressor(loss=loss), X, y, weighted)
    yield Case("quantile", _regressor(loss="quantile", quantile=0.8), X, y)
    yield Case("several quantiles", _regressor(loss="quantile", quantile=[0.1, 0.9]), X, y)
    offset = {"offset": rng.normal(size=len(y)) / 4}
    yield Case("poisson, offset", _regressor(loss="poisson"), X, rng.poisson(amounts), offset)
    yield Case("gamma", _regressor(loss="gamma"), X, amounts)
    yield Case("tweedie", _regressor(loss="tweedie"), X, amounts * (y > 0.5))
    yield Case("several targets", _regressor(), X, np.c_[y, amounts, y**2])
    yield Case("several labels", _classifier(), X, np.c_[y > 1, y**2 > 2])
    yield Case("a tree for each class", _classifier(), X, classes // 2, weighted)
    stopping = {"n_folds": 2, "n_iter_no_change": 2}
    yield Case("one tree for all classes", _classifier(**stopping), X, classes)
    yield Case("exponential loss", _classifier(loss="exponential"), X, y > 1)
    yield Case("a loss in Python", _regressor(loss=_log_cosh), X, y)
    queries = {"groups": np.arange(len(y)) // 10}
    yield Case("ranking", GradientBoostingRanker(**_QUICK), X, classes // 2, queries)
    lasted = np.rec.fromarrays(
        [rng.random(len(y)) < 0.7, amounts], [("event", "?"), ("time", "f8")]
    )
    yield Case("survival", GradientBoostingSurvival(**_QUICK), X, lasted)
    yield Case("a blend", _regressor(preset="best", **stopping), X, y)
    yield Case("an additive model", _regressor(preset="additive", **stopping), X, y)


def _settings(rng: np.random.Generator, n_rows: int, sums: str) -> Iterator[Case]:
    X, y = random_table(rng, n_rows)
    weighted = {"sample_weight": rng.uniform(0.5, 2, n_rows)}
    folds = _classifier(n_folds=3, n_iter_no_change=2)
    yield Case(f"{sums}: folds, early stopping, weights", folds, X, y > 1, weighted)
    sampled = _regressor(sampling="gradient", subsample=0.3, max_features=1)
    yield Case(f"{sums}: gradient and feature sampling", sampled, X, y)
    groups = [["smooth", "few"], ["patchy", "few", "kind"]]
    constrained = _regressor(monotonic_cst={"smooth": 1, "few": -1}, interaction_cst=groups)
    yield Case(f"{sums}: constraints, 1,000 bins", constrained.set_params(max_bins=1000), X, y)
    textbook = _regressor(preset="textbook", subsample=0.5, max_leaf_nodes=None, max_depth=4)
    yield Case(f"{sums}: textbook, depth 4", textbook, X, y)


def _log_cosh(y: Any, raw_score: Any) -> tuple[Any, Any]:
    slope = np.tanh(raw_score - y)
    return slope, 1.1 - slope**2
