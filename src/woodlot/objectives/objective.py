"""The interface between boosting and a loss."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.growing import BoostingBackend, CoreObjective
from woodlot.backend.linear import LinearLoss, loss_of_link
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import Split
from woodlot.dataset.targets import Targets
from woodlot.metrics.distributions import Family
from woodlot.metrics.metric import Metric
from woodlot.model.ensemble import Link, Model
from woodlot.objectives.leaf_rows import LeafRows
from woodlot.objectives.stopping_score import StoppingScore, negative_loss
from woodlot.objectives.validation import Validation

LONGEST_LOG_STEP = 10.0
"""The largest leaf on a logarithmic scale, where rows with tiny hessians would leap too far."""


class Gradients:
    """The gradients of a training's fold models, which are kept in step with their raw scores."""

    is_custom = False

    def compute(self, backend: BoostingBackend, round_: int) -> None:
        """Bring the gradients up to date. The core does that for a built-in loss by itself."""

    def losses(self, validation: Validation, n_rounds: int) -> tuple[float, float]:
        """Return the mean loss on the training and the validation rows after this many rounds."""
        return validation.train_loss(), validation.loss()

    def sample_keys(self) -> NDArray[np.uint32] | None:
        """Return a key for each row, if rows with the same key must be subsampled together."""
        return None

    def stopping_score(self, validation: Validation, n_rounds: int) -> StoppingScore:
        """Return a score that is minus the validation loss, from this many rounds on."""
        return negative_loss(validation)

    def refuse_divergence(self, backend: BoostingBackend) -> None:
        """Raise ValueError if the training that has just ended diverged, as a custom loss can."""


class JointGradients(Gradients, ABC):
    """The gradients of a loss that Python computes, where a row's may depend on other rows."""

    is_custom = True

    def __init__(self, splits: Sequence[Split]) -> None:
        self._round = -1
        self._losses = np.zeros((max(1, len(splits)), 2, 2))

    @abstractmethod
    def evaluate(self, fold: int, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Return this worker's unweighted gradients and hessians, and the totals of all workers.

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
    """The core's name for the loss. For regression, it is also the value of `loss`."""
    parameters: ClassVar[tuple[str, ...]] = ()
    """The estimator's parameters that its constructor takes."""
    follows_outliers: ClassVar[bool] = False
    """True if one target, far enough out, can move a leaf by any amount."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Objective.kinds[cls.name] = cls

    @property
    def link(self) -> Link:
        return "identity"

    def longest_step(self, data: Dataset, first_score: Floats) -> float:
        """Return the largest value that a leaf may have, before the learning rate."""
        return math.inf if self.link in ("identity", "sorted") else LONGEST_LOG_STEP

    @property
    def built_in(self) -> Objective:
        """The objective itself, or the plain one that stands in for it in trial models."""
        return self

    @property
    def family(self) -> Family | None:
        """The family of the distribution whose mean the trees learn, or None if there is none."""
        return None

    def resolved_parameters(self) -> dict[str, Any]:
        """Return the estimator's parameters that this objective has given a value."""
        return {name: getattr(self, name) for name in self.parameters}

    def finish(self, model: Model, data: Dataset, scores: Callable[[], Floats]) -> Model:
        """Add to the model whatever else its predictions need to know of the loss.

        `scores` returns the training rows' raw scores, which are out of fold if every row's can be.
        """
        return model

    def finish_update(
        self,
        model: Model,
        data: Dataset,
        scores: Callable[[], Floats],
        earlier: Model,
        decay: float,
    ) -> Model:
        """Do as `finish` does, for an update that keeps at least `decay` of an earlier model."""
        return self.finish(model, data, scores)

    def first_predictions(self, data: Dataset, scores: Floats) -> Floats:
        """Return the predictions from these first scores, for target encoding's residuals."""
        return apply_link(self.link, scores)

    def check_targets(self, data: Dataset) -> None:  # noqa: B027
        """Raise ValueError for a target that the loss is not defined on."""

    @abstractmethod
    def first_score(self, data: Dataset) -> Floats:
        """Return the constant raw scores with the least loss, once any offset is added to them."""

    def first_residuals(self, data: Dataset) -> Floats:
        """Return each row's negative gradient at the first score, for a loss of one number."""
        raise NotImplementedError

    def by_raw_score(self, data: Dataset) -> Iterator[tuple[Objective, Dataset]]:
        """Yield the loss and the targets of each of a regressor's raw scores."""
        yield self, data

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        """Return the core's objective, which gives the gradients, the loss and the leaf values."""
        return CoreObjective(self.name, [])

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        """Return the fold models' gradients. With no splits, one model trains on every row."""
        return Gradients()

    def leaf_values(self, rows: LeafRows) -> Floats:
        """Return each leaf's step, as the core would, for a tree whose leaves are fitted again."""
        return rows.newton_steps()

    def suits_linear_start(self, data: Dataset, first_score: Floats) -> bool:
        """Tell whether a linear model can be fitted on the scale of the raw scores."""
        return True

    def exact_linear_loss(
        self, data: Dataset, rows: NDArray[np.int64], first_score: Floats
    ) -> LinearLoss | None:
        """Return the loss itself on these rows of every worker, if `linear_loss` lacks its link."""
        return None

    def linear_loss(
        self, targets: Targets, weights: Floats, prior: Floats, width: int
    ) -> LinearLoss:
        """Return the likelihood that suits the link, for a linear start of `width` raw scores."""
        y, link = targets.y.reshape(len(targets), -1), self.link
        if link == "softmax":
            y = y == np.arange(len(prior))
        y = np.broadcast_to(y, (len(y), width)).astype(np.float64, "C")
        units = np.ones(width) * (prior if link == "exp" else 1.0)
        is_of_chances = link in ("logistic", "sigmoid", "softmax")
        curvature = float((prior * (1 - prior)).mean()) / 2 if is_of_chances else 1.0
        return loss_of_link(link, y, units, curvature)

    def gradient_unit(self, data: Dataset) -> float | Floats:
        """Return the factor that turns the true gradients and hessians into the core's."""
        return 1.0

    def metric(self, baseline: Floats) -> Metric | None:
        """Return the loss as a metric for one target, given the predictions before any tree.

        None if the task has metrics of its own.
        """
        return None


class OrderObjective(Objective):
    """A loss that depends only on the differences between rows' scores, and not on their level."""

    def first_score(self, data: Dataset) -> Floats:
        return np.zeros(1)

    def longest_step(self, data: Dataset, first_score: Floats) -> float:
        return LONGEST_LOG_STEP

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return CoreObjective("none", [])
