"""Monotone and interaction constraints, from the user's names and positions to columns."""

from collections.abc import Mapping
from itertools import combinations
from numbers import Integral
from typing import Any

from woodlot.data.schema import Schema

_MOST_PAIRED_COLUMNS = 300


def monotone_columns(constraint: Any, schema: Schema, n_classes: int) -> tuple[int, ...]:
    """Return -1, 0 or 1 for each column. With two classes, it is for the second's probability."""
    directions = [0] * len(schema.columns)
    if constraint is None:
        return tuple(directions)
    if not isinstance(constraint, Mapping):
        if len(constraint) != len(directions):
            raise ValueError(
                f"monotonic_cst has {len(constraint)} values, but X has {len(directions)} columns."
            )
        constraint = dict(zip(schema.names, constraint, strict=True))
    named = set()
    for key, direction in constraint.items():
        # A frame's names may be integers, and a dict goes by name before position.
        is_name = not schema.named and str(key) in schema.names
        j = _position(str(key) if is_name else key, schema, "monotonic_cst")
        if j in named:
            raise ValueError(f"monotonic_cst names {schema.names[j]!r} twice.")
        named.add(j)
        if direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be -1, 0 or 1, but {schema.names[j]!r} has {direction!r}."
            )
        if direction and schema.columns[j].kind == "text":
            raise ValueError(
                f"monotonic_cst names {schema.names[j]!r}, which is text and has no order."
            )
        if direction and schema.columns[j].kind == "category" and not schema.columns[j].ranks:
            raise ValueError(
                f"monotonic_cst names {schema.names[j]!r}, whose categories have no "
                "order. Make it an ordered categorical (a polars Enum), or convert it to numbers."
            )
        directions[j] = int(direction)
    if n_classes > 2 and any(directions):
        raise ValueError(
            f"monotonic_cst needs numbers or two classes for a target, but y has {n_classes}."
        )
    return tuple(directions)


def interaction_groups(constraint: Any, schema: Schema) -> tuple[frozenset[int], ...]:
    """Return the groups of columns that may meet on one path. All other columns form one more."""
    columns = range(len(schema.columns))
    if constraint is None:
        return ()
    if isinstance(constraint, str):
        if constraint == "pairwise" and len(columns) > _MOST_PAIRED_COLUMNS:
            raise ValueError(
                f"interaction_cst='pairwise' is limited to {_MOST_PAIRED_COLUMNS} columns, but X "
                f"has {len(columns):,}. Use max_depth=2."
            )
        return tuple(map(frozenset, combinations(columns, 2 if constraint == "pairwise" else 1)))
    groups = []
    for group in constraint:
        if not isinstance(group, list):
            raise ValueError(
                f"interaction_cst must be a list of lists of columns, but holds {group!r}."
            )
        groups.append(frozenset(_position(key, schema, "interaction_cst") for key in group))
    return (*groups, frozenset(columns).difference(*groups))


def _position(key: Any, schema: Schema, parameter: str) -> int:
    if isinstance(key, str) and key in schema.names:
        return schema.names.index(key)
    if (
        isinstance(key, Integral)
        and not isinstance(key, bool)
        and 0 <= int(key) < len(schema.names)
    ):
        return int(key)
    raise ValueError(
        f"{parameter} names {key!r}, which is not among the {len(schema.names)} columns of X."
    )
