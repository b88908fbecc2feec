"""A column's entry in the model file. What is read back is untrusted."""

import sys
from dataclasses import replace
from typing import Any, get_args

from woodlot.data.column import MAX_WORDS, CodeRule, Column, Kind

_TYPES: dict[str, tuple[type, ...]] = {
    "name": (str,),
    "kind": (str,),
    "levels": (list,),
    "zone": (str, type(None)),
    "n_gaps": (int, type(None)),
    "is_identifier": (bool,),
}
_KINDS = get_args(Kind)
_ATTRIBUTES = {"levels": "categories", "n_gaps": "n_missing"}
"""The file's keys that differ from the names of the column's attributes."""
_OPTIONAL: dict[str, type] = {"words": str, "ranks": int, "missing_texts": str, "row_range": int}
"""Lists that are written only for a column that has them, and the types of their items."""
_SETTINGS: tuple[str, ...] = ("calendar_zone", "last_takes_unseen", "code_rule", "date_order")
_SETTINGS += ("decimal_mark", "unit", "keeps_signs", "holds_fractions")
"""The single values that are written only if they differ from the column's defaults."""


def column_to_json(column: Column) -> dict[str, Any]:
    data = {field: getattr(column, _ATTRIBUTES.get(field, field)) for field in _TYPES}
    data |= {field: list(items) for field in _OPTIONAL if (items := getattr(column, field))}
    data |= {field: value for field in _SETTINGS if (value := getattr(column, field))}
    return data | {"levels": list(column.categories)}


def column_from_json(data: Any) -> Column:
    if column := _plain_number_column(data):
        return column
    if not isinstance(data, dict) or data.keys() - {*_OPTIONAL, *_SETTINGS} != _TYPES.keys():
        raise ValueError(f"A schema's column must have exactly the fields {', '.join(_TYPES)}.")
    for field, types in _TYPES.items():
        if type(data[field]) not in types:
            raise ValueError(f"A schema's column has {data[field]!r:.60} as its {field}.")
    column = Column(**{_ATTRIBUTES.get(field, field): data[field] for field in _TYPES})
    for field, item_type in _OPTIONAL.items():
        items = data.get(field, [])
        if not isinstance(items, list) or not all(type(item) is item_type for item in items):
            raise ValueError(f"A schema's column has {items!r:.60} as its {field}.")
    optional: dict[str, Any] = {field: tuple(data[field]) for field in _OPTIONAL if field in data}
    optional |= {field: data[field] for field in _SETTINGS if field in data}
    column = replace(column, categories=tuple(column.categories), **optional)
    if fault := _fault(column):
        raise ValueError(f"The schema's column {column.name!r:.60} has {fault}.")
    return column


def _plain_number_column(data: Any) -> Column | None:
    """Read the commonest kind of entry quickly, since a sparse matrix may have a million."""
    if type(data) is not dict or data.keys() != _TYPES.keys():
        return None
    name, n_missing, is_identifier = data["name"], data["n_gaps"], data["is_identifier"]
    is_plain = (
        data["kind"] in ("number", "boolean")
        and data["levels"] == []
        and data["zone"] is None
        and type(name) is str
        and type(is_identifier) is bool
        and (n_missing is None or (type(n_missing) is int and n_missing >= 0))
    )
    return Column(name, data["kind"], (), None, n_missing, is_identifier) if is_plain else None


def _fault(column: Column) -> str | None:
    if column.kind not in _KINDS:
        return f"the unknown kind {column.kind!r:.60}"
    if bool(column.categories) != (column.kind == "category"):
        return "categories that do not suit its kind"
    if not all(map(_is_category, column.categories)):
        return "a category that is not text, a finite number or a boolean"
    if len(set(column.categories)) < len(column.categories):
        return "the same category twice"
    if bool(column.words) != (column.kind == "text") or len(column.words) > MAX_WORDS:
        return "a vocabulary that does not suit its kind"
    if len(set(column.words)) < len(column.words):
        return "the same word twice"
    if column.zone is not None and (column.kind != "datetime" or not column.zone):
        return "a time zone that does not suit it"
    if column.calendar_zone not in (None, column.zone):
        return "calendar parts in another time zone than its own"
    if type(column.last_takes_unseen) is not bool or (
        column.last_takes_unseen and not column.categories
    ):
        return "a rule for unseen categories that does not suit it"
    if column.code_rule not in (None, *(get_args(CodeRule) if column.categories else ())):
        return "a rule for codes that does not suit it"
    if column.date_order not in (None, "ymd", "dmy", "mdy"):
        return "a way of writing dates that is not known"
    if column.decimal_mark not in (None, ".", ",") or type(column.unit) is not str:
        return "a way of writing numbers that is not known"
    if type(column.keeps_signs) is not bool:
        return "a rule for signs that is not true or false"
    if type(column.holds_fractions) is not bool:
        return "a note of fractions that is not true or false"
    if column.ranks and sorted(column.ranks) != list(range(len(column.categories))):
        return "an order that does not suit its categories"
    if column.row_range and not (
        column.kind == "number"
        and len(column.row_range) == 3
        and all(map(_is_category, column.row_range))
    ):
        return "a range of row numbers that does not suit it"
    if column.n_missing is not None and column.n_missing < 0:
        return "a negative number of missing values"
    return None


def _is_category(value: Any) -> bool:
    if type(value) in (int, float):
        return abs(value) <= sys.float_info.max
    return type(value) in (str, bool)
