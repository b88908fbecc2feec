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
        """Keep the earlier dispersion, but raise it if these rows' errors are too large for it.

        The trees have seen these rows, so small errors are no evidence for a lower one.
        """
        kept = earlier.dispersion
        assert kept is not None
        rows = data.sample(np.arange(data.training_rows.stop), MOST_ROWS)
        targets, seen = data.gather_targets(rows), data.communicator.concatenate(scores()[rows])
        likelihood = Likelihood.of(self.family, targets, seen, kept.least)
        rise = max(0.0, likelihood.best_shift(kept.curve(seen)))
        baseline = baseline_dispersion(self.family, model, targets)
        return replace(model, dispersion=replace(kept.shifted(rise), baseline=baseline))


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

    def best_shift(self, scores: Floats, penalty: float = 0.0) -> float:
        """Return the constant to add to the scores that gives the least loss, by bisection.

        The loss includes `penalty` times half the constant's square.
        """
        low = min(0.0, float(np.log(self.least) - scores.max()))
        high = min(_WIDEST_SHIFT, float(700 - scores.max()))
        while high - low > 1e-4:
            middle = (low + high) / 2
            slope = (self.weights * self.derivatives(scores + middle)[0]).sum() + penalty * middle
            low, high = (low, middle) if slope > 0 else (middle, high)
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
