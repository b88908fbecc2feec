"""A column's entry in the model file. What is read back is untrusted."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any, get_args

from woodlot.data.column import Column, Kind

_TYPES: dict[str, tuple[type, ...]] = {
    "name": (str,),
    "kind": (str,),
    "levels": (list,),
    "zone": (str, type(None)),
    "n_gaps": (int, type(None)),
    "is_identifier": (bool,),
}
_KINDS = get_args(Kind)


def column_to_json(column: Column) -> dict[str, Any]:
    return {field: getattr(column, field) for field in _TYPES} | {"levels": list(column.levels)}


def column_from_json(data: Any) -> Column:
    if not isinstance(data, dict) or data.keys() != _TYPES.keys():
        raise ValueError(f"A schema's column must have exactly the fields {', '.join(_TYPES)}.")
    for field, types in _TYPES.items():
        if type(data[field]) not in types:
            raise ValueError(f"A schema's column has {data[field]!r:.60} as its {field}.")
    column = replace(Column(**data), levels=tuple(data["levels"]))
    if fault := _fault(column):
        raise ValueError(f"The schema's column {column.name!r:.60} has {fault}.")
    return column


def _fault(column: Column) -> str | None:
    if column.kind not in _KINDS:
        return f"the unknown kind {column.kind!r:.60}"
    if bool(column.levels) != (column.kind == "category"):
        return "levels that do not suit its kind"
    if not all(map(_is_level, column.levels)):
        return "a level that is not text, a finite number or a boolean"
    if len(set(column.levels)) < len(column.levels):
        return "the same level twice"
    if column.zone is not None and (column.kind != "datetime" or not column.zone):
        return "a time zone that does not suit it"
    if column.n_gaps is not None and column.n_gaps < 0:
        return "a negative number of gaps"
    return None


def _is_level(value: Any) -> bool:
    if type(value) in (int, float):
        return abs(value) <= sys.float_info.max
    return type(value) in (str, bool)
