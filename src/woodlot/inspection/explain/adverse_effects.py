"""How far each column moves a row toward the outcome that counts against it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.inspection.arguments import class_position, output_position
from woodlot.model.ensemble import Model

_SIGNS = {"high": 1.0, "low": -1.0}
_ROUNDING = 1e-9
"""An effect below this share of a row's SHAP values is an error of rounding, and counts as 0."""


@dataclass(frozen=True, eq=False)
class AdverseOutcome:
    """A class, or one direction of one output."""

    predictor: Predictor
    output: int | None
    """The position of the class or the output. None stands for each row's predicted class."""
    sign: float
    """1 if a higher score is the adverse one, and -1 if a lower one is."""
    subject: str
    """What a reason does, such as "raised the chance of bad"."""

    @classmethod
    def of(cls, predictor: Predictor, adverse: Any, output: Any) -> AdverseOutcome:
        """Read the arguments `adverse` and `output` of `reasons`."""
        model, position = predictor.model, _output_position(predictor.model, output)
        name = model.output_names[position] if model.has_several_outputs else None
        if not model.task.has_classes:
            direction = "high" if adverse is None else adverse
            if not (isinstance(direction, str) and direction in _SIGNS):
                raise ValueError(
                    f"adverse must be 'high' or 'low' for a model whose task is {model.task}, not "
                    f"{adverse!r:.60}."
                )
            verb = "raised" if direction == "high" else "lowered"
            return cls(predictor, position, _SIGNS[direction], f"{verb} {_quantity(model, name)}")
        if adverse is None and len(model.classes) != 2:
            return cls(predictor, None, 1.0, "raised the chance of the row's predicted class")
        k = 1 if adverse is None else class_position(model.classes, adverse)
        outcome = f"that {name} is" if name else "of"
        subject = f"raised the chance {outcome} {model.classes[k]}"
        if model.n_outputs == model.n_classes:
            return cls(predictor, k, 1.0, subject)
        return cls(predictor, position, 1.0 if k else -1.0, subject)

    def effects(self, table: Table) -> Floats:
        """Return, by row and column, how far the column's SHAP values move toward the outcome."""
        model, values = self.predictor.model, self._summing.shap_values(table)
        outputs = self._outputs(table)
        if model.link.startswith("softmax") and model.n_outputs > 1:
            effects = self._on_log_odds(table, values, outputs)
        else:
            effects = self.sign * values[np.arange(table.n_rows), :, outputs]
        rounding = _ROUNDING * np.abs(values).max(axis=(1, 2))
        return np.where(np.abs(effects) > rounding[:, None], effects, 0.0)

    @cached_property
    def _summing(self) -> Predictor:
        """The predictor. A median has no SHAP values, so the mean of its trees stands in for it."""
        model = self.predictor.model
        if model.combine in ("sum", "mean"):
            return self.predictor
        [fold] = model.fold_models
        says = fold.trees.weight if fold.trees.weight.any() else np.ones(len(fold.trees))
        fold = replace(fold, trees=replace(fold.trees, weight=says / says.sum()))
        return replace(self.predictor, model=replace(model, combine="sum", fold_models=(fold,)))

    def _outputs(self, table: Table) -> NDArray[np.intp]:
        """Return the position of the raw score that each row's reasons are for."""
        predictor = self.predictor
        if self.output is None:
            return predictor.link(predictor.scores(table)).argmax(axis=1)
        if predictor.model.link == "sorted":
            return predictor.scores(table).argsort(axis=1, kind="stable")[:, self.output]
        return np.full(table.n_rows, self.output)

    def _on_log_odds(self, table: Table, values: Floats, outputs: NDArray[np.intp]) -> Floats:
        """Return how much lower the class's log-odds would be without each column's SHAP values.

        In a softmax, a column may raise a class's chance by lowering the other classes' scores.
        """
        factor = 2.0 if self.predictor.model.link == "softmax_of_twice" else 1.0
        rows, scores = np.arange(table.n_rows), factor * self.predictor.scores(table)
        scores[rows, outputs] = -np.inf
        rivals = logsumexp(scores, axis=1, keepdims=True)
        rivals_without = logsumexp(scores[:, None, :] - factor * values, axis=2)
        effects = factor * values[rows, :, outputs] - (rivals - rivals_without)
        return np.where(values.any(axis=2), effects, 0.0)


def _output_position(model: Model, output: Any) -> int:
    if not model.has_several_outputs:
        if output is not None:
            raise ValueError(
                "output is for a model of several targets, labels or quantiles, which this is not."
            )
        return 0
    if output is None:
        raise ValueError(
            f"Reasons are for one {model.task.wording.output}. Name it with output=, among "
            f"{list(model.output_names)!r:.200}."
        )
    return output_position(model.output_names, output)


def _quantity(model: Model, output_name: str | None) -> str:
    """Return what a model of numbers predicts, in plain words."""
    if model.has_survival_curves:
        return "the risk of the event"
    if model.task.predicts_order or model.treatments:
        return f"the {model.task.wording.prediction}"
    name = output_name or model.target_name
    return f"the predicted {name}" if name else "the prediction"
