"""Fitting a finished model's leaves to other rows, while its splits stay."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.algorithms.rounds import updated_facts
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import TreeSettings
from woodlot.backend.predictor import Predictor
from woodlot.data.features import Feature
from woodlot.data.table import Table
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.targets import Targets
from woodlot.model.bins import Bins
from woodlot.model.ensemble import FoldModel, Measure, Model
from woodlot.model.parts import with_used_features
from woodlot.objectives.leaf_rows import LeafRows
from woodlot.objectives.objective import Objective
from woodlot.tuning.blend import LINEAR, LINEAR_START
from woodlot.tuning.outliers import Outliers, limit_outliers

_LEAVES_AT_ONCE = 1 << 23


@dataclass(frozen=True, eq=False)
class NewRows:
    table: Table
    data: Dataset
    """The rows' targets and weights. Its matrix is not read."""
    decay: float
    """The share of each leaf's old value that is kept."""

    @property
    def weights(self) -> Floats:
        return np.ones(self.table.n_rows) if self.data.weights is None else self.data.weights

    def leaves(self, model: Model, fold: FoldModel) -> Iterator[NDArray[np.intp]]:
        """Yield the leaf that each row reaches, tree by tree."""
        n_trees, step = len(fold.trees), max(1, _LEAVES_AT_ONCE // self.table.n_rows)
        for first in range(0, n_trees, step):
            trees = fold.trees.take(np.arange(first, min(first + step, n_trees)))
            part = replace(model, fold_models=(with_used_features(replace(fold, trees=trees)),))
            for leaves in Predictor(part, self.data.n_threads).leaves(self.table).T:
                yield leaves.astype(np.intp)


def without_features(
    model: Model, targets: Targets, n_threads: int, class_weight: Any = None
) -> Dataset:
    """Return the targets as a dataset, whose matrix has only a constant."""
    constant, no_bins = Feature(0, "number"), Bins(np.empty(0), True)
    matrix = BinMatrix(model.schema, [constant], [no_bins], len(targets))
    matrix.column(0)[:] = 0
    return Dataset.of(matrix, targets, n_threads, class_weight=class_weight)


def outliers_of(model: Model, rows: NewRows, objective: Objective, l2: float) -> Outliers:
    """Test the target's outliers, by refitting the leaves to each half of the rows in turn."""
    targets, n_threads = rows.data.targets, rows.data.n_threads
    halves = np.arange(0, len(targets), 2), np.arange(1, len(targets), 2)

    def predictions(output: int, trial: Dataset) -> Floats:
        y, answers = targets.y.copy(), np.empty(len(targets))
        y.reshape(len(y), -1)[:, output] = trial.targets.y
        for fitted, held_out in halves, halves[::-1]:
            half = without_features(model, replace(targets, y=y).take(fitted), n_threads)
            new_rows = NewRows(rows.table.take(fitted), half, rows.decay)
            refit = _BoostingRefit(model, new_rows, objective, l2)
            refitted = replace(model, fold_models=tuple(map(refit.fold_model, model.fold_models)))
            predictor = Predictor(refitted, n_threads)
            scores = targets.take(held_out).plus_offset(predictor.scores(rows.table.take(held_out)))
            answers[held_out] = predictor.link(scores)[:, output]
        return answers

    return limit_outliers(rows.data, predictions, objective)


def refit_forest(model: Model, rows: NewRows, hard_votes: bool) -> Model:
    """Move each leaf towards the mean target, or the classes' shares, of the rows that reach it."""
    [forest], targets, weights = model.fold_models, rows.data.targets, rows.weights
    values = forest.trees.values[forest.trees.value_row]
    weighted = targets.task.perfect_predictions(targets).T * weights
    for tree, leaves in enumerate(rows.leaves(model, forest)):
        totals = np.bincount(leaves, weights)
        reached = np.flatnonzero(totals)
        sums = np.column_stack([np.bincount(leaves, y)[reached] for y in weighted])
        new: Floats = sums / totals[reached, None]
        if hard_votes:
            new = np.eye(len(weighted))[new.argmax(axis=1)]
        old = values[forest.trees.leaves_of(tree)]
        old[reached] = rows.decay * old[reached] + (1 - rows.decay) * new
    return _updated(replace(model, measures={}), (_with_values(forest, values),), rows.data)


def refit_boosting(model: Model, rows: NewRows, objective: Objective, l2: float) -> Model:
    """Go through the rounds again, and move each leaf towards the step that these rows give it."""
    earlier = model
    if model.link == "sorted":
        # The shifts that calibrated the quantiles would not suit other leaves.
        unshifted = (replace(fold, base=model.first_score) for fold in model.fold_models)
        model = replace(model, fold_models=tuple(unshifted))
    refit = _BoostingRefit(model, rows, objective, l2)
    fold_models = tuple(map(refit.fold_model, model.fold_models))
    measures: dict[Measure, Floats] = {"train_loss": np.empty(0), "validation_loss": np.empty(0)}
    if "first_score" in model.measures:
        measures["first_score"] = model.first_score
    model = _updated(replace(model, measures=measures), fold_models, rows.data)
    predictor = Predictor(model, rows.data.n_threads)

    def scores() -> Floats:
        return rows.data.targets.plus_offset(predictor.scores(rows.table))

    return objective.finish_update(model, rows.data, scores, earlier, rows.decay)


class _BoostingRefit:
    def __init__(self, model: Model, rows: NewRows, objective: Objective, l2: float) -> None:
        self._model, self._rows, self._objective, self._l2 = model, rows, objective, l2
        data, self._calls = rows.data, count(1)
        tree = TreeSettings(criterion="newton")
        settings = BoostingSettings(tree=tree, seed=0, objective=objective, n_rounds=0, rate=1.0)
        # The booster grows no trees. It only gives the gradients at any scores.
        self._booster = Booster(settings, Folds(data, data, model.first_score, [], [data.matrix]))
        self._longest_step = objective.longest_step(data, model.first_score)
        self._weights, self._y = rows.weights, data.targets.y.reshape(rows.table.n_rows, -1)

    def fold_model(self, fold: FoldModel) -> FoldModel:
        """Refit each candidate of a blend as the model that it was, and then any later rounds."""
        model, rows, trees = self._model, self._rows, fold.trees
        values, leaves = trees.values[trees.value_row], rows.leaves(model, fold)
        line = Predictor(model).trend_scores(rows.table)
        start = rows.data.targets.plus_offset(model.first_score + line)

        def add(rounds: range, scores: Floats, share: float, l2: float | None) -> Floats:
            """Return the scores after these rounds. Their leaves stay if `l2` is None."""
            scores, step = scores.copy(), model.trees_per_round
            for number in rounds:
                if l2 is not None:
                    gradients = self._gradients(scores)
                for tree in range(number * step, (number + 1) * step):
                    reached, leaf_values = next(leaves), values[trees.leaves_of(tree)]
                    for k, by_leaf in enumerate(leaf_values.T, trees.output[tree]):
                        if l2 is not None:
                            self._move(by_leaf, reached, k, scores, *gradients, l2)
                        scores[:, k] += trees.weight[tree] / share * by_leaf[reached]
            return scores

        blended, linear_start, end = start, start, 0
        for candidate in (c for c in model.candidates if c.n_rounds):
            rounds = range(end, end := end + candidate.n_rounds)
            if candidate.name == LINEAR:
                # Its terms were fitted all at once, and not each to what the others left.
                users = (c for c in model.candidates if c.name.startswith(LINEAR_START))
                share = candidate.weight + sum(c.weight for c in users) or 1.0
                before, after = start, (linear_start := add(rounds, start, share, None))
            else:
                before = linear_start if candidate.name.startswith(LINEAR_START) else start
                l2 = float(candidate.settings.get("l2_regularization") or self._l2)
                share = candidate.weight or 1.0
                after = add(rounds, before, share, l2)
            blended = blended + share * (after - before)
        add(range(end, model.n_rounds), blended, 1.0, self._l2)
        return _with_values(fold, values)

    def _gradients(self, scores: Floats) -> tuple[Floats, Floats]:
        backend = self._booster.backend
        backend.set_scores([(1.0, [scores])])
        self._booster.gradients.compute(backend, next(self._calls))
        return backend.residuals(0).reshape(scores.shape), backend.hessians(0).reshape(scores.shape)

    def _move(
        self,
        values: Floats,
        leaves: NDArray[np.intp],
        output: int,
        scores: Floats,
        residuals: Floats,
        hessians: Floats,
        l2: float,
    ) -> None:
        """Change the values that one tree's leaves add to one raw score, where they have rows."""
        is_reached, decay = np.bincount(leaves, minlength=len(values)) > 0, self._rows.decay
        rows = LeafRows(
            leaves=(np.cumsum(is_reached) - 1)[leaves],
            weights=self._weights,
            y=self._y[:, output % self._y.shape[1]],
            scores=scores[:, output],
            output=output,
            residuals=residuals[:, output],
            hessians=hessians[:, output],
            l2=l2,
        )
        steps = self._objective.leaf_values(rows).clip(-self._longest_step, self._longest_step)
        values[is_reached] = decay * values[is_reached] + (1 - decay) * steps


def _with_values(fold: FoldModel, values: Floats) -> FoldModel:
    rows = np.arange(len(values), dtype=np.int32)
    return replace(fold, trees=replace(fold.trees, values=values, value_row=rows))


def _updated(model: Model, fold_models: tuple[FoldModel, ...], data: Dataset) -> Model:
    """Return the model with new leaves, and without the intervals that the old ones had."""
    facts = updated_facts(model, data)
    return replace(model, fold_models=fold_models, intervals=(), later_intervals=None, **facts)
