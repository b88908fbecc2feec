"""XGBoost's models, from the document that it saves as JSON or as Universal Binary JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from woodlot.arrays import Floats
from woodlot.data.limits import MAX_COLUMNS
from woodlot.data.schema import Schema
from woodlot.data.warning import warn
from woodlot.io.importing.coded_columns import coded_column
from woodlot.io.importing.foreign_model import (
    BINARY,
    MULTICLASS,
    Aim,
    ForeignModel,
    Source,
    Unsupported,
    regression,
    schema_of,
    with_columns,
)
from woodlot.io.importing.foreign_trees import ForeignTree, float32_threshold
from woodlot.io.importing.ubjson import read_ubjson
from woodlot.model.ensemble import Link
from woodlot.model.tree_checks import require
from woodlot.tasks import MULTILABEL, MULTIOUTPUT, QUANTILES, RANKING

Version = tuple[int, ...]

_LEAST_SHARE = np.float32(1e-6)
"""Since XGBoost 3.2, a base probability is held this far from 0 and 1."""
_UNSIGNED_BITS = {12: 16, 14: 32, 16: 64}
"""XGBoost's numbers for the types that UBJSON lacks, and that it writes as signed ones."""
_AIMS = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), BINARY),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), MULTICLASS),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), Aim(RANKING)),
    **dict.fromkeys(("reg:squarederror", "reg:linear"), regression("squared_error")),
    **dict.fromkeys(("reg:pseudohubererror", "reg:squaredlogerror"), regression()),
    **dict.fromkeys(("survival:cox", "survival:aft"), replace(regression(), link="exp")),
    "reg:absoluteerror": regression("absolute_error"),
    "count:poisson": regression("poisson"),
    "reg:gamma": regression("gamma"),
}


def read_xgboost_object(model: Any) -> ForeignModel:
    is_estimator = hasattr(model, "get_booster")
    if is_estimator and model.missing is not None and not np.isnan(model.missing):
        raise Unsupported(
            f"it has missing={model.missing!r}. Import its get_booster(), and pass NaN in place of "
            "that value"
        )
    booster = model.get_booster() if is_estimator else model
    document = read_ubjson(bytes(booster.save_raw("ubj")))
    found = read_xgboost(document, is_estimator)
    if is_estimator:
        return replace(found, source=Source(getattr(model, "predict_proba", model.predict)))
    gives_labels = document["learner"]["objective"]["name"] == "multi:softmax"

    def predict(matrix: Floats) -> Any:
        if not gives_labels:
            return booster.inplace_predict(matrix)
        return softmax(booster.inplace_predict(matrix, predict_type="margin"), axis=1)

    return replace(found, source=Source(predict))


def read_xgboost(document: Any, is_estimator: bool | None = None) -> ForeignModel:
    """Read a model. Unless `is_estimator` says so, the document shows whether it is a Booster."""
    learner, version = document["learner"], tuple(map(int, document["version"]))
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise Unsupported(f"its booster is {booster['name']!r:.60}, which has no trees")
    model = booster.get("gbtree", booster)["model"]
    stored, attributes = model["trees"], learner["attributes"]
    n_trees = int(model["gbtree_model_param"]["num_trees"])
    require(len(stored) == len(model["tree_info"]) == n_trees, "some of its trees are missing")
    if not stored:
        raise Unsupported("it has no trees")

    n_outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    width = max(1, int(stored[0]["tree_param"]["size_leaf_vector"]))
    if width > 1 and "leaf_weights" not in stored[0]:
        raise Unsupported("it has multi_strategy='multi_output_tree' from before XGBoost 3.2")
    outputs = np.asarray(model["tree_info"], np.int64)
    require(n_outputs in (width, len(set(outputs.tolist()))), "its trees do not suit its outputs")
    by_output = np.argsort(outputs, kind="stable").reshape(n_outputs // width, -1)
    require(outputs[by_output.T] == np.arange(len(by_output)), "a round is not whole")
    # The scikit-learn classes stop at the best iteration, but a Booster uses every round.
    is_estimator = "scikit_learn" in attributes if is_estimator is None else is_estimator
    if is_estimator and "best_iteration" in attributes:
        n_best = int(attributes["best_iteration"]) + 1
        require(n_best > 0, "its best iteration is negative")
        n_kept = n_best * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        by_output = by_output[:, :n_kept]

    schema, codes = _schema(learner, model, version)
    weights = _floats(booster.get("weight_drop", model.get("weight_drop", np.ones(n_trees))))
    aim = _aim(learner["objective"], n_outputs, version)
    return ForeignModel(
        library="XGBoost",
        schema=schema,
        trees=[_tree(stored[k], weights[k], codes) for k in by_output.T.ravel()],
        base=np.broadcast_to(_base(sizes["base_score"], aim, version), n_outputs).copy(),
        aim=aim,
    )


def _floats(values: Any) -> Floats:
    """Read numbers as float32, since the JSON has only the digits that a float32 needs."""
    return np.asarray(values, np.float32).astype(np.float64)


def _listed(text: str) -> list[float]:
    return [float(item) for item in text.strip("[]()").split(",")]


def _aim(objective: Any, n_outputs: int, version: Version) -> Aim:
    name = objective["name"]
    if name == "reg:tweedie":
        power = float(objective["tweedie_regression_param"]["tweedie_variance_power"])
        aim = regression("tweedie", power=power)
    elif name == "reg:quantileerror":
        quantiles = [
            round(q, 7) for q in _listed(objective["quantile_loss_param"]["quantile_alpha"])
        ]
        if len(quantiles) > 1:
            if len(quantiles) != n_outputs:
                raise Unsupported("it has several quantiles of several targets")
            link: Link = "sorted" if version >= (3, 4) else "identity"
            return Aim(QUANTILES, link, {"loss": "quantile", "quantile": quantiles})
        aim = regression("quantile", quantile=quantiles[0])
    elif name == "reg:expectileerror" and n_outputs == 1:
        aim = regression()
    elif name in _AIMS:
        aim = _AIMS[name]
    else:
        raise Unsupported(f"Woodlot has no link like that of its objective {name!r:.60}")
    if n_outputs == 1 or aim is MULTICLASS:
        return aim
    if aim is BINARY:
        return replace(aim, task=MULTILABEL, link="sigmoid")
    if not aim.task.estimates_y or aim.link != "identity":
        raise Unsupported(f"it has several targets with the objective {name!r}")
    return replace(aim if aim.params["loss"] == "squared_error" else regression(), task=MULTIOUTPUT)


def _base(text: str, aim: Aim, version: Version) -> Floats:
    """Return the base as raw scores. The file has it as a prediction, except for a softmax."""
    score = np.array(_listed(text), np.float32)
    if aim.link in ("logistic", "sigmoid"):
        share = score.clip(_LEAST_SHARE, 1 - _LEAST_SHARE) if version >= (3, 2) else score
        return -np.log(_floats(1 / share - 1))  # Near 1, the rounding to float32 matters.
    if aim.link == "exp":
        # Counts that were all 0 have a base of 0.
        return np.log(np.where(score == 0, np.finfo(np.float64).tiny, _floats(score)))
    return _floats(score)


def _schema(
    learner: Any, model: Any, version: Version
) -> tuple[Schema, dict[int, NDArray[np.int64]]]:
    """Return the schema, and XGBoost's code for each category of each categorical column."""
    n_columns = int(learner["learner_model_param"]["num_feature"])
    require(0 < n_columns <= MAX_COLUMNS, f"it has not from 1 to {MAX_COLUMNS:,} columns")
    names = list(learner.get("feature_names", [])) or None
    in_sets: dict[int, set[int]] = defaultdict(set)
    thresholds: dict[int, set[float]] = defaultdict(set)
    for tree in model["trees"]:
        column, on_number = (
            np.asarray(tree["split_indices"]),
            np.asarray(tree["left_children"]) >= 0,
        )
        for node, listed in _sets(tree):
            in_sets[int(column[node])].update(listed.tolist())
            on_number[node] = False
        at = _thresholds(tree)[on_number]
        for j, threshold in zip(column[on_number].tolist(), at.tolist(), strict=True):
            thresholds[j].add(threshold)
    kinds = enumerate(learner.get("feature_types", []))
    typed = [j for j, kind in kinds if kind == "c" and not thresholds[j]]
    named = {
        j: _category_names(encoding, names[j] if names else f"x{j}", version)
        for j, encoding in enumerate(model.get("cats", {}).get("enc", []))
        if len(encoding["values"])
    }
    schema = schema_of(names, n_columns, named)
    coded = {
        j: coded_column(schema.names[j], in_sets[j], thresholds[j], "floor")
        for j in {*typed, *in_sets} - named.keys()
    }
    if coded and names:
        warn(
            f"The model has no names for the categories of {names[min(coded)]!r}, which XGBoost "
            "keeps only since 3.1, and not in a slice. Pass each categorical column as the codes "
            "that it had in training."
        )
    codes = {j: np.arange(len(categories)) for j, categories in named.items()}
    codes |= {j: np.array(column.categories, np.int64) for j, column in coded.items()}
    return with_columns(schema, coded), codes


def _category_names(encoding: Any, column: str, version: Version) -> Sequence[Any]:
    if "offsets" not in encoding:
        numbers, bits = (
            np.asarray(encoding["values"]).tolist(),
            _UNSIGNED_BITS.get(encoding["type"]),
        )
        return [number % 2**bits for number in numbers] if bits else numbers
    text = np.asarray(encoding["values"]).astype(np.uint8).tobytes()
    # Earlier versions count characters where they should count bytes, and lose the last ones.
    if text.isascii() or version >= (3, 4):
        with suppress(UnicodeDecodeError):
            return [text[start:end].decode() for start, end in pairwise(encoding["offsets"])]
    raise Unsupported(
        f"the categories of its column {column!r} are not all ASCII, and XGBoost before 3.4 does "
        "not store such names whole. Train it with a later one"
    )


def _thresholds(tree: Any) -> Floats:
    """Return a tree's thresholds. XGBoost goes left if the float32 value is below the condition."""
    conditions = np.asarray(tree["split_conditions"], np.float32)
    return float32_threshold(_floats(np.nextafter(conditions, np.float32(-np.inf))))


def _sets(tree: Any) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Yield each split on categories, with the codes that go right."""
    codes = np.asarray(tree.get("categories", []), np.int64)
    parts = (tree.get(f"categories_{name}", []) for name in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*parts, strict=True):
        require(0 <= start <= start + size <= len(codes), "a split's categories are missing")
        yield int(node), codes[start : start + size]


def _tree(tree: Any, weight: float, codes: dict[int, NDArray[np.int64]]) -> ForeignTree:
    left, right, column = (
        np.asarray(tree[name], np.int64)
        for name in ("left_children", "right_children", "split_indices")
    )
    values = _floats(tree["split_conditions"])[:, None]
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        values = _floats(tree["leaf_weights"]).reshape(-1, width)[np.where(left < 0, right, 0)]
    threshold = _thresholds(tree)
    sets = {node: ~np.isin(codes[column[node]], listed) for node, listed in _sets(tree)}
    for node in np.flatnonzero(np.isin(column, list(codes)) & (left >= 0)).tolist():
        sets.setdefault(node, codes[column[node]] <= threshold[node])
    return ForeignTree(
        left=left,
        right=right,
        column=column,
        threshold=threshold,
        missing_left=np.asarray(tree["default_left"], bool),
        gain=_floats(tree["loss_changes"]),
        cover=_floats(tree["sum_hessian"]),
        values=values,
        categories_left=sets,
        weight=weight,
    )
