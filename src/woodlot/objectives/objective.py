"""What boosting asks of a loss."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.growing import BoostingBackend, CoreObjective
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import Split
from woodlot.dataset.targets import Targets
from woodlot.metrics.metric import Metric
from woodlot.model.ensemble import Link, Model
from woodlot.objectives.stopping_score import StoppingScore, negative_loss
from woodlot.objectives.validation import Validation

LONGEST_LOG_STEP = 10.0
"""A leaf of rows with tiny hessians would otherwise leap without bound."""


@dataclass(frozen=True)
class LinearLoss:
    """The loss that a linear start is fitted to."""

    gradient: Callable[[Floats], Floats]
    """Takes raw scores, and returns the unweighted gradient by row and raw score."""
    curvature: float | None = None
    """A typical row's hessian, or None for least squares."""
    couples_outputs: bool = False


class Gradients:
    """Keeps the gradients of a training's fold models in step with their raw scores."""

    is_custom = False

    def compute(self, backend: BoostingBackend, round_: int) -> None:
        """The core has a built-in loss's already, from the pass that last moved the scores."""

    def losses(self, validation: Validation, n_rounds: int) -> tuple[float, float]:
        """The mean loss on the training and on the validation rows, after this many rounds."""
        return validation.train_loss(), validation.loss()

    def sample_keys(self) -> NDArray[np.uint32] | None:
        """For each row, a number that it shares with those that it must be subsampled with."""
        return None

    def stopping_score(self, validation: Validation, n_rounds: int) -> StoppingScore:
        """Minus this loss on the validation rows, from this many rounds on."""
        return negative_loss(validation)

    def refuse_divergence(self, backend: BoostingBackend) -> None:
        """Raises ValueError if the training that has just ended ran away, as a custom loss can."""


class JointGradients(Gradients, ABC):
    """For a loss that is no sum over rows, so that a row's gradient depends on others' scores."""

    is_custom = True

    def __init__(self, n_models: int) -> None:
        self._round = -1
        self._losses = np.zeros((n_models, 2, 2))

    @abstractmethod
    def evaluate(self, fold: int, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """This worker's unweighted gradients and hessians, and the totals of all workers.

        Those are the loss and the weight, of the training rows and then of the validation rows.
        """

    def compute(self, backend: BoostingBackend, round_: int) -> None:
        if round_ == self._round:
            return
        self._round = round_
        for fold in range(len(self._losses)):
            gradient, hessian, self._losses[fold] = self.evaluate(fold, backend.scores(fold))
            backend.set_gradients(fold, gradient, hessian)

    def losses(self, validation: Validation, n_rounds: int) -> tuple[float, float]:
        self.compute(validation.backend, n_rounds)
        trained, held_out = self._losses[: validation.n_kept, 0], self._losses[validation.folds, 1]
        totals = trained.sum(axis=0), held_out.sum(axis=0)
        train, validated = (float(loss / weight) if weight else math.nan for loss, weight in totals)
        return train, validated

    def stopping_score(self, validation: Validation, n_rounds: int) -> StoppingScore:
        return lambda n_rounds: -self.losses(validation, n_rounds)[1]


class Objective(ABC):
    kinds: ClassVar[dict[str, type[Objective]]] = {}
    """Every objective, by its name. One enters when its class is defined."""
    name: ClassVar[str]
    """The core's, and for regression the value of `loss` that chooses it."""
    parameters: ClassVar[tuple[str, ...]] = ()
    """The estimator's parameters that its constructor takes."""
    follows_outliers: ClassVar[bool] = False
    """Whether one target, if far enough out, can move a leaf by any amount."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Objective.kinds[cls.name] = cls

    @property
    def link(self) -> Link:
        return "identity"

    def longest_step(self, data: Dataset, first_score: Floats) -> float:
        """The largest value that a leaf may have, before the learning rate."""
        return math.inf if self.link in ("identity", "sorted") else LONGEST_LOG_STEP

    @property
    def built_in(self) -> Objective:
        """This objective, or for a user's function, the default one that stands in for it."""
        return self

    def resolved_parameters(self) -> dict[str, Any]:
        """Return the estimator's parameters that this objective has given a value."""
        return {name: getattr(self, name) for name in self.parameters}

    def finish(self, model: Model, data: Dataset, scores: Callable[[], Floats]) -> Model:
        """Add to the model whatever else its predictions need to know of the loss.

        `scores` returns the training rows' raw scores, which are out of fold if every row's can be.
        """
        return model

    def first_predictions(self, data: Dataset, scores: Floats) -> Floats:
        """What target encoding takes the residuals from, given the raw scores before any tree."""
        return apply_link(self.link, scores)

    def check_targets(self, data: Dataset) -> None:  # noqa: B027
        """Raises ValueError for a target that the loss is not defined on."""

    @abstractmethod
    def first_score(self, data: Dataset) -> Floats:
        """The constant raw scores with the least loss, once any offset is added to them."""

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        """The class that gives the gradients, the loss and the leaves' values."""
        return CoreObjective(self.name, [])

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        """With no splits, there is one model, which trains on every row."""
        return Gradients()

    def suits_linear_start(self, data: Dataset, first_score: Floats) -> bool:
        """Whether a linear model can be fitted on the scale of the raw scores."""
        return True

    def exact_linear_loss(
        self, data: Dataset, rows: NDArray[np.int64], first_score: Floats
    ) -> LinearLoss | None:
        """The loss itself on these rows of every worker, if `linear_loss` lacks its link."""
        return None

    def linear_loss(self, targets: Targets, weights: Floats, prior: Floats) -> LinearLoss:
        """What a linear start is fitted to on these rows: the likelihood that suits the link."""
        y, link = targets.y.reshape(len(targets), -1), self.link
        if link in ("identity", "sorted"):
            return LinearLoss(lambda scores: scores - y)
        if link == "exp":
            return LinearLoss(lambda scores: (apply_link(link, scores) - y) / prior, 1.0)
        if link == "softmax":
            y = y == np.arange(len(prior))
        return LinearLoss(
            lambda scores: apply_link(link, scores)[:, -y.shape[1] :] - y,
            float((prior * (1 - prior)).mean()) / 2,
            couples_outputs=link == "softmax",
        )

    def gradient_unit(self, data: Dataset) -> float | Floats:
        """The core's gradients and hessians are the true ones times this."""
        return 1.0

    def metric(self, baseline: Floats) -> Metric | None:
        """The loss as `evaluate` reports it for one target, given the predictions before any tree.

        None if the task has metrics of its own.
        """
        return None
