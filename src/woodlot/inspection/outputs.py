"""The names of a model's outputs, whatever its task."""

from typing import Any

from numpy.typing import NDArray

from woodlot.model.ensemble import Model


def classes_of(model: Model) -> NDArray[Any] | None:
    """Return the classes that the columns of probabilities are for, or None if there are none."""
    return model.classes.copy() if model.n_classes else None


def outputs_of(model: Model) -> tuple[str, ...] | None:
    """Return the names of several targets, labels or quantiles, or None for a model of one."""
    return model.output_names if model.has_several_outputs else None


def score_names(model: Model) -> tuple[str, ...]:
    """Return the names of the classes or outputs, for a model that has a raw score for each."""
    return outputs_of(model) or tuple(map(str, model.classes))
