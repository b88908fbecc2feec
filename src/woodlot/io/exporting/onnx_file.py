"""A whole model as an ONNX file, and its self-check in onnxruntime."""

import json
import os
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from woodlot import __version__
from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.categories import CategoryIndex
from woodlot.data.column import Column
from woodlot.data.features import plain_features
from woodlot.data.schema import Schema
from woodlot.data.warning import warn
from woodlot.io.exporting.memory import FEWER_TREES, require_memory
from woodlot.io.exporting.onnx_graph import Graph
from woodlot.io.exporting.onnx_inputs import NO_TIME, Input, input_type
from woodlot.io.exporting.onnx_outputs import output_names, outputs, standard_deviation
from woodlot.io.exporting.onnx_trees import dispersions, raw_scores
from woodlot.io.exporting.portable_types import plain_labels, unlike
from woodlot.io.exporting.self_check import ROUNDING, SelfCheck
from woodlot.model.ensemble import Model

# onnxruntime reports its use to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

MOST_BYTES = 2**31 - 1
"""The largest size of a protobuf message, and so of an ONNX file."""
_MEMORY_PER_BYTE = 11
"""The memory needed for each byte of the file, while it is built and onnxruntime opens it."""


def checked_bytes(predictor: Predictor) -> bytes:
    model = predictor.model
    if (size := estimated_bytes(model)) > MOST_BYTES:
        raise ValueError(
            f"As ONNX this model would take about {size / 1e9:.1f} GB, and the format's limit is "
            f"{MOST_BYTES / 1e9:.1f} GB. {FEWER_TREES}"
        )
    require_memory(_MEMORY_PER_BYTE * size)
    contents: bytes = build(model).SerializeToString()
    check(contents, predictor)
    return contents


def estimated_bytes(model: Model) -> int:
    """Estimate the file's size. For a large model, the estimate is a little too high."""
    size = 0
    for fold_model in model.exported_fold_models:
        trees = fold_model.trees
        size += 42 * len(trees.value_row) + 8 * (len(trees.set_categories) + len(trees.set_start))
        if (width := trees.values.shape[1]) > 1:
            n_weights = len(np.unique(trees.weight))
            size += 8 * width * min(len(trees.value_row), n_weights * len(trees.values))
        size += sum(f.lookup.nbytes for f in fold_model.features if f.lookup is not None)
    for column in model.schema.columns:
        # Each is there once as it is, and twice as a regular expression.
        size += sum(12 * len(str(name).encode(errors="replace")) + 8 for name in column.categories)
    return size


def build(model: Model) -> onnx.ModelProto:
    proto = onnx.ModelProto(ir_version=10, producer_name="woodlot", producer_version=__version__)
    proto.opset_import.add(domain="", version=21)
    proto.opset_import.add(domain="ai.onnx.ml", version=5)
    columns, names = model.schema.columns, _input_names(model.schema)
    wanted = output_names(model)
    offset_name = _offset_name(model)
    taken = {*names.values(), *([offset_name] if model.has_offset else [])}
    named = [unlike(name, taken) for name in wanted]
    for usual, name in zip(wanted, named, strict=True):
        if name != usual:
            warn(f"A column is called {usual!r}, so the ONNX output of that name is {name!r}.")
    if any(name != columns[j].name for j, name in names.items()):
        warn(f"ONNX has no empty names, so the column without one is {_nameless(model.schema)!r}.")
    if model.has_offset and offset_name != (model.offset_column or "offset"):
        warn(f"A feature has the offset's name, so the offset's ONNX input is {offset_name!r}.")
    if model.has_survival_curves and _times_name(model) != "times":
        warn(f"A column is called 'times', so that ONNX input is {_times_name(model)!r}.")

    graph = Graph(proto.graph, model.family, taken)
    inputs = {j: Input(graph, columns[j], name) for j, name in names.items()}
    scores = raw_scores(graph, inputs, model)
    if model.has_offset:
        scores += graph.input(np.float64, ["rows", model.offset_width], offset_name)
    results = outputs(scores, model, _times_name(model))
    if dispersion := model.dispersion:
        by_row = dispersions(graph, inputs, dispersion, scores)
        results.append(standard_deviation(dispersion.family, scores, by_row))
    for name, output in zip(named, results, strict=True):
        graph.output(*output, name)
    if model.classes.size:
        labels = plain_labels(model.classes).tolist()
        proto.metadata_props.add(key="classes", value=json.dumps(labels))
    if model.has_several_outputs:
        proto.metadata_props.add(key="targets", value=json.dumps(model.output_names))
    if model.treatments:
        proto.metadata_props.add(key="treatments", value=json.dumps(model.treatments))
    return proto


def _input_names(schema: Schema) -> dict[int, str]:
    """Return the inputs' names by column. If all columns are ignored, the first counts the rows."""
    positions = [feature.column for feature in plain_features(schema)]
    return {j: schema.names[j] or _nameless(schema) for j in positions}


def _offset_name(model: Model) -> str:
    return unlike(model.offset_column or "offset", _input_names(model.schema).values())


def _times_name(model: Model) -> str:
    return unlike("times", {*_input_names(model.schema).values(), _offset_name(model)})


def _nameless(schema: Schema) -> str:
    return unlike("_", schema.names)


def check(contents: bytes, predictor: Predictor) -> None:
    model, options = predictor.model, onnxruntime.SessionOptions()
    options.intra_op_num_threads = predictor.n_threads
    options.log_severity_level = 3
    runtime = f"onnxruntime {onnxruntime.__version__}"
    try:
        session = onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no narrower base in common.
        raise ValueError(
            f"The export failed its check, so nothing was written: {runtime} cannot open it. A "
            f"newer version may. It says: {error!s:.300}"
        ) from error
    self_check = SelfCheck(runtime, predictor)
    columns, names = model.schema.columns, _input_names(model.schema)
    texts = {j: _texts(columns[j]) for j in names}
    times = _times_to_check(model)
    parts = []
    for rows, offset in self_check.batches():
        feed = {name: _as_input(columns[j], rows[j], texts[j]) for j, name in names.items()}
        if offset is not None:
            feed[_offset_name(model)] = offset
        if model.has_survival_curves:
            feed[_times_name(model)] = times
        parts.append(session.run(None, feed))
    first, *others = (np.concatenate(part) for part in zip(*parts, strict=True))
    if model.classes.size:
        self_check.require_close(others[0], self_check.predictions)
        _check_labels(first, self_check, predictor)
        return
    self_check.require_close(first.reshape(len(first), -1), self_check.predictions)
    if model.has_survival_curves:
        self_check.require_close(others[0], predictor.survival(self_check.scores, times))
    if (threshold := model.anomaly_threshold) is not None:
        margins = self_check.predictions[:, 0] - threshold
        is_unsure = (margins > 0) & (margins < ROUNDING)
        self_check.require((others[0] == (margins > 0)) | is_unsure, others[0], margins > 0)
    if model.dispersion:
        ours = predictor.distribution(self_check.table, self_check.scores).std()
        # A lognormal's variance is the difference of two numbers that may be nearly equal.
        scale = max(ours.max(), np.abs(self_check.predictions).max() * (model.link == "exp"))
        self_check.require(np.isclose(others[0], ours, 1e-9, 1e-7 * scale), others[0], ours)


def _check_labels(theirs: NDArray[Any], self_check: SelfCheck, predictor: Predictor) -> None:
    model, chances = predictor.model, self_check.predictions
    plain = Predictor(replace(model, classes=plain_labels(model.classes)))
    ours = plain.labels(self_check.scores)
    agrees = theirs == ours
    if model.has_several_outputs:
        agrees |= np.abs(chances - 0.5) < ROUNDING
    elif model.fold_models[0].trees.values.shape[1] == 1:
        # onnxruntime adds such leaves in an order of its own, which may tip a tie.
        agrees |= (chances > chances.max(axis=1)[:, None] - ROUNDING).sum(axis=1) > 1
    self_check.require(agrees, theirs, ours)


def _times_to_check(model: Model) -> Floats:
    """Return times on and just before some of a survival model's event times."""
    events = model.measures.get("event_times", np.zeros(1))
    some = np.quantile(events, np.linspace(0, 1, 20), method="nearest")
    return np.r_[0.0, some, np.nextafter(some, 0), np.inf]


def _texts(column: Column) -> NDArray[np.object_]:
    """Return the text of each check value: the categories, an unseen one and a missing value.

    A second row spells them otherwise, where Woodlot forgives that.
    """
    index, exact = CategoryIndex(column), list(map(str, column.categories))
    unseen = unlike("<unseen>", {text.strip().casefold() for text in exact})
    if column.last_takes_unseen and not isinstance(column.categories[-1], str):
        unseen = str(int(exact[-1]) + 1)
    others = (f" {text.swapcase()}\t" for text in exact)
    loose = [
        other if index.code(other) == index.code(text) and other.strip() else text
        for text, other in zip(exact, others, strict=True)
    ]
    return np.array([[*texts, unseen, ""] for texts in (exact, loose)], object)


def _as_input(column: Column, values: Floats, texts: NDArray[np.object_]) -> NDArray[Any]:
    if input_type(column) is object:
        is_loose = np.arange(len(values)) % 4 == 3
        return texts[is_loose.astype(np.intp), values.astype(np.intp), None]
    if input_type(column) is np.int64:
        return np.where(np.isnan(values), NO_TIME, values).astype(np.int64)[:, None]
    return values[:, None]
