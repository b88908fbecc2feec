"""A linear model for each fold, as rounds of one-feature trees that boosting can go on from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.boosting import Booster, Folds
from woodlot.algorithms.rounds import Round
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import GrownTree, TreeSettings
from woodlot.backend.linear import BinTable, LinearSample, fit_linear_models
from woodlot.dataset.splitting.splitters import TRAIN
from woodlot.model.ensemble import Model
from woodlot.objectives.objective import Objective
from woodlot.tuning.run import Run
from woodlot.tuning.score_function import score_function

_PENALTIES = 10.0, 1.0
_MOST_FEATURES = 100
_MOST_CATEGORIES = 32
"""A column with more categories takes part through its target encoding."""
_ROWS = 2_000, 8_000
"""The limits of the sample's size. It is smaller where a row has more raw scores."""
_SCORES = 40_000
_ADDITIVE_LEAVES = 64


@dataclass(frozen=True, eq=False)
class LinearStart:
    rounds: list[Round]
    standard_gains: list[float]
    """Each fold model's total gain in the blend's first candidate."""
    has_weights: bool

    def with_gains_and_counts(self, model: Model, constants_loss: float) -> Model:
        """Put the gains and counts of a blend's linear trees on the scale of its other trees.

        The linear trees were fitted to a value for each bin, and not to rows. They get the first
        candidate's gain, in proportion to how far they lower the loss. Their numbers of rows are
        known only where every row weighs 1.
        """
        first, linear = model.candidates[:2]
        if not linear.n_rounds:
            return model
        falls = max(0.0, constants_loss - linear.loss), max(0.0, constants_loss - first.loss)
        linear_trees, fold_models = slice(first.n_rounds, first.n_rounds + linear.n_rounds), []
        for fold_model, standard_gain in zip(model.fold_models, self.standard_gains, strict=False):
            trees, total = fold_model.trees, standard_gain * falls[0] / (max(falls) or 1.0)
            gain = trees.gain.copy()
            gain[linear_trees] *= total / (gain[linear_trees].sum() or 1.0)
            counts = trees.cover[:0] if self.has_weights else trees.cover
            trees = replace(trees, gain=gain, row_count=counts.astype(np.uint32))
            fold_models.append(replace(fold_model, trees=trees))
        return replace(model, fold_models=tuple(fold_models))


def fit_linear_start(standard: Run) -> LinearStart | None:
    """Fit on the features that this run gained most from, or return None if no line suits."""
    settings, folds = standard.booster.settings, standard.booster.folds
    # A linear tree's splits have no gain of their own to hold to a limit.
    if settings.tree.min_impurity_decrease:
        return None
    if not settings.objective.suits_linear_start(folds.given, folds.base):
        return None
    grown = [standard.fold_model(fold) for fold in range(len(folds.matrices))]
    gains = [fold_model.gain_by_feature(fold_model.trees.gain) for fold_model in grown]
    features = _choose_features(folds.matrices[0], settings.tree.monotone, gains)
    if not features[0]:
        return None

    data, score_of = folds.data, score_function(settings, folds)

    def score(tables: Sequence[BinTable]) -> float:
        scores = (t.scores(folds.base, data.n_threads).reshape(-1, len(folds.base)) for t in tables)
        completed = [folds.completed(s, fold, data.targets) for fold, s in enumerate(scores)]
        return score_of([(1.0, completed)])

    samples = [_sample(settings.objective, folds, *pair) for pair in enumerate(features)]
    by_fold = fit_linear_models(samples, _PENALTIES, data.n_threads)
    tables = max(zip(*by_fold, strict=True), key=score)
    booster = Booster(settings, folds)
    return LinearStart(
        booster.repeat((trees, 1.0) for trees in _trees(settings.tree, folds, tables)),
        [(fold_model.trees.gain * fold_model.trees.weight).sum() for fold_model in grown],
        folds.data.weights is not None,
    )


def _choose_features(
    matrix: BinMatrix, monotone: Sequence[int], gains: Sequence[Floats]
) -> list[list[int]]:
    """Return as many features for each fold model: the usable ones that gained the most."""

    def is_usable(j: int) -> bool:
        feature = matrix.features[j]
        # A monotone constraint is left to the trees, which can keep it.
        if monotone and monotone[feature.column]:
            return False
        most_bins = _MOST_CATEGORIES + 1 if feature.reading == "category" else np.inf
        return 2 < matrix.count_bins(j) <= most_bins

    ranked = (np.argsort(-gain, kind="stable")[: 10 * _MOST_FEATURES].tolist() for gain in gains)
    usable = [list(filter(is_usable, features)) for features in ranked]
    n_features = min(_MOST_FEATURES, *map(len, usable))
    return [sorted(features[:n_features]) for features in usable]


def _sample(objective: Objective, folds: Folds, fold: int, features: list[int]) -> LinearSample:
    """Gather a sample of one fold's training rows from every worker."""
    data, matrix, gathered = folds.data, folds.matrices[fold], folds.data.communicator.concatenate
    size = int(np.clip(_SCORES // len(folds.base), *_ROWS))
    rows = data.sample(folds.splits[fold].rows(TRAIN), size)
    bins, targets = (
        gathered(matrix.bins_at(features, rows, data.n_threads).T).T,
        data.gather_targets(rows),
    )
    weights = np.ones(len(targets)) if data.weights is None else gathered(data.weights[rows])
    start = folds.completed(np.tile(folds.base, (len(targets), 1)), fold, targets)
    loss = objective.exact_linear_loss(data, rows, folds.base)
    loss = loss or objective.linear_loss(targets, weights, data.prior, len(folds.base))
    return LinearSample(matrix.arranged(data.n_threads), features, bins, weights, start, loss)


def _trees(
    tree: TreeSettings, folds: Folds, tables: Sequence[BinTable]
) -> Iterator[Sequence[GrownTree]]:
    """Yield each round's trees, which keep to the limits that the other trees have."""
    data = folds.data
    limits = TreeSettings(criterion="newton", max_depth=tree.max_depth, max_leaves=tree.max_leaves)
    if tree.pairs is not None:
        # An additive model's trees are merged in the end, so their size does not matter.
        limits = TreeSettings(criterion="newton", max_leaves=_ADDITIVE_LEAVES)
    fewest = max(tree.min_rows_leaf, math.ceil(tree.min_rows_split / 2))
    if data.weights is None:
        # A limit on weight is then the same as one on rows, and cheaper to keep.
        limits = replace(limits, min_weight_leaf=fewest)
    else:
        limits = replace(limits, min_rows_leaf=fewest)
    settings, pairs = limits.core(data.matrix.features[:1]), zip(tables, folds.splits, strict=True)
    by_fold = [table.as_trees(data.core, split.row_roles, settings) for table, split in pairs]
    return zip(*by_fold, strict=True)
