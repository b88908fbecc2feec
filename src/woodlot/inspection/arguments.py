"""Checking and reading the arguments of the functions that inspect a model."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.core_table import read_features
from woodlot.backend.keys import sample_rows
from woodlot.backend.predictor import Predictor
from woodlot.data.features import Feature, word_count
from woodlot.data.table import Table
from woodlot.data.targets.labels import encode_labels
from woodlot.data.text.words import Words
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.target_reader import read_like, with_queries
from woodlot.dataset.targets import Targets
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.estimators.causal import CausalForest, doubly_robust_scores
from woodlot.model.ensemble import Model

EncodedColumn = Floats | Words


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_additive(estimator: Any) -> bool:
    """Tell whether a fitted estimator has the additive preset, and so one tree for each term."""
    return bool(estimator.params_.get("preset") == "additive")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not is_whole(value) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r:.60}.")


def check_share(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r:.60}.")


def class_position(classes: NDArray[Any], label: Any) -> int:
    try:
        return int(encode_labels([label], classes, 1)[0])
    except ValueError:
        known = classes.tolist()
        raise ValueError(f"{label!r:.60} is not among the classes: {known!r:.200}.") from None


def output_position(names: Sequence[str], wanted: Any) -> int:
    """Return the position of an output that is given by its name, position or quantile."""
    name = f"quantile {wanted:g}" if isinstance(wanted, float) else wanted
    if isinstance(name, str) and name in names:
        return names.index(name)
    if is_whole(wanted) and 0 <= wanted < len(names):
        return int(wanted)
    raise ValueError(f"{wanted!r:.60} is not among the outputs: {list(names)!r:.200}.")


def chosen_output(names: Sequence[str] | None, output: Any) -> int | None:
    """Return the position of `output` among several, or None for a model of one output."""
    if not names:
        if output is not None:
            raise ValueError("output is for a model of several targets, labels or quantiles.")
        return None
    if output is None:
        raise ValueError(
            f"This is for one output. Name it with output={names[0]!r:.60}, or another of "
            f"{list(names)!r:.200}."
        )
    return output_position(names, output)


def find_column(model: Model, column: Any) -> int:
    """Return the position of a column that is given by its name or its position."""
    schema = model.schema
    is_number = is_whole(column)
    # A frame's columns may have whole numbers for names, which then are not positions.
    if str(column) in schema.names and not (is_number and schema.named):
        j = schema.names.index(str(column))
    elif is_number and 0 <= column < len(schema.names):
        j = int(column)
    elif str(column) == model.offset_column:
        raise ValueError(
            f"{column!r:.60} is the model's offset, not a feature. It is added to the raw score "
            "as it is."
        )
    else:
        near = difflib.get_close_matches(str(column), schema.names[:1000], n=1)
        hint = f"Is {near[0]!r} meant?" if near else f"It has {list(schema.names)!r:.200}."
        raise ValueError(f"The model has no column {column!r:.60}. {hint}")
    return j


def some_rows(table: Table, max_rows: int | None) -> NDArray[np.int64]:
    """Return the positions of all the rows, or of a sample that is always the same."""
    if not table.n_rows:
        raise ValueError("X has no rows.")
    if max_rows is not None:
        check_count("max_rows", max_rows)
    return sample_rows(int(max_rows or table.n_rows), table.n_rows, 0, table.n_rows)


def some_queries(table: Table, targets: Targets, max_rows: int | None) -> Rows:
    """Return about `max_rows` positions as `some_rows` does, keeping a ranker's queries whole."""
    rows = some_rows(table, max_rows)
    if not targets.task.has_queries or len(rows) == table.n_rows:
        return rows
    assert targets.groups is not None
    keys, codes = np.unique(targets.groups, return_inverse=True)
    chosen = sample_rows(max(1, len(keys) * len(rows) // table.n_rows), len(keys), 0, len(keys))
    return np.flatnonzero(np.isin(codes, chosen))


def columns_in_use(model: Model) -> list[int]:
    """Return the positions of the columns that some tree splits on, or that a trend follows."""
    used = ((m.features, np.flatnonzero(np.bincount(m.trees.feature))) for m in model.fold_models)
    columns = {features[int(j)].column for features, positions in used for j in positions}
    return sorted(columns | {model.trend.column} if model.trend else columns)


def read_columns(model: Model, table: Table, wanted: list[int]) -> list[Floats]:
    """Return every column as numbers, all NaN unless `wanted`. A text gives its count of words."""
    columns = [np.broadcast_to(np.nan, table.n_rows)] * len(model.schema.columns)
    kept = [j for j in wanted if model.schema.columns[j].kind != "ignored"]
    texts = {j: word_count(j, model.schema.columns[j]) for j in model.schema.word_numbers}
    features = [texts.get(j) or Feature(j, "number") for j in kept]
    for j, values in zip(kept, read_features(table, features, model.schema), strict=True):
        columns[j] = values
    return columns


def copy_columns(model: Model, table: Table, wanted: list[int]) -> list[EncodedColumn]:
    """Return columns that the trees can read: those of `read_columns`, but texts as words."""
    columns: list[EncodedColumn] = [*read_columns(model, table, wanted)]
    for j in model.schema.word_numbers:
        columns[j] = table.words(j)
    return columns


def with_columns(table: Table, columns: Sequence[EncodedColumn]) -> Table:
    """Return a table of the same rows and offsets, with other values."""
    return Table(tuple(columns), table.n_rows, offset=table.offset)


def read_rows(
    predictor: Predictor,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    *,
    needs_y: bool = True,
) -> tuple[Rows, Table, Targets]:
    """Return the rows of positive weight: their positions in X, their values and their targets.

    Unless `needs_y`, an isolation forest may have no y, and no row is then a known anomaly.
    """
    model, table = predictor.model, predictor.encode(X, offset)
    if not table.n_rows:
        raise ValueError("X has no rows, so there is nothing to score.")
    if y is None and needs_y and not model.task.learns_from_y:
        raise ValueError(
            "y is needed, to say which rows are known to be anomalies. Without it, score_samples "
            "gives each row's score, and woodlot.report shows the oddest rows."
        )
    if groups is not None and not model.task.has_queries:
        raise ValueError(
            f"groups is for a ranker's queries, but this model's task is {model.task}."
        )
    given = with_queries(model, FitArguments(X, y, sample_weight, groups=groups))
    targets, rows = read_like(model, given)
    if rows is None:
        rows = np.arange(table.n_rows)
    else:
        table = table.take(rows)
    return rows, table, replace(targets, offset=table.offset)


def read_truth(
    estimator: Estimator, given: FitArguments, *, needs_y: bool = True
) -> tuple[Rows, Table, Targets]:
    """Return what `read_rows` does, but a causal forest's rows with their effects' scores as y."""
    predictor = predictor_of(estimator)
    if not isinstance(estimator, CausalForest):
        if given.treatment is not None:
            task = predictor.model.task
            raise ValueError(f"treatment is for a causal forest, but this model's task is {task}.")
        arguments = given.X, given.y, given.sample_weight, given.offset, given.groups
        return read_rows(predictor, *arguments, needs_y=needs_y)
    table = predictor.encode(given.X, given.offset)
    if not table.n_rows:
        raise ValueError("X has no rows, so there is nothing to score.")
    scored = doubly_robust_scores(estimator, given)
    return scored.rows, table.take(scored.rows), scored.targets
