"""The losses of a whole distribution.

The model's trees learn the mean, by a loss that gives the true mean whatever the dispersion is. A
finishing step then boosts the dispersion, by the likelihood of rows that those trees did not see.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import CoreObjective
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE, Split
from woodlot.dataset.targets import Targets
from woodlot.metrics.distributions import FAMILIES, Family
from woodlot.metrics.metric import Metric
from woodlot.model.ensemble import Model
from woodlot.objectives.objective import Gradients, JointGradients, Objective
from woodlot.objectives.regression import SquaredError
from woodlot.objectives.tweedie import Gamma, Poisson, Tweedie
from woodlot.tasks import DISTRIBUTION

MOST_ROWS = 50_000
"""The most rows that a dispersion is learnt from."""
_LONGEST_STEP = 1.0
"""The largest leaf in the log of a dispersion. One far-out error could ask for any step."""
_WIDEST_SHIFT = 64.0
"""The largest shift that is tried. It exceeds the log of any dispersion over the least."""
_STEEPEST_SLOPE = 12.0
"""The slope of a normal error of five deviations. A larger one would hide a rise in the others."""


class OfDistribution(Objective):
    """What a distribution adds to the loss of its mean."""

    loss_of_mean: ClassVar[type[SquaredError | Tweedie]]

    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    @property
    def built_in(self) -> Objective:
        return self.loss_of_mean()

    def check_targets(self, data: Dataset) -> None:
        parts = np.split(data.targets.y, [data.training_rows.stop])
        for name, y in zip(("y", "y_val"), parts, strict=True):
            impossible = y[~self.family.is_possible(y)][:1]
            self.family.check(data.communicator.concatenate(impossible), name)
        super().check_targets(data)

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return self.built_in.core(data, first_score)

    def metric(self, baseline: Floats) -> Metric:
        return self.loss_of_mean().metric(baseline)

    def finish(self, model: Model, data: Dataset, scores: Callable[[], Floats]) -> Model:
        return replace(model, task=DISTRIBUTION)

    def finish_update(
        self,
        model: Model,
        data: Dataset,
        scores: Callable[[], Floats],
        earlier: Model,
        decay: float,
    ) -> Model:
        return replace(model, dispersion=earlier.dispersion)


class Normal(OfDistribution, SquaredError):
    name = "normal"
    loss_of_mean = SquaredError


class Lognormal(OfDistribution, Gamma):
    name = "lognormal"
    loss_of_mean = Gamma


class NegativeBinomial(OfDistribution, Poisson):
    name = "negative_binomial"
    loss_of_mean = Poisson


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log score of some rows whose means are fixed.

    A row's dispersion is `least` plus e to its score. Every worker has all of the rows.
    """

    family: Family
    y: Floats
    means: Floats
    weights: Floats
    """The rows' weights, which have a mean of 1."""
    least: float

    @classmethod
    def of(
        cls, family: Family, targets: Targets, mean_scores: Floats, least: float | None = None
    ) -> "Likelihood":
        """Take the raw scores of the rows' means. By default, their errors also decide `least`."""
        y, given = targets.y, targets.sample_weight
        means = apply_link(family.link, mean_scores)[:, 0]
        weights = np.ones(len(y)) if given is None else given / given.max()
        least = least or family.least_dispersion(y, means, weights)
        return cls(family, y, means, weights / weights.mean(), least)

    def dispersions(self, scores: Floats) -> Floats:
        return self.least + np.exp(scores)

    def losses(self, scores: Floats) -> Floats:
        return self.family.log_scores(self.y, self.means, self.dispersions(scores))

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return each row's unweighted gradient and expected hessian."""
        excess = np.exp(scores)
        dispersions = self.least + excess
        gradients, hessians = self.family.derivatives(self.y, self.means, dispersions)
        shares = excess / dispersions
        return gradients * shares, hessians * shares**2

    def error_sizes(self, scores: Floats) -> Floats:
        """Return how hard each row pulls the dispersion up, as a normal error in deviations."""
        gradients, _ = self.family.derivatives(self.y, self.means, self.dispersions(scores))
        return np.sqrt(np.maximum(1 - 2 * gradients, 0.0))

    def best_shift(self, scores: Floats, penalty: float = 0.0) -> float:
        """Return the constant to add to the scores that gives the least loss.

        The loss includes `penalty` times half the constant's square.
        """
        low = min(0.0, float(np.log(self.least) - scores.max()))
        high = min(_WIDEST_SHIFT, float(700 - scores.max()))
        return self._root(scores, low, high, lambda slopes, shift: slopes.sum() + penalty * shift)

    def needed_rise(self, scores: Floats) -> float:
        """Return the least constant to add to the scores, after which no more is clearly wanted.

        The loss then falls by no more than two standard errors of its slope. Those come from the
        rows' own slopes, so neither a small batch nor a few far-out errors can ask for much.
        """

        def slope_at_most(slopes: Floats, shift: float) -> float:
            slopes = np.maximum(slopes, -_STEEPEST_SLOPE * self.weights)
            return float(slopes.sum() + 2 * np.sqrt((slopes**2).sum()))

        return self._root(scores, 0.0, self.best_shift(scores), slope_at_most)

    def _root(
        self, scores: Floats, low: float, high: float, function: Callable[[Floats, float], float]
    ) -> float:
        """Bisect for the shift at which a function of the rows' slopes, and of it, passes 0."""
        while high - low > 1e-4:
            middle = (low + high) / 2
            is_past = function(self.weights * self.derivatives(scores + middle)[0], middle) > 0
            low, high = (low, middle) if is_past else (middle, high)
        return low

    def best_constant(self) -> float:
        """Return the one score for all the rows that gives the least loss."""
        lowest = float(np.log(self.least))
        return lowest + self.best_shift(np.full(len(self.y), lowest))


def baseline_dispersion(family: Family, model: Model, targets: Targets) -> float:
    """Return the best dispersion for these rows, around the baseline's means."""
    is_prior = model.link == "exp" and targets.offset is None
    constant = np.log(model.prior) if is_prior else model.first_score
    scores = targets.plus_offset(np.tile(constant, (len(targets), 1)))
    likelihood = Likelihood.of(family, targets, scores)
    return float(likelihood.least + np.exp(likelihood.best_constant()))


@dataclass(frozen=True, eq=False)
class DispersionLoss(Objective):
    """The objective of the trees of a dispersion. They start from an offset."""

    likelihood: Likelihood

    def first_score(self, data: Dataset) -> Floats:
        return np.zeros(1)

    def longest_step(self, data: Dataset, first_score: Floats) -> float:
        return _LONGEST_STEP

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return CoreObjective("none", [])

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        return _DispersionGradients(self.likelihood, splits)


class _DispersionGradients(JointGradients):
    def __init__(self, likelihood: Likelihood, splits: Sequence[Split]) -> None:
        super().__init__(splits)
        self._likelihood = likelihood
        self._weights = [
            np.stack([likelihood.weights * (split.row_roles == role) for role in (TRAIN, VALIDATE)])
            for split in splits
        ]

    def evaluate(self, fold: int, scores: Floats) -> tuple[Floats, Floats, Floats]:
        weights, losses = self._weights[fold], self._likelihood.losses(scores)
        totals = np.column_stack([(weights * losses).sum(axis=1), weights.sum(axis=1)])
        return *self._likelihood.derivatives(scores), totals
