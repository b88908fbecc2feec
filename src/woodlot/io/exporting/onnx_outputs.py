"""The graph's outputs for each task, from the raw scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from woodlot.io.exporting.onnx_graph import Value
from woodlot.io.exporting.portable_types import LONGEST_EXPONENT, beyond_ties, plain_labels
from woodlot.metrics.distributions import Family
from woodlot.model.ensemble import Model


class Output(NamedTuple):
    value: Value
    dtype: DTypeLike
    shape: list[Any]


def output_names(model: Model) -> list[str]:
    if model.dispersion:
        return ["prediction", "standard_deviation"]
    if model.has_survival_curves:
        return ["prediction", "survival"]
    if model.anomaly_threshold is not None:
        return [model.prediction_name, "is_anomaly"]
    return ["prediction", "probabilities"] if model.classes.size else [model.prediction_name]


def outputs(scores: Value, model: Model, times_name: str) -> list[Output]:
    if model.classes.size:
        return _of_classes(scores, model)
    if model.has_several_outputs:
        predictions = scores.sorted(model.n_outputs)[0] if model.link == "sorted" else scores
        return [Output(predictions, np.float64, ["rows", model.n_outputs])]
    column = _exp(scores) if model.link == "exp" else scores
    prediction = Output(scores.graph.op("Squeeze", column, [1]), np.float64, ["rows"])
    if model.has_survival_curves:
        return [prediction, _survival(scores, model, times_name)]
    if (threshold := model.anomaly_threshold) is not None:
        is_above = scores.graph.op("Greater", prediction.value, beyond_ties(threshold))
        return [prediction, Output(is_above, np.bool_, ["rows"])]
    return [prediction]


def standard_deviation(family: Family, scores: Value, dispersions: Value) -> Output:
    graph, means = scores.graph, _exp(scores) if family.link == "exp" else scores
    column = graph.op("Sqrt", family.variances(means, dispersions, _exp))
    return Output(graph.op("Squeeze", column, [1]), np.float64, ["rows"])


def _of_classes(scores: Value, model: Model) -> list[Output]:
    graph, labels = scores.graph, plain_labels(model.classes)
    are_chances = model.link == "identity" and not model.calibration
    if calibration := model.calibration_of_shares:
        logarithms = graph.op("Log", scores + calibration.floor)
        if model.has_several_outputs:
            logarithms -= graph.op("Log", scores * -1.0 + 1.0 + calibration.floor)
        scores = logarithms * calibration.slope + calibration.intercepts
    if model.has_several_outputs:
        chances = scores if are_chances else graph.op("Reciprocal", _exp(scores * -1.0) + 1.0)
        chosen = graph.op("Greater", chances, 0.5).cast(np.int64)
        shape = ["rows", model.n_outputs]
        return [
            Output(graph.constant(labels).take(chosen), labels.dtype, shape),
            Output(chances, np.float64, shape),
        ]
    if model.link == "logistic":
        scores *= [0.0, 1.0]
    likeliest = graph.op("ArgMax", scores, axis=1, keepdims=0)
    if not are_chances:
        scores = graph.op("Softmax", scores * 2.0 if model.link == "softmax_of_twice" else scores)
    return [
        Output(graph.constant(labels).take(likeliest), labels.dtype, ["rows"]),
        Output(scores, np.float64, ["rows", len(labels)]),
    ]


def _survival(scores: Value, model: Model, times_name: str) -> Output:
    """Add the survival curves. Their times are optional, for a caller who wants only the risk."""
    graph, measures = scores.graph, model.measures
    times = graph.input(np.float64, ["times"], times_name, default=np.empty(0))
    hazard = graph.constant(np.r_[0.0, -measures["baseline_hazard"]])
    exponents = _exp(scores) * hazard.take(times.count_reached(measures["event_times"]))
    return Output(graph.op("Exp", exponents), np.float64, ["rows", "times"])


def _exp(scores: Value) -> Value:
    graph = scores.graph
    return graph.op("Exp", graph.op("Clip", scores, -LONGEST_EXPONENT, LONGEST_EXPONENT))
