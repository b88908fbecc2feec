"""The facts that tell one fit from another: its settings, and digests of its data."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import chain
from typing import Any

import numpy as np

from woodlot.algorithms.rounds import WarmStart
from woodlot.config.config import Config, Plan
from woodlot.config.presets import AUTOMATIC, PresetConfig
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.shape import Shape
from woodlot.objectives.custom import CustomObjective
from woodlot.objectives.loss_function import LossFunction
from woodlot.tuning.boosting_method import BoostingMethod

Facts = dict[str, str]
"""A text for each fact, by the name that a message gives it."""

_FREE_TO_DIFFER = "n_jobs", "verbose", "device"
_UNORDERED = "categorical_features", "text_features", "interaction_cst"
"""The parameters that may have been sets, whose order differs from one process to the next."""
_NOT_PARAMETERS = "task", "takes_several_targets", "given"
_PRESET = *AUTOMATIC, "sampling", "blend"


def settings_of(config: Config) -> Facts:
    """Return each setting as text. What `cv` or a function does is compared with the data."""
    family = type(config).__name__.removesuffix("Config")
    facts = {"the kind of model": f"{family} for {config.task.name}"}
    for name, value in vars(config).items():
        if isinstance(config, PresetConfig) and name not in config.given and name in _PRESET:
            facts[name] = repr("auto")
        elif name == "cv" and value is not None:
            facts[name] = "given"
        elif name not in (*_FREE_TO_DIFFER, *_NOT_PARAMETERS):
            facts[name] = _text(value, name not in _UNORDERED)
    return facts


def digests_of(plan: Plan[Any], shape: Shape, data: Dataset, start: WarmStart | None) -> Facts:
    """Return a digest of each thing that the trees depend on, besides the settings."""
    matrix, targets = data.matrix, data.targets
    bins = matrix.checksum(0, data.n_threads), matrix.bins_checksum()
    splits = shape.given_splits.splits if shape.given_splits else ()
    schema = json.dumps(matrix.schema.to_json(), default=repr)
    also = " or {}_val" if data.n_validation else ""
    parts: dict[str, Iterable[Any]] = {
        "the number of rows": [data.n_training, data.n_validation],
        "X" + also.format("X"): [schema, *bins, *chain(*data.texts.values())],
        "y" + also.format("y"): [targets.y, targets.event, targets.classes.tolist()],
        "sample_weight": [targets.sample_weight],
        "offset": [targets.offset],
        "groups": [targets.groups],
        "time": [targets.time],
        "treatment": [targets.treatment],
        "the splits of cv": chain(*splits),
        "the model that warm_start adds to": _arrays_of(start) if start else (),
        "the loss function": _answers_of_loss(plan, data),
    }
    return {name: _digest(*values) for name, values in parts.items()}


def _text(value: Any, is_ordered: bool) -> str:
    if callable(value):
        return "a function"
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{key!r}: {item!r}" for key, item in value.items())) + "}"
    if isinstance(value, list):
        items = [_text(item, is_ordered) for item in value]
        return f"[{', '.join(items if is_ordered else sorted(items))}]"
    return repr(value)


def _digest(*values: Any) -> str:
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(repr(value.shape).encode())
            digest.update(np.ascontiguousarray(value).data)
        else:
            digest.update(ascii(value).encode())
    return digest.hexdigest()[:32]


def _arrays_of(start: WarmStart) -> Iterator[Any]:
    yield start.scores
    for fold_model in start.model.fold_models:
        yield fold_model.base
        yield from (getattr(fold_model.trees, array.name) for array in fields(fold_model.trees))


def _answers_of_loss(plan: Plan[Any], data: Dataset) -> Iterator[Any]:
    """Yield a loss function's derivatives at the first scores, and its gradient around them."""
    objective = plan.method.settings.objective if isinstance(plan.method, BoostingMethod) else None
    if isinstance(objective, CustomObjective):
        loss = LossFunction(objective.function, data)
        scores = loss.at_constant(objective.first_score(data))
        # A function may write every answer into one array.
        yield from map(np.copy, loss.derivatives(scores.copy(), 1))
        yield loss.trial(scores + np.linspace(-1, 1, scores.size).reshape(scores.shape))
