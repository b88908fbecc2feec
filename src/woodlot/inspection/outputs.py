"""What a model's outputs are called, whatever its task."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from woodlot.model.ensemble import Model


def classes_of(model: Model) -> NDArray[Any] | None:
    """Those that its columns of probabilities are for."""
    return model.classes.copy() if model.n_classes else None


def outputs_of(model: Model) -> tuple[str, ...] | None:
    """The names of several targets, labels or quantiles."""
    return model.output_names if model.has_several_outputs else None


def score_names(model: Model) -> tuple[str, ...]:
    """Of the classes or the outputs, in a model that has a raw score for each."""
    return outputs_of(model) or tuple(map(str, model.classes))
