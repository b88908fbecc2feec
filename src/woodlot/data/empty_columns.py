"""The columns that had only missing values in training, and that later rows may fill."""

from dataclasses import replace
from typing import Any

from woodlot.arrays import Rows
from woodlot.data.choosing import choose_column
from woodlot.data.lazy_tuple import special_items
from woodlot.data.profile import Profile, profile
from woodlot.data.schema import Schema


def empty_columns(schema: Schema) -> set[int]:
    columns = special_items(schema.columns)
    return {j for j, column in columns if column.kind == "ignored" and not column.is_identifier}


def profile_empty_columns(
    schema: Schema, X: Any, rows: Rows | None, categorical_features: Any, text_features: Any
) -> Profile | None:
    """Return the profile of what X, or only its `rows`, has in any empty columns of the schema."""
    if not (empty := empty_columns(schema)):
        return None
    source, absent = schema.in_order(X)
    return profile(source, categorical_features, rows, text_features, only=empty - absent)


def with_filled_columns(schema: Schema, table: Profile, n_threads: int) -> Schema:
    """Decide how to read each empty column that has values in this table, as a first fit would."""
    filled = {
        j: choose_column(schema.names[j], table.columns[j], table, n_threads)
        for j in sorted(empty_columns(schema))
        if table.columns[j].kind is not None
    }
    if not filled:
        return schema
    return replace(schema, columns=tuple(filled.get(j, c) for j, c in enumerate(schema.columns)))
