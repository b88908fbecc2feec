"""A loss that the user writes in Python."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.growing import BoostingBackend, CoreObjective
from woodlot.backend.linear import LinearLoss, loss_of_gradient
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import TRAIN, Split
from woodlot.metrics.metric import Metric
from woodlot.model.ensemble import Link
from woodlot.objectives import score_scale
from woodlot.objectives.best_constant import best_constant
from woodlot.objectives.loss_function import DIVERGENCE_ADVICE, Function, LossFunction
from woodlot.objectives.objective import LONGEST_LOG_STEP, Gradients, Objective
from woodlot.objectives.stopping_score import GAUSS_POINTS, LossFromGradients, StoppingScore
from woodlot.objectives.validation import Validation

_MOST_RISE = 0.1
"""The share by which the training loss may end above its first value."""


@dataclass(frozen=True)
class CustomObjective(Objective):
    """A user's function, which gives the gradients and the first score. The link is `default`'s."""

    name = "custom"
    function: Function
    default: Objective

    @property
    def link(self) -> Link:
        return self.default.link

    @property
    def built_in(self) -> Objective:
        return self.default

    def first_score(self, data: Dataset) -> Floats:
        return best_constant(LossFunction(self.function, data), self.default.first_score(data))

    def longest_step(self, data: Dataset, first_score: Floats) -> float:
        loss = LossFunction(self.function, data)
        longest = score_scale.longest_step(loss, loss.at_constant(first_score))
        return min(longest, self.default.longest_step(data, first_score))

    def first_predictions(self, data: Dataset, scores: Floats) -> Floats:
        """Take minus the gradient as the residual, if only the function knows the link."""
        loss = LossFunction(self.function, data)
        if data.targets.offset is None or score_scale.is_on_targets_scale(loss):
            return super().first_predictions(data, scores)
        return data.targets.y.reshape(scores.shape) + np.nan_to_num(loss.trial(scores))

    def suits_linear_start(self, data: Dataset, first_score: Floats) -> bool:
        """Tell whether the loss is defined far out, since a line goes further than trees do."""
        loss = LossFunction(self.function, data)
        if score_scale.is_on_targets_scale(loss):
            return score_scale.reaches_beyond_targets(loss)
        far = score_scale.curvatures(loss, loss.at_constant(first_score), LONGEST_LOG_STEP)
        return bool((far > 0).all()) and self.longest_step(data, first_score) < math.inf

    def exact_linear_loss(
        self, data: Dataset, rows: NDArray[np.int64], first_score: Floats
    ) -> LinearLoss | None:
        loss, communicator = LossFunction(self.function, data), data.communicator
        if score_scale.is_on_targets_scale(loss):
            return None
        scores = loss.at_constant(first_score)
        curvatures = score_scale.curvatures(loss, scores)
        n_before = communicator.count_before(len(rows))

        def gradient(sample_scores: Floats) -> Floats:
            scores[rows] = sample_scores[n_before:][: len(rows)]
            gathered = communicator.concatenate(loss.trial(scores)[rows])
            return np.nan_to_num(gathered / np.where(curvatures > 0, curvatures, np.inf))

        return loss_of_gradient(gradient, len(first_score), 1.0)

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return self.default.core(data, self.default.first_score(data))

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        return _FunctionGradients(LossFunction(self.function, data), splits)

    def metric(self, baseline: Floats) -> Metric | None:
        return self.default.metric(baseline)


class _FunctionGradients(Gradients):
    is_custom = True

    def __init__(self, loss: LossFunction, splits: Sequence[Split]) -> None:
        self._loss, self._splits = loss, splits
        self._n_fold_models, self._width = max(1, len(splits)), loss.data.targets.n_raw_scores
        self._round = -1
        self._latest: list[Floats] = []
        self._start: tuple[Floats, Floats] | None = None
        """The raw scores that were first seen, and the size of each row's loss at them."""

    def compute(self, backend: BoostingBackend, round_: int) -> None:
        if round_ == self._round:
            return
        self._round, self._latest = round_, []
        subject = f"In round {round_ + 1}, the loss function"
        for fold in range(self._n_fold_models):
            gradient, hessian = self._loss.derivatives(backend.scores(fold), round_ + 1)
            if round_ == 0 and gradient.any() and not hessian.any():
                raise ValueError(
                    f"{subject} returned a hessian of zero in every row, from which no step "
                    "follows. For a loss without curvature, return 1 / y.std() in each."
                )
            try:
                backend.set_gradients(fold, gradient, hessian)
            except OverflowError as error:
                advice = f" The fit may have diverged. {DIVERGENCE_ADVICE}" * (round_ > 0)
                raise ValueError(f"{subject} returned too large a value. {error}{advice}") from None
            # A function may write every answer into one array.
            is_called_again = self._n_fold_models > 1 or self._start is None
            self._latest.append(gradient.copy() if is_called_again else gradient)
        if self._start is None:
            scores, gradient = self._scores(backend, 0), self._latest[0].reshape(-1, self._width)
            self._start = scores, score_scale.loss_sizes(self._loss, scores, gradient)

    def stopping_score(self, validation: Validation, n_rounds: int) -> StoppingScore:
        def gradients(round_: int) -> list[Floats]:
            self.compute(validation.backend, round_)
            return self._latest

        def gradient_at(scores: Floats) -> Floats:
            return self._loss.derivatives(scores, self._round)[0]

        self.compute(validation.backend, n_rounds)
        assert self._start is not None
        return LossFromGradients(validation, gradients, gradient_at, self._start[1], n_rounds)

    def refuse_divergence(self, backend: BoostingBackend) -> None:
        """Refuse a fit that leaves the training rows' loss clearly above what it was at first.

        Only the end counts, since a fit with a high learning rate may recover from a bad round.
        """
        if self._start is None:
            return
        start, sizes = self._start
        for fold in range(self._n_fold_models):
            step = self._scores(backend, fold) - start
            slopes = (share * self._loss.trial(start + at * step) for at, share in GAUSS_POINTS)
            trains = (self._splits[fold].row_roles == TRAIN)[:, None] if self._splits else True
            rise, size = (
                self._loss.means(np.where(trains, by_row, 0.0)).sum()
                for by_row in (step * sum(slopes), sizes)
            )
            if size > 0 and not rise <= _MOST_RISE * size:
                farthest = self._loss.data.communicator.max(np.abs(step).max(initial=0.0))
                raise ValueError(
                    f"The fit diverged: the raw scores have moved by up to {farthest:.3g}, and the "
                    "loss function is higher on the training rows than before the trees. "
                    f"{DIVERGENCE_ADVICE}"
                )

    def _scores(self, backend: BoostingBackend, fold: int) -> Floats:
        return backend.scores(fold).reshape(-1, self._width)
