"""The columns that `predict` writes, for each task."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.metrics.standard import classes_at, label_chances_to_flag
from woodlot.model.ensemble import Model


def class_columns(
    predictor: Predictor, scores: Floats, threshold: float | None, positive: int
) -> list[pl.Series]:
    """Return the predicted class and the probabilities. A threshold flags the class `positive`."""
    model, chances = predictor.model, predictor.link(scores)
    if threshold is None:
        labels = predictor.labels(scores)
    elif model.has_several_outputs:
        labels = model.classes.take(label_chances_to_flag(chances) >= threshold)
    else:
        labels = model.classes.take(classes_at(chances, threshold, positive))
    if model.has_several_outputs:
        return _by_output(model, {"prediction": labels, "probability": chances})
    names = [f"probability_{name}" for name in class_names(model)]
    return [_column("prediction", labels), *map(pl.Series, names, chances.T)]


def anomaly_columns(
    predictor: Predictor, scores: Floats, threshold: float | None
) -> list[pl.Series]:
    """Return the anomaly scores, and flag those that reach `threshold`, or exceed the model's."""
    model, values = predictor.model, predictor.link(scores)[:, 0]
    flags = values > model.measures["threshold"][0] if threshold is None else values >= threshold
    return [pl.Series(model.prediction_name, values), pl.Series("is_anomaly", flags)]


def number_columns(
    predictor: Predictor, scores: Floats, bounds: Floats | None, times: Sequence[float]
) -> list[pl.Series]:
    """Return the predictions, with any `bounds` of their intervals and survival at any `times`."""
    model = predictor.model
    arrays = {model.prediction_name: predictor.link(scores)}
    if model.has_several_outputs and not model.task.has_several_targets:
        names = [name.replace(" ", "_") for name in model.output_names]
        return list(map(pl.Series, names, arrays["prediction"].T))
    if bounds is not None:
        bounds = bounds.reshape(*scores.shape, 2)
        arrays |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
    columns = _by_output(model, arrays)
    if times:
        at = np.unique(times)
        names = [f"survival_{np.format_float_positional(time, trim='-')}" for time in at]
        columns += map(pl.Series, names, predictor.survival(scores, at).T)
    return columns


def distribution_columns(distribution: Any) -> list[pl.Series]:
    """Return a frozen distribution's standard deviations, and then its parameters.

    Each parameter is named as in `scipy.stats`, after the distribution, as in `norm_scale`.
    """
    parameters = {f"{distribution.dist.name}_{k}": v for k, v in distribution.kwds.items()}
    columns = {"standard_deviation": distribution.std(), **parameters}
    return [pl.Series(name, values) for name, values in columns.items()]


def class_names(model: Model) -> list[str]:
    """Return the classes as text. A boolean is spelt as the prediction column spells it."""
    return [str(c).lower() if isinstance(c, bool) else str(c) for c in _column("", model.classes)]


def find_class(model: Model, name: str) -> int:
    """Return the position of the class that --pos-label names."""
    if not model.n_classes:
        raise click.UsageError(
            f"--pos-label is for one column of classes, but this model's task is {model.task}."
        )
    return class_named(model, name, "--pos-label")


def class_named(model: Model, name: str, flag: str) -> int:
    """Return the position of the class that is this flag's value."""
    names = class_names(model)
    spelt = name.lower() if model.classes.dtype == bool else name
    if model.classes.dtype.kind == "f" and f"{name}.0" in names:
        spelt = f"{name}.0"
    if spelt not in names:
        raise click.UsageError(f"{flag} {name} is not among the classes: {names!r:.200}.")
    return names.index(spelt)


def _by_output(model: Model, arrays: dict[str, NDArray[Any]]) -> list[pl.Series]:
    """Return a named series for each output of each array. An array has a column for each."""
    endings = [f"_{name}" for name in model.output_names] if model.has_several_outputs else [""]
    return [
        _column(title + ending, values[:, k])
        for k, ending in enumerate(endings)
        for title, values in arrays.items()
    ]


def _column(name: str, values: NDArray[Any]) -> pl.Series:
    return pl.Series(name, values.tolist() if values.dtype == object else values)
