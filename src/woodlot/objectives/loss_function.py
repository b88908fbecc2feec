"""Calling a loss function that the user wrote, and checking what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.dataset.dataset import Dataset

Function = Callable[[Any, Any], Any]

DIVERGENCE_ADVICE = (
    "Check the gradient, and that the hessian is its derivative or more; or lower learning_rate."
)
_LARGEST = 1e100
"""A trial's gradient counts as infinite beyond this, so that its square can still be summed."""


class LossFunction:
    """The user's function on this worker's rows, of which it is always given all.

    Raw scores and gradients have a row for each row and a column for each raw score.
    """

    def __init__(self, function: Function, data: Dataset) -> None:
        self._function, self.data = function, data
        self._y = data.targets.y.view()
        self._y.flags.writeable = False
        self._width = data.targets.n_raw_scores
        self._shape = (len(self._y), self._width) if self._width > 1 else (len(self._y),)

    def at_constant(self, constant: Floats) -> Floats:
        """Return the raw scores of a model without trees."""
        return self.data.targets.plus_offset(np.tile(constant, (len(self._y), 1)))

    def derivatives(self, scores: Floats, round_: int) -> tuple[Floats, Floats]:
        """Return the gradient and the hessian, as the function shapes them. Rounds count from 1."""
        subject = f"In round {round_}, the loss function"
        gradient, hessian = self._call(scores, subject)
        for name, values in ("gradient", gradient), ("hessian", hessian):
            if not np.isfinite(values).all():
                found = self._first(values, ~np.isfinite(values))
                advice = f" The fit may have diverged. {DIVERGENCE_ADVICE}" * (round_ > 1)
                raise ValueError(
                    f"{subject} returned a {name} that is not finite, {found}.{advice}"
                )
        if hessian.min(initial=0.0) < 0:
            raise ValueError(
                f"{subject} returned a negative hessian, {self._first(hessian, hessian < 0)}. "
                "Where the loss is not convex, return a small positive value instead."
            )
        return gradient, hessian

    def trial(self, scores: Floats) -> Floats:
        """Return the gradient at scores that are only tried, with NaN where it overflows."""
        with np.errstate(all="ignore"):
            gradient, _ = self._call(scores.copy(), "The loss function")
        return np.where(np.abs(gradient) <= _LARGEST, gradient, np.nan).reshape(-1, self._width)

    def mean(self, values: Floats) -> float:
        """Return the weighted mean over all workers' training rows, or NaN if any value is NaN."""
        is_undefined = np.isnan(values[self.data.training_rows]).any()
        return np.nan if self.data.communicator.max(float(is_undefined)) else self.data.mean(values)

    def means(self, columns: Floats) -> Floats:
        return np.array([self.mean(column) for column in columns.T])

    def _call(self, scores: Floats, subject: str) -> tuple[Floats, Floats]:
        answer = self._function(self._y, scores.reshape(self._shape))
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise ValueError(
                f"{subject} returned {type(answer).__name__}, but must return the two arrays "
                "(gradient, hessian)."
            )
        return (
            self._numbers(answer[0], f"{subject} returned a gradient"),
            self._numbers(answer[1], f"{subject} returned a hessian"),
        )

    def _numbers(self, values: Any, subject: str) -> Floats:
        array = np.asarray(values)
        if array.dtype.kind not in "fiub":
            raise ValueError(f"{subject} of type {array.dtype}, but it must hold numbers.")
        if array.shape != self._shape:
            raise ValueError(
                f"{subject} of shape {array.shape}, but it must have raw_score's, {self._shape}."
            )
        return np.require(array, np.float64, ["C", "A"])

    def _first(self, values: Floats, is_wrong: Any) -> str:
        place = np.unravel_index(is_wrong.argmax(), values.shape)
        value = "NaN" if np.isnan(values[place]) else f"{values[place]:g}"
        return f"first {value} in row {self.data.communicator.first_row + place[0]}"
