"""Where each part of a model lies in the file. docs/model-file.md describes the current version.

Every name is written out here, so that a change to a class does not change the format.
"""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.metrics.distributions import FAMILIES
from woodlot.model.archive import Damage
from woodlot.model.calibration import Calibration
from woodlot.model.ensemble import (
    Candidate,
    ConformalIntervals,
    Dispersion,
    FoldModel,
    LaterIntervals,
    Model,
)
from woodlot.model.short_arrays import shortened, widened
from woodlot.model.sparse_arrays import Arrays
from woodlot.model.summary import ColumnSummary
from woodlot.model.tagged import from_tagged_array, to_tagged_array
from woodlot.model.trees import Trees
from woodlot.model.trend import Trend
from woodlot.tasks import TASKS
from woodlot.tasks.target_values import NO_CLASSES

_TREE_ARRAYS = {
    "split_start": (np.int64, 1),
    "output": (np.int32, 1),
    "weight": (np.float64, 1),
    "gain": (np.float64, 1),
    "feature": (np.int32, 1),
    "children": (np.int32, 2),
    "threshold": (np.float64, 1),
    "missing_left": (np.uint8, 1),
    "gain_share": (np.float32, 1),
    "value_row": (np.int32, 1),
    "cover": (np.float32, 1),
    "deviation": (np.float32, 1),
    "values": (np.float64, 2),
    "set_start": (np.int64, 1),
    "set_categories": (np.uint16, 1),
}
_OPTIONAL_TREE_ARRAYS = {"row_count": (np.uint32, 1), "variance": (np.float32, 1)}
_INTERVAL_ARRAYS = ("knots", "spreads", "errors")
_OPTIONAL_INTERVAL_ARRAYS = ("weights", "zero_shares")
_INTERVAL_FACTS = {"has_signs": False, "drift": 0.0}
"""The fields of a calibration that an older file lacks, each with its value there."""
_LATER_NUMBERS = ("after", "horizon", "growth")
_DISPERSION_NUMBERS, _DISPERSION_ARRAYS = ("least", "baseline"), ("knots", "values")
_TREND_NUMBERS, _TREND_ARRAYS = ("origin", "gain_share"), ("levels", "slopes")
_PROBABILITY_FACTS = {"n_rows": (int,), "slope": (float,), "floor": (float, NoneType)}
_PROBABILITY_ARRAYS = {"intercepts": 1, "trained_weights": 2, "trained_bases": 2}
"""The arrays of a classifier's calibration, each with its number of dimensions."""
_SUMMARY_NUMBERS = ("column", "n_rows", "n_missing", "n_unusual")
_KEYS = {
    "missing_left": "gap_left",
    "set_categories": "set_levels",
    "errors": "misses",
    "category": "level",
}
"""The file's word for each name of the code, where the two differ."""
_FACTS: dict[str, tuple[type, ...]] = {
    "family": (str,),
    "combine": (str,),
    "link": (str,),
    "trees_per_round": (int,),
    "target_name": (str, NoneType),
    "row_arguments": (dict,),
    "n_rows": (int,),
    "fingerprint": (int, NoneType),
    "imported_from": (str, NoneType),
}


def field(data: Any, name: str, *types: type) -> Any:
    """Return a JSON object's field, which must have one of these types."""
    if not isinstance(data, dict) or name not in data or type(data[name]) not in types:
        raise Damage(f"the field {name!r} is missing or of the wrong type")
    return data[name]


def lay_out(model: Model) -> tuple[dict[str, Any], Arrays]:
    try:
        classes = to_tagged_array(model.classes) if model.classes.size else None
    except TypeError as error:
        raise ValueError(
            f"A model file cannot hold this model's labels: {error}. Fit with labels that are "
            "text, numbers or dates."
        ) from None
    arrays: Arrays = {"prior": model.prior}
    arrays |= {f"measures/{name}": model.measures[name] for name in sorted(model.measures)}
    facts = {name: getattr(model, name) for name in _FACTS}
    document = {"task": model.task.name, **facts} | {
        "classes": classes,
        "schema": model.schema.to_json(),
        "members": _lay_out_fold_models(model.fold_models, "members", arrays),
        "measures": sorted(model.measures),
        "target_columns": list(model.target_columns),
        "candidates": list(map(_lay_out_candidate, model.candidates)),
    }
    if model.updated_at:
        document["updated_at"] = list(model.updated_at)
    if model.treatments:
        document["treatments"] = list(model.treatments)
    if model.reads_as_source:
        document["reads_as_source"] = True
    if trend := model.trend:
        numbers = {name: float(getattr(trend, name)) for name in _TREND_NUMBERS}
        document["trend"] = {"column": int(trend.column), **numbers}
        arrays |= {f"trend/{name}": getattr(trend, name) for name in _TREND_ARRAYS}
    if calibration := model.calibration:
        document["probabilities"] = {n: getattr(calibration, n) for n in _PROBABILITY_FACTS}
        arrays |= {f"probabilities/{n}": getattr(calibration, n) for n in _PROBABILITY_ARRAYS}
    document["calibration"] = _lay_out_intervals(model.intervals, "calibration", arrays)
    if later := model.later_intervals:
        document["later_calibration"] = {
            "column": int(later.column),
            **{name: float(getattr(later, name)) for name in _LATER_NUMBERS},
            "targets": _lay_out_intervals(later.intervals, "later_calibration", arrays),
        }
    if dispersion := model.dispersion:
        document["dispersion"] = {
            "family": dispersion.family.name,
            **{name: float(getattr(dispersion, name)) for name in _DISPERSION_NUMBERS},
            "members": _lay_out_fold_models(dispersion.fold_models, "dispersion/members", arrays),
        }
        arrays |= {f"dispersion/{name}": getattr(dispersion, name) for name in _DISPERSION_ARRAYS}
    if model.summary is not None:
        document["summary"] = [
            {name: int(getattr(part, name)) for name in _SUMMARY_NUMBERS} | {"size": len(part.keys)}
            for part in model.summary
        ]
        arrays["summary/keys"] = _joined([part.keys for part in model.summary])
        arrays["summary/counts"] = _joined([part.counts.astype(float) for part in model.summary])
    return document, arrays


def assemble(document: Any, arrays: Arrays) -> Model:
    """Build a model from a file's contents. This checks the types; `check_model` does the rest."""
    try:
        schema = Schema.from_json(field(document, "schema", dict))
    except ValueError as error:
        raise Damage(f"its schema is not valid ({error})") from None
    if (task := field(document, "task", str)) not in TASKS:
        raise Damage(f"it has the unknown task {task!r:.60}")
    classes = field(document, "classes", dict, NoneType)
    measures: dict[Any, Floats] = {
        name: _array(arrays, f"measures/{name}", np.float64, 2 if name == "out_of_bag" else 1)
        for name in map(str, field(document, "measures", list))
    }
    return Model(
        **{name: field(document, name, *types) for name, types in _FACTS.items()},
        reads_as_source=field({"reads_as_source": False} | document, "reads_as_source", bool),
        task=TASKS[task],
        schema=schema,
        classes=NO_CLASSES if classes is None else from_tagged_array(classes),
        fold_models=_fold_models(field(document, "members", list), "members", arrays, schema),
        trend=_trend(document.get("trend"), arrays),
        calibration=_calibration(document.get("probabilities"), arrays),
        prior=_array(arrays, "prior"),
        measures=measures,
        intervals=_intervals(field(document, "calibration", list), "calibration", arrays, schema),
        later_intervals=_later_intervals(document.get("later_calibration"), arrays, schema),
        dispersion=_dispersion(document.get("dispersion"), arrays, schema),
        target_columns=tuple(field(document, "target_columns", list)),
        treatments=tuple(field({"treatments": []} | document, "treatments", list)),
        updated_at=tuple(field({"updated_at": []} | document, "updated_at", list)),
        summary=_summary(field({"summary": None} | document, "summary", list, NoneType), arrays),
        candidates=tuple(map(_candidate, field(document, "candidates", list))),
    )


def _key(name: str) -> str:
    return _KEYS.get(name, name)


def _name(key: str) -> Any:
    return next((name for name, in_file in _KEYS.items() if in_file == key), key)


def _lay_out_fold_models(
    fold_models: Sequence[FoldModel], folder: str, arrays: Arrays
) -> list[Any]:
    for index, fold_model in enumerate(fold_models):
        by_name = {name: getattr(fold_model.trees, name) for name in _TREE_ARRAYS}
        optional = {name: getattr(fold_model.trees, name) for name in _OPTIONAL_TREE_ARRAYS}
        by_name |= {name: array for name, array in optional.items() if len(array)}
        by_name = shortened(by_name)
        lookups = _joined([f.lookup for f in fold_model.features if f.lookup is not None])
        by_name |= {"base": fold_model.base, "lookups": lookups}
        arrays |= {f"{folder}/{index}/{_key(name)}": array for name, array in by_name.items()}
    return [{"features": _lay_out_features(fold_model.features)} for fold_model in fold_models]


def _lay_out_features(features: Sequence[Feature]) -> list[dict[str, Any]]:
    """Describe the features. A run of numeric columns is one entry, as a wide table has many."""
    entries: list[dict[str, Any]] = []
    next_number = None
    for feature in features:
        if feature.reading == "number" and feature.column == next_number:
            entries[-1]["count"] = entries[-1].get("count", 1) + 1
        else:
            entries.append(_lay_out_feature(feature))
        next_number = feature.column + 1 if feature.reading == "number" else None
    return entries


def _lay_out_feature(feature: Feature) -> dict[str, Any]:
    return {
        "column": int(feature.column),
        "reading": _key(feature.reading),
        "label": feature.label,
        "size": 0 if feature.lookup is None else len(feature.lookup),
    } | ({"word": int(feature.word)} if feature.reading == "word" else {})


def _fold_models(
    entries: list[Any], folder: str, arrays: Arrays, schema: Schema
) -> tuple[FoldModel, ...]:
    # The fold models share these, which saves most of the time that a wide model takes to load.
    numbers = [Feature(j, "number") for j in range(len(schema.columns))] if entries else []
    return tuple(
        _fold_model(entry, f"{folder}/{i}", arrays, numbers) for i, entry in enumerate(entries)
    )


def _features(
    entries: list[Any], lookups: list[Floats], numbers: list[Feature]
) -> tuple[Feature, ...]:
    """Read a fold model's features. `numbers` has each column's feature as a plain number."""
    features: list[Feature] = []
    last_counted = 0
    for entry, lookup in zip(entries, lookups, strict=True):
        column, reading = field(entry, "column", int), field(entry, "reading", str)
        features.append(
            Feature(
                column=column,
                reading=_name(reading),
                lookup=lookup if len(lookup) else None,
                label=field(entry, "label", str),
                word=field(entry, "word", int) if reading == "word" else 0,
            )
        )
        if "count" in entry:
            end = column + field(entry, "count", int)
            if reading != "number" or not last_counted <= column < end <= len(numbers):
                raise Damage("a run of features does not suit its columns")
            features += numbers[column + 1 : end]
            last_counted = end
    return tuple(features)


def _fold_model(entry: Any, folder: str, arrays: Arrays, numbers: list[Feature]) -> FoldModel:
    entries = field(entry, "features", list)
    features = _features(entries, _parts(arrays, f"{folder}/lookups", entries), numbers)
    forms = _TREE_ARRAYS | {
        name: form for name, form in _OPTIONAL_TREE_ARRAYS.items() if f"{folder}/{name}" in arrays
    }
    keys = {name: f"{folder}/{_key(name)}" for name in (*forms, "threshold_place")}
    stored = {name: arrays[key] for name, key in keys.items() if key in arrays}
    whole = widened(stored, {name: dtype for name, (dtype, _) in forms.items()})
    by_key = {keys[name]: array for name, array in whole.items()}
    trees = {name: _array(by_key, keys[name], *form) for name, form in forms.items()}
    return FoldModel(features=features, trees=Trees(**trees), base=_array(arrays, f"{folder}/base"))


def _trend(entry: Any, arrays: Arrays) -> Trend | None:
    if entry is None:
        return None
    parts: dict[str, Any] = {name: field(entry, name, float) for name in _TREND_NUMBERS}
    parts |= {name: _array(arrays, f"trend/{name}") for name in _TREND_ARRAYS}
    return Trend(column=field(entry, "column", int), **parts)


def _calibration(entry: Any, arrays: Arrays) -> Calibration | None:
    if entry is None:
        return None
    parts = {name: field(entry, name, *types) for name, types in _PROBABILITY_FACTS.items()}
    for name, ndim in _PROBABILITY_ARRAYS.items():
        parts[name] = _array(arrays, f"probabilities/{name}", np.float64, ndim)
    return Calibration(**parts)


def _by_folder(by_target: Sequence[Any], root: str) -> dict[str, Any]:
    return {f"{root}/{k}" if k else root: item for k, item in enumerate(by_target)}


def _lay_out_intervals(
    by_target: Sequence[ConformalIntervals], root: str, arrays: Arrays
) -> list[Any]:
    entries = []
    for folder, intervals in _by_folder(by_target, root).items():
        members = _lay_out_fold_models(intervals.fold_models, f"{folder}/members", arrays)
        entries.append({"members": members} | {n: getattr(intervals, n) for n in _INTERVAL_FACTS})
        arrays |= {f"{folder}/{_key(name)}": getattr(intervals, name) for name in _INTERVAL_ARRAYS}
        optional = {name: getattr(intervals, name) for name in _OPTIONAL_INTERVAL_ARRAYS}
        arrays |= {f"{folder}/{name}": a for name, a in optional.items() if a is not None}
    return entries


def _intervals(
    entries: list[Any], root: str, arrays: Arrays, schema: Schema
) -> tuple[ConformalIntervals, ...]:
    by_target = []
    for folder, entry in _by_folder(entries, root).items():
        members = _fold_models(field(entry, "members", list), f"{folder}/members", arrays, schema)
        parts = {n: field(_INTERVAL_FACTS | entry, n, type(v)) for n, v in _INTERVAL_FACTS.items()}
        optional = (name for name in _OPTIONAL_INTERVAL_ARRAYS if f"{folder}/{name}" in arrays)
        parts |= {n: _array(arrays, f"{folder}/{_key(n)}") for n in (*_INTERVAL_ARRAYS, *optional)}
        by_target.append(ConformalIntervals(fold_models=members, **parts))
    return tuple(by_target)


def _later_intervals(entry: Any, arrays: Arrays, schema: Schema) -> LaterIntervals | None:
    if entry is None:
        return None
    intervals = _intervals(field(entry, "targets", list), "later_calibration", arrays, schema)
    numbers = {name: field(entry, name, float) for name in _LATER_NUMBERS}
    return LaterIntervals(column=field(entry, "column", int), intervals=intervals, **numbers)


def _dispersion(entry: Any, arrays: Arrays, schema: Schema) -> Dispersion | None:
    if entry is None:
        return None
    if (family := field(entry, "family", str)) not in FAMILIES:
        raise Damage(f"it has the unknown distribution {family!r:.60}")
    members = _fold_models(field(entry, "members", list), "dispersion/members", arrays, schema)
    parts: dict[str, Any] = {name: field(entry, name, float) for name in _DISPERSION_NUMBERS}
    parts |= {name: _array(arrays, f"dispersion/{name}") for name in _DISPERSION_ARRAYS}
    return Dispersion(family=FAMILIES[family], fold_models=members, **parts)


def _lay_out_candidate(candidate: Candidate) -> dict[str, Any]:
    return {
        "name": candidate.name,
        "loss": float(candidate.loss) if math.isfinite(candidate.loss) else None,
        "weight": float(candidate.weight),
        "n_rounds": int(candidate.n_rounds),
        "settings": dict(candidate.settings),
    }


def _candidate(entry: Any) -> Candidate:
    loss = field(entry, "loss", float, NoneType)
    settings = field(entry, "settings", dict) if "settings" in entry else {}
    return Candidate(
        name=field(entry, "name", str),
        loss=math.nan if loss is None else loss,
        weight=field(entry, "weight", float),
        n_rounds=field(entry, "n_rounds", int),
        settings={name: field(settings, name, int, float, str, NoneType) for name in settings},
    )


def _summary(entries: list[Any] | None, arrays: Arrays) -> tuple[ColumnSummary, ...] | None:
    if entries is None:
        return None
    keys, counts = (_parts(arrays, f"summary/{name}", entries) for name in ("keys", "counts"))
    if not (np.abs(arrays["summary/counts"]) < 2**53).all():
        raise Damage("the summary of its training rows is not valid")
    return tuple(
        ColumnSummary(
            **{name: field(entry, name, int) for name in _SUMMARY_NUMBERS},
            keys=keys[k],
            counts=counts[k].astype(np.int64),
        )
        for k, entry in enumerate(entries)
    )


def _array(arrays: Arrays, name: str, dtype: type = np.float64, ndim: int = 1) -> NDArray[Any]:
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != ndim:
        raise Damage(f"the array {name!r:.80} is missing or of the wrong type")
    return array


def _joined(parts: Sequence[Floats]) -> Floats:
    return np.concatenate([np.empty(0), *parts])


def _parts(arrays: Arrays, name: str, entries: list[Any]) -> list[Floats]:
    """Return the named array, cut into one part for each entry, of that entry's size."""
    array, sizes = _array(arrays, name), [field(entry, "size", int) for entry in entries]
    if min(sizes, default=0) < 0 or sum(sizes) != len(array):
        raise Damage(f"the array {name!r} is not as long as its parts")
    return np.split(array, np.cumsum(sizes, dtype=np.int64))[:-1]
