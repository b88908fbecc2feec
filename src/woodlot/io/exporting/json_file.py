"""A model's trees as JSON for people to read, with one node on each line."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from woodlot.data.column import MAX_CODES, Column
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.io.exporting.portable_types import plain_labels
from woodlot.model.ensemble import FoldModel, Model

Lines = Iterator[dict[str, Any]]
"""A list whose items are each written on lines of their own, and are made only when written."""


def json_text(model: Model) -> Iterator[str]:
    """Yield the file in parts."""
    names, trend, calibration = model.schema.names, model.trend, model.calibration_of_shares
    document = {
        "family": model.family,
        "task": str(model.task),
        "combine": model.combine,
        "link": model.link,
        "classes": plain_labels(model.classes).tolist(),
        "outputs": list(model.output_names) if model.has_several_outputs else [],
        "has_offset": model.has_offset,
        "threshold": model.anomaly_threshold,
        "treatments": list(model.treatments),
        "trend": trend
        and {
            "column": names[trend.column],
            "origin": trend.origin,
            "levels": trend.levels.tolist(),
            "slopes": trend.slopes.tolist(),
        },
        "calibration": calibration
        and {
            "floor": calibration.floor,
            "slope": calibration.slope,
            "intercepts": calibration.intercepts.tolist(),
        },
        "columns": map(_column, model.schema.columns),
        "fold_models": (_fold_model(fold, model.schema) for fold in model.fold_models),
    }
    if dispersion := model.dispersion:
        document["dispersion"] = {
            "family": dispersion.family.name,
            "least": dispersion.least,
            "knots": dispersion.knots.tolist(),
            "values": dispersion.values.tolist(),
            "fold_models": (_fold_model(fold, model.schema) for fold in dispersion.fold_models),
        }
    yield from _written(document, "")
    yield "\n"


def _column(column: Column) -> dict[str, Any]:
    details = {
        "categories": list(column.categories),
        "last_takes_unseen": column.last_takes_unseen,
        "words": list(column.words),
        "zone": column.calendar_zone,
    }
    return {"name": column.name, "kind": column.kind} | {k: v for k, v in details.items() if v}


def _fold_model(fold_model: FoldModel, schema: Schema) -> dict[str, Any]:
    trees, used = fold_model.trees, np.unique(fold_model.trees.feature).tolist()
    features = {k: _feature(fold_model.features[k], n, schema) for n, k in enumerate(used)}
    return {
        "base": fold_model.base.tolist(),
        "features": iter(features.values()),
        "trees": (
            {
                "weight": float(trees.weight[tree]),
                "output": int(trees.output[tree]),
                "nodes": _nodes(fold_model, tree, features, schema),
            }
            for tree in range(len(trees))
        ),
    }


def _feature(feature: Feature, position: int, schema: Schema) -> dict[str, Any]:
    column = schema.columns[feature.column]
    entry: dict[str, Any] = {"feature": position, "name": feature.name(schema)}
    entry |= {"column": column.name, "reading": feature.reading}
    if feature.reading == "word":
        entry["word"] = column.words[feature.word]
    if feature.lookup is not None:
        entry["lookup"] = feature.lookup.tolist()
    return entry


def _nodes(
    fold_model: FoldModel, tree: int, features: Mapping[int, dict[str, Any]], schema: Schema
) -> Lines:
    """Yield a tree's splits and then its leaves. The first node is the root."""
    trees, splits = fold_model.trees, fold_model.trees.splits_of(tree)
    n_splits = splits.stop - splits.start
    children = trees.children.reshape(-1, 2)[splits]
    children = np.where(children < 0, n_splits + ~children, children).tolist()
    for node, (left, right) in enumerate(children):
        split = splits.start + node
        k = int(trees.feature[split])
        missing, other = (left, right) if trees.missing_left[split] else (right, left)
        entry = {"node": node, "feature": features[k]["feature"], "name": features[k]["name"]}
        if fold_model.features[k].reading == "category":
            categories = schema.columns[fold_model.features[k].column].categories
            codes = trees.categories_of(split).tolist()
            # The rarest categories share the last code.
            codes += range(MAX_CODES, len(categories)) if MAX_CODES - 1 in codes else []
            entry |= {"among": [categories[code] for code in codes], "yes": other, "no": missing}
        else:
            entry |= {"at_most": float(trees.threshold[split]), "yes": left, "no": right}
        yield entry | {"missing": missing}
    leaves = trees.leaves_of(tree)
    pairs = zip(trees.values[trees.value_row[leaves]].tolist(), trees.cover[leaves], strict=True)
    for node, (values, cover) in enumerate(pairs, n_splits):
        yield {"node": node, "value": values, "cover": float(str(cover))}


def _written(value: Any, indent: str) -> Iterator[str]:
    """Yield a value's JSON. It takes one line, unless it is or directly holds `Lines`."""
    if isinstance(value, Iterator):
        yield from _block("[]", (("", item) for item in value), indent)
    elif isinstance(value, dict) and any(isinstance(item, Iterator) for item in value.values()):
        yield from _block("{}", ((f'"{key}": ', item) for key, item in value.items()), indent)
    else:
        yield json.dumps(_finite(value), ensure_ascii=False)


def _block(brackets: str, items: Iterable[tuple[str, Any]], indent: str) -> Iterator[str]:
    yield brackets[0]
    for position, (key, item) in enumerate(items):
        yield f"{',' if position else ''}\n{indent}  {key}"
        yield from _written(item, indent + "  ")
    yield f"\n{indent}{brackets[1]}"


def _finite(value: Any) -> Any:
    """Replace the numbers that JSON lacks: NaN by null, and infinity by "inf" or "-inf"."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
