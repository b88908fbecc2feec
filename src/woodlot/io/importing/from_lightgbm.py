"""LightGBM's models, from the text that it saves.

LightGBM's own reader aborts the process on a file that is cut short.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.schema import Schema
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
from woodlot.io.importing.foreign_trees import ForeignTree, in_bitset
from woodlot.io.importing.pandas_categories import columns_of_lists
from woodlot.model.tree_checks import require, within
from woodlot.tasks import MULTIOUTPUT, RANKING

Fields = dict[str, str]

_VERSIONS = ("v2", "v3", "v4")
_END_OF_TREES = re.compile(r"\n(?:end of trees|feature importances:)(?=\n)")
_LONE_LEAF = dict.fromkeys(
    [
        "split_feature",
        "split_gain",
        "threshold",
        "decision_type",
        "left_child",
        "right_child",
        "leaf_count",
    ],
    "",
)
"""The fields that a tree without splits may leave out."""
_IS_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
"""The bits of a split's decision_type. With neither of the last two, NaN is read as 0."""
_NEARLY_ZERO = float(np.float32(1e-35))
"""LightGBM reads any number up to this size as 0."""
_BEYOND_ALL_NUMBERS = 1e300
_AIMS = {
    **dict.fromkeys(("binary", "cross_entropy", "xentropy"), BINARY),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), Aim(RANKING)),
    **dict.fromkeys(("huber", "fair", "mape", "custom"), regression()),
    "multiclass": MULTICLASS,
    "regression": regression("squared_error"),
    "regression_l1": regression("absolute_error"),
    "poisson": regression("poisson"),
    "gamma": regression("gamma"),
}


def read_lightgbm_object(model: Any, pandas_columns: Sequence[str] | None) -> ForeignModel:
    """Read a Booster or an estimator. Its text and its predictions stop at the best iteration."""
    booster = model if hasattr(model, "model_to_string") else model.booster_
    found = read_lightgbm(booster.model_to_string(), pandas_columns)
    source = Source(getattr(model, "predict_proba", model.predict))
    return replace(found, classes=getattr(model, "classes_", None), source=source)


def read_lightgbm(text: str, pandas_columns: Sequence[str] | None) -> ForeignModel:
    body, *after = _END_OF_TREES.split(text.replace("\r\n", "\n"), maxsplit=1)
    require(len(after), "it has been cut short")
    rest, (header, *stored) = after[0], map(_fields, body.split("\nTree="))
    version = header.get("version", "v1")
    if re.fullmatch(r"v\d+", version) and version not in _VERSIONS:
        raise Unsupported(f"its format is {version}, not one of {', '.join(_VERSIONS)}")
    # The first files of format v2 list neither their parameters nor their trees' sizes.
    is_early = version == "v2" and "\nparameters:" not in rest
    require(is_early or "\nend of parameters" in rest, "it has been cut short")
    if "tree_sizes" in header:
        require(len(stored) == len(header["tree_sizes"].split()), "some of its trees are missing")
    if not stored:
        raise Unsupported("it has no trees")
    stored = [_LONE_LEAF | tree if tree["num_leaves"] == "1" else tree for tree in stored]
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", rest, re.MULTILINE))
    lists = json.loads(rest.partition("\npandas_categorical:")[2] or "null") or []
    schema, codes = _schema(header, stored, settings, lists, pandas_columns)

    objective, *options = header.get("objective", "custom").split()
    n_outputs = int(header["num_tree_per_iteration"])
    require(0 < n_outputs <= len(stored), "a round is not whole")
    weight = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))
    if "average_output" in header:
        weight /= len(stored) // n_outputs
    return ForeignModel(
        library="LightGBM",
        schema=schema,
        trees=[_tree(tree, weight, codes) for tree in stored],
        base=np.zeros(n_outputs),  # The first round's leaves include it.
        aim=_aim(objective, options, settings, n_outputs),
    )


def _schema(
    header: Fields,
    trees: Sequence[Fields],
    settings: Fields,
    lists: Sequence[Sequence[Any]],
    pandas_columns: Sequence[str] | None,
) -> tuple[Schema, dict[int, NDArray[np.int64]]]:
    """Return the schema, and LightGBM's code for each category of each categorical column.

    The header describes only the last rows that the model was trained or refitted on. Earlier
    trees may know other codes, and take other columns for categories.
    """
    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    require(len(names) == len(ranges), "it has not one name for each column")
    seen: dict[int, set[int]] = defaultdict(set)
    thresholds: dict[int, set[float]] = defaultdict(set)
    for tree in trees:
        column, on_set = _numbers(tree, "split_feature"), _is_on_set(tree)
        require(within(column, 0, len(names) - 1), "a split is on a column that it does not have")
        for split, listed in _sets(tree, np.flatnonzero(on_set)):
            seen[int(column[split])].update(listed.tolist())
        at = _numbers(tree, "threshold", np.float64)
        # A threshold beyond all numbers only parts the missing values from the others.
        for j, threshold in zip(column[~on_set].tolist(), at[~on_set].tolist(), strict=True):
            thresholds[j].add(threshold if threshold < _BEYOND_ALL_NUMBERS else 0.0)

    # A column that no tree splits into sets is best left as numbers, if a tree splits it at all.
    declared = set(seen)
    for j, text in enumerate(ranges):
        if text != "none" and not text.startswith("["):
            declared.add(j)
            if j in seen or not thresholds[j]:
                seen[j].update(set(map(int, text.split(":"))) - {-1})
    if not (given := settings.get("categorical_feature", "")).startswith("name:"):
        declared.update(map(int, re.findall(r"\d+", given)))

    owners = columns_of_lists(lists, names, ranges, declared, pandas_columns)
    named = dict(zip(owners, lists, strict=True))
    is_unnamed = names == [f"Column_{j}" for j in range(len(names))]
    schema = schema_of(None if is_unnamed else names, len(names), named)
    coded = {
        j: coded_column(schema.names[j], seen[j], thresholds[j], "truncate")
        for j in seen.keys() - named.keys()
    }
    codes = {j: np.arange(len(categories) or 1) for j, categories in named.items()}
    codes |= {j: np.array(column.categories, np.int64) for j, column in coded.items()}
    return with_columns(schema, coded), codes


def _is_on_set(tree: Fields) -> NDArray[np.bool_]:
    return _numbers(tree, "decision_type") & _IS_CATEGORICAL > 0


def _fields(block: str) -> Fields:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _numbers(tree: Fields, name: str, dtype: type = np.int64) -> NDArray[Any]:
    return np.array(tree[name].split(), dtype)


def _aim(objective: str, options: Sequence[str], settings: Fields, n_outputs: int) -> Aim:
    if "sqrt" in options:
        raise Unsupported("it has reg_sqrt=True, and Woodlot has no link that squares a score")
    if objective in ("quantile", "tweedie") and not settings:
        # Early files do not say which quantile or power it was.
        return replace(regression(), link=regression(objective).link)
    if objective == "quantile":
        return regression("quantile", quantile=float(settings["alpha"]))
    if objective == "tweedie":
        return regression("tweedie", power=float(settings["tweedie_variance_power"]))
    if objective == "custom" and n_outputs > 1:
        return replace(regression(), task=MULTIOUTPUT)
    if objective not in _AIMS:
        raise Unsupported(f"Woodlot has no link like that of its objective {objective!r:.60}")
    return _AIMS[objective]


def _sets(tree: Fields, splits: NDArray[np.intp]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield each of these splits on categories, with the codes that go left."""
    if not len(splits):
        return
    starts, words = _numbers(tree, "cat_boundaries"), _numbers(tree, "cat_threshold", np.uint32)
    require(starts[-1] == len(words), "a split's categories are missing")
    numbers = _numbers(tree, "threshold", np.float64)[splits]
    require(within(numbers, 0, len(starts) - 2), "a split's categories are missing")
    for split, k in zip(splits.tolist(), numbers.astype(int).tolist(), strict=True):
        yield split, in_bitset(words[starts[k] : starts[k + 1]])


def _tree(tree: Fields, weight: float, codes: Mapping[int, NDArray[np.int64]]) -> ForeignTree:
    """Read one tree. Its splits come first, and then its leaves."""
    if tree.get("is_linear", "0") != "0":
        raise Unsupported("it has linear_tree=True, and Woodlot's leaves hold constants")
    column, kind = _numbers(tree, "split_feature"), _numbers(tree, "decision_type")
    if (kind & (_ZERO_IS_MISSING | _IS_CATEGORICAL) == _ZERO_IS_MISSING).any():
        raise Unsupported("it has zero_as_missing=True, and to Woodlot 0 is a number")
    values, n_splits = _numbers(tree, "leaf_value", np.float64), len(column)
    require(len(values) == n_splits + 1 == int(tree["num_leaves"]), "a tree has lost some nodes")

    threshold = _numbers(tree, "threshold", np.float64)
    threshold[(threshold >= 0) & (threshold < _NEARLY_ZERO)] = _NEARLY_ZERO
    threshold[(threshold < 0) & (threshold >= -_NEARLY_ZERO)] = np.nextafter(-_NEARLY_ZERO, -1)
    on_set = _is_on_set(tree)
    missing_left = ~on_set & np.where(
        kind & _NAN_IS_MISSING, kind & _DEFAULT_LEFT > 0, threshold > 0
    )
    sets = {
        split: np.isin(codes[column[split]], listed)
        for split, listed in _sets(tree, np.flatnonzero(on_set))
    }
    # A column that was taken for numbers, as an ordered category is, is split by its codes' size.
    for split in np.flatnonzero(np.isin(column, list(codes)) & ~on_set).tolist():
        sets[split] = codes[column[split]] <= threshold[split]

    def at_splits(by_split: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([by_split, np.full(n_splits + 1, -1)])

    def at_leaves(by_leaf: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([np.zeros(n_splits), by_leaf])

    left, right = (_numbers(tree, name) for name in ("left_child", "right_child"))
    counts = at_leaves(
        _numbers(tree, "leaf_count", np.uint32) if tree["leaf_count"] else np.zeros(1)
    )
    return ForeignTree(
        left=at_splits(np.where(left < 0, n_splits + ~left, left)),
        right=at_splits(np.where(right < 0, n_splits + ~right, right)),
        column=at_splits(column),
        threshold=at_splits(threshold),
        missing_left=at_splits(missing_left),
        gain=at_splits(_numbers(tree, "split_gain", np.float64)),
        cover=counts,
        row_count=counts,
        values=at_leaves(values)[:, None],
        categories_left=sets,
        weight=weight,
    )
