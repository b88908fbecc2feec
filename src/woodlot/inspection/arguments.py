"""What the functions that look into a model make of their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.core_table import read_features
from woodlot.backend.foreign_input import as_source_reads
from woodlot.backend.keys import sample_rows
from woodlot.backend.predictor import Predictor
from woodlot.data.categories import UNSEEN, CategoryIndex, as_category
from woodlot.data.features import Feature, word_count
from woodlot.data.reading.source import open_table
from woodlot.data.table import Table
from woodlot.data.targets.labels import encode_labels
from woodlot.data.text.words import Words
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.target_reader import read_like, with_queries
from woodlot.dataset.targets import Targets
from woodlot.model.ensemble import Model

EncodedColumn = Floats | Words


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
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
    """Of a target, label or quantile: by its name, its position, or the quantile itself."""
    name = f"quantile {wanted:g}" if isinstance(wanted, float) else wanted
    if isinstance(name, str) and name in names:
        return names.index(name)
    if (
        isinstance(wanted, Integral)
        and not isinstance(wanted, bool)
        and 0 <= int(wanted) < len(names)
    ):
        return int(wanted)
    raise ValueError(f"{wanted!r:.60} is not among the outputs: {list(names)!r:.200}.")


def some_rows(table: Table, max_rows: int | None) -> NDArray[np.int64]:
    """The positions of all the rows, or of a sample that is always the same."""
    if not table.n_rows:
        raise ValueError("X has no rows.")
    if max_rows is not None:
        check_count("max_rows", max_rows)
    return sample_rows(int(max_rows or table.n_rows), table.n_rows, 0, table.n_rows)


def some_queries(table: Table, targets: Targets, max_rows: int | None) -> Rows:
    """As `some_rows`, but of a ranker's rows it takes whole queries, and so about that many."""
    rows = some_rows(table, max_rows)
    if not targets.task.has_queries or len(rows) == table.n_rows:
        return rows
    assert targets.groups is not None
    keys, codes = np.unique(targets.groups, return_inverse=True)
    chosen = sample_rows(max(1, len(keys) * len(rows) // table.n_rows), len(keys), 0, len(keys))
    return np.flatnonzero(np.isin(codes, chosen))


def columns_in_use(model: Model) -> list[int]:
    """Those that some tree splits on."""
    used = ((own, np.flatnonzero(np.bincount(own.trees.feature))) for own in model.fold_models)
    return sorted({own.features[j].column for own, features in used for j in features})


def read_columns(model: Model, table: Table, wanted: list[int]) -> list[Floats]:
    """Every column as numbers, a text as its count of known words. The unwanted are missing."""
    columns = [np.broadcast_to(np.nan, table.n_rows)] * len(model.schema.columns)
    kept = [j for j in wanted if model.schema.columns[j].kind != "ignored"]
    texts = {j: word_count(j, model.schema.columns[j]) for j in model.schema.word_numbers}
    values = read_features(
        table, [texts.get(j) or Feature(j, "number") for j in kept], model.schema
    )
    for j, own in zip(kept, values, strict=True):
        columns[j] = own
    return columns


def copy_columns(model: Model, table: Table, wanted: list[int]) -> list[EncodedColumn]:
    """As `read_columns`, but a text keeps its words, so that the trees can read the copy."""
    columns: list[EncodedColumn] = [*read_columns(model, table, wanted)]
    for j in model.schema.word_numbers:
        columns[j] = table.words(j)
    return columns


def with_columns(table: Table, columns: Sequence[EncodedColumn]) -> Table:
    """The same rows with other values. Each keeps its offset."""
    return Table(tuple(columns), table.n_rows, offset=table.offset)


def read_rows(
    predictor: Predictor,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
) -> tuple[Rows, Table, Targets]:
    """Those of positive weight: their positions in X, their values, and their truth."""
    model, table = predictor.model, predictor.encode(X, offset)
    if not table.n_rows:
        raise ValueError("X has no rows, so there is nothing to score.")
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


def new_categories(model: Model, X: Any, columns: Iterable[int]) -> dict[int, NDArray[np.object_]]:
    """For each categorical one of these columns, each row's category if training never saw it."""
    wanted = {j: c for j in columns if (c := model.schema.columns[j]).kind == "category"}
    if not wanted:
        return {}
    source, found = open_table(as_source_reads(model, X)), {}
    positions = {name: position for position, name in enumerate(source.names or ())}
    # LightGBM keeps a name with underscores for its spaces.
    positions = {name.replace(" ", "_"): k for name, k in positions.items()} | positions
    for j, column in wanted.items():
        cells = source.cells(positions.get(column.name, j), column.name).coded()
        index = CategoryIndex(column)
        new = [
            str(as_category(v)) if index.code(v) == UNSEEN else None for v in cells.used_values()
        ]
        found[j] = cells.spread(new, None, object)
    return found
