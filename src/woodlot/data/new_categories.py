"""The categories that later rows bring to a fitted model's columns."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.categories import UNSEEN, CategoryIndex, commonest_first
from woodlot.data.column import MAX_CODES, Category, Column
from woodlot.data.profile import ColumnProfile, profile_cells
from woodlot.data.schema import Schema


def count_categories(
    schema: Schema, columns: Collection[int], X: Any, rows: NDArray[np.int64] | None
) -> dict[int, ColumnProfile]:
    """Count the categories that X, or only its `rows`, has in these columns of the schema."""
    return {
        j: profile_cells(schema.names[j], cells if rows is None else cells.take(rows), True, False)
        for j, cells in schema.cells_of(X, columns)
    }


def with_new_categories(schema: Schema, pieces: Collection[Mapping[int, ColumnProfile]]) -> Schema:
    """Add the pieces' new categories after the known ones, which so keep their codes."""
    columns = {
        j: _extended(schema.columns[j], [piece[j] for piece in pieces])
        for j in next(iter(pieces), ())
    }
    if all(column is schema.columns[j] for j, column in columns.items()):
        return schema
    return replace(schema, columns=tuple(columns.get(j, c) for j, c in enumerate(schema.columns)))


def _extended(column: Column, parts: list[ColumnProfile]) -> Column:
    index, counts = CategoryIndex(column), Counter[Category]()
    for part in parts:
        for category, n_rows in part.counts.items():
            if index.code(category) == UNSEEN:
                counts[category] += n_rows
    if column.code_rule:
        # The library that trained the model takes any other number for a missing value.
        counts = Counter({code: n for code, n in counts.items() if _is_code(code)})
    # Beyond the limit, a category would share the last code, which old trees may split on.
    new = commonest_first(counts)[: max(0, MAX_CODES - len(column.categories))]
    if not new:
        return column
    categories = (*column.categories, *new)
    order = filter(set(categories).__contains__, dict.fromkeys(parts[0].order))
    places = {category: place for place, category in enumerate(order)}
    is_ordered = column.ranks and len(places) == len(categories)
    ranks = tuple(places[category] for category in categories) if is_ordered else ()
    return replace(column, categories=categories, ranks=ranks)


def _is_code(category: Category) -> bool:
    return type(category) is int and category >= 0
