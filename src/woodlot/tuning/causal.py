"""Training a causal forest: the centring, the honest trees, and then the average effect."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.forest import Forest
from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.arrays import Floats
from woodlot.dataset.bagging.out_of_bag import out_of_bag_scores
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.splitting.groups import groups_of
from woodlot.model.ensemble import Measure, Model
from woodlot.tuning.boosting_method import BoostingMethod
from woodlot.tuning.centring import Centred, centre
from woodlot.tuning.forest_method import ForestMethod, TrainedForest

_USUAL_MISCALIBRATION = 0.25
"""How far from 1 the slope of the true effects on a forest's is expected to be."""
_LEAST_STRETCH, _MOST_STRETCH = 0.2, 2.0


@dataclass(frozen=True, kw_only=True)
class CausalMethod(ForestMethod):
    of_outcome: BoostingMethod
    of_treatment: BoostingMethod

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> Forest:
        return self._forest(centre(data, self.of_outcome, self.of_treatment))

    def train(self, data: Dataset, progress: Progress, earlier: WarmStart | None) -> TrainedEffects:
        centred = centre(data, self.of_outcome, self.of_treatment)
        forest = self._forest(centred)
        model = forest.model(progress.follow(forest.rounds(progress.done())))
        return TrainedEffects(model, forest, centred)

    def _forest(self, centred: Centred) -> Forest:
        data = centred.data
        weighted = centred.treatment * (1.0 if data.weights is None else data.weights)
        terms = np.column_stack([weighted * centred.outcome, weighted * centred.treatment])
        return Forest(self.settings, data, terms=terms)


class TrainedEffects(TrainedForest):
    """A causal forest whose effects are calibrated on its out-of-bag rows."""

    def __init__(self, model: Model, forest: Forest, centred: Centred) -> None:
        super().__init__(model, forest)
        self.warnings += centred.warnings
        data, rows = self.data, np.arange(self.data.matrix.n_rows)
        overall = data.mean(centred.treatment * centred.outcome) / data.mean(centred.treatment**2)
        # Only a very small forest has rows that all its trees drew.
        effects = np.nan_to_num(out_of_bag_scores(model, self.bootstrap, data, rows), nan=overall)
        middle, stretch = _calibration(data, centred, effects[:, 0], overall)
        self._effects = overall + stretch * (effects - middle)
        self._scores = centred.doubly_robust_scores(self._effects[:, 0])

        [grown], average = model.fold_models, data.mean(self._scores)
        trees = replace(grown.trees, values=overall + stretch * (grown.trees.values - middle))
        measures: dict[Measure, Floats] = {
            "average_effect": np.array([average, _standard_error(data, self._scores - average)]),
            "stretch": np.array([stretch]),
            "trees_per_half": np.array([float(forest.settings.trees_per_half)]),
        }
        self.model = replace(
            model,
            fold_models=(replace(grown, trees=trees),),
            prior=np.array([average]),
            measures=measures,
        )

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample:
        """Return the out-of-bag effects, with the rows' doubly robust scores as their y."""
        rows = self.data.sample(np.arange(self.data.matrix.n_rows), size)
        targets = replace(self.data.targets, y=self._scores).take(rows)
        return OutOfSample(rows, self._effects[rows], targets)


def _calibration(
    data: Dataset, centred: Centred, effects: Floats, overall: float
) -> tuple[float, float]:
    """Return the out-of-bag effects' mean, and the factor that their distances from it deserve.

    Averaging trees flattens a real difference between rows, and leaves a little of a false one. The
    factor is the slope of the outcome on those distances, drawn towards 1 as far as it is unsure.
    """
    squares = centred.treatment**2
    middle = data.mean(squares * effects) / data.mean(squares)
    predicted = centred.treatment * (effects - middle)
    unexplained = centred.outcome - centred.treatment * overall
    if not (information := data.mean(predicted**2)):
        return middle, 1.0
    slope = data.mean(predicted * unexplained) / information
    error = _standard_error(data, predicted * (unexplained - slope * predicted)) / information
    trust = _USUAL_MISCALIBRATION**2 / (_USUAL_MISCALIBRATION**2 + error**2)
    return middle, float(np.clip(1 + trust * (slope - 1), _LEAST_STRETCH, _MOST_STRETCH))


def _standard_error(data: Dataset, deviations: Floats) -> float:
    """Return the standard error of a weighted mean. The rows of a group count as one."""
    if groups := groups_of(data):
        n_units, by_group = groups.n_groups, data.totals(groups.codes, groups.n_groups, deviations)
        squares = math.fsum(by_group**2)
    else:
        n_units, weights = data.n_training, 1.0 if data.weights is None else data.weights
        squares = data.mean(weights * deviations**2) * n_units
    return math.sqrt(squares * n_units / (n_units - 1)) / data.n_training
