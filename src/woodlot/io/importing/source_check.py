"""Holding an imported model's predictions against those of the object that it came from."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.column import Column
from woodlot.data.schema import Schema
from woodlot.io.exporting.check_rows import rows_to_check
from woodlot.io.exporting.check_values import MISSING, UNSEEN
from woodlot.io.importing.foreign_model import Source, Unsupported
from woodlot.model.ensemble import Model
from woodlot.model.parts import narrowed

_LARGEST = float(np.finfo(np.float32).max)
"""The largest number to try. Some libraries refuse one that float32 cannot hold."""
_CELLS_AT_ONCE, _MOST_CELLS, _FEWEST_ROWS = 1 << 21, 1 << 24, 64
_LEAST_TOLERANCE = 1e-9
_NEGLIGIBLE = 1e-35
"""An exponential that is smaller than this loses its digits in float32."""
_PROBABILITY_TOLERANCE = 1e-5
"""The tolerance for probabilities. LightGBM's text has only six digits of `sigmoid`."""


def check_against(source: Source, model: Model) -> None:
    """Refuse the model unless it predicts as its source does on rows that try its splits."""
    # A sparse table can have millions of columns that no tree reads.
    (narrow, used), width = narrowed(model, model.fold_models[0]), len(model.schema.columns)
    rng, rows = np.random.default_rng(0), rows_to_check(narrow)
    chosen = rng.permutation(len(rows[0]))[: max(_FEWEST_ROWS, _MOST_CELLS // width)]
    ours, theirs = {}, {}
    for j, column, values in zip(used, narrow.schema.columns, rows, strict=True):
        ours[column.name], theirs[j] = _cells(column, values[chosen], source, rng)

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        predictor = Predictor(narrow)
        scores = predictor.scores(narrow.schema.encode(ours))
        found = predictor.link(scores).clip(-_LARGEST, _LARGEST)
        expected = _in_batches(source, theirs, model.schema).clip(-_LARGEST, _LARGEST)
    if model.link == "logistic" and expected.shape[1] == 1:
        found = found[:, 1:]
    if found.shape != expected.shape:
        raise Unsupported(
            f"it gives {expected.shape[1]} numbers for a row, but its trees give {found.shape[1]}"
        )
    wrong = np.argwhere(~(np.abs(found - expected) <= _tolerance(model, scores, found)))
    if len(wrong):
        first = tuple(wrong[0].tolist())
        raise Unsupported(
            f"the import would differ from it on {len(np.unique(wrong[:, 0])):,} of "
            f"{len(found):,} rows that were tried, giving {found.item(first):.9g} for "
            f"{expected.item(first):.9g} on the first. Its predict does something that Woodlot "
            f"does not know of, as a subclass or a newer {model.imported_from} may"
        )


def _cells(
    column: Column, values: Floats, source: Source, rng: np.random.Generator
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Turn a column's check values into the cells that Woodlot and the source are given."""
    if column.kind == "number":
        numbers = values.clip(-_LARGEST, _LARGEST)
        numbers = numbers if source.takes_missing else np.nan_to_num(numbers)
        return numbers, numbers
    if column.code_rule:
        numbers = np.array([*column.categories, np.nan, np.nan])[values.astype(np.intp)]
        # Any number is a code, whether or not the import has listed it.
        parts = 1 if column.code_rule == "whole" else 4
        is_free, highest = values == UNSEEN, max(map(int, column.categories))
        numbers[is_free] = rng.integers(-8, parts * (2 * highest + 8), is_free.sum()) / parts
        return numbers, numbers
    positions = np.maximum(values, MISSING).astype(np.intp)
    names = np.array([*column.categories, None], object)[positions]
    if column.name in source.category_cells:
        return names, source.category_cells[column.name][positions]
    return names, np.where(positions < 0, np.nan, positions)


def _in_batches(source: Source, cells: dict[int, NDArray[Any]], schema: Schema) -> Floats:
    """Return the source's predictions for these cells, computed a few rows at a time."""
    n_rows, width = len(next(iter(cells.values()))), len(schema.columns)
    dtype, parts = object if source.category_cells else np.float64, []
    unused_categories = [j for j, c in enumerate(schema.columns) if c.categories and j not in cells]
    step = max(1, _CELLS_AT_ONCE // width)
    for start in range(0, n_rows, step):
        matrix = np.zeros((min(step, n_rows - start), width), dtype)
        matrix[:, unused_categories] = np.nan
        for j, values in cells.items():
            matrix[:, j] = values[start : start + step]
        parts.append(np.asarray(source.predict(matrix), np.float64).reshape(len(matrix), -1))
    return np.concatenate(parts)


def _tolerance(model: Model, scores: Floats, predictions: Floats) -> Floats | float:
    """Return the error that the source's order of adding and type of float may cause."""
    [fold_model] = model.fold_models
    trees = fold_model.trees
    largest_term = np.abs(trees.values).max() * np.abs(trees.weight).max()
    size = max(np.abs(scores).max(), np.abs(fold_model.base).max(), largest_term)
    unit = float(np.finfo(np.float32 if model.imported_from == "XGBoost" else np.float64).eps)
    share = max(unit * (model.n_rounds + 16), _LEAST_TOLERANCE)
    if model.link == "exp":
        return share * (size + 1) * predictions + _NEGLIGIBLE
    return float(share * size + (_PROBABILITY_TOLERANCE if len(model.classes) else 0))
