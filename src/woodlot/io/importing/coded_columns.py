"""Categorical columns of which an imported model knows only the codes, and no names."""

import math
from collections.abc import Collection
from dataclasses import replace

from woodlot.data.column import MAX_CODES, CodeRule, Column
from woodlot.io.importing.foreign_model import Unsupported, categorical


def coded_column(
    name: str, codes: Collection[int], thresholds: Collection[float], rule: CodeRule
) -> Column:
    """Make a column whose categories are the codes that its splits can tell apart.

    Training that goes on from an earlier model may take the column for numbers, so it can have
    `thresholds` as well. Every whole number up to the last of them is then a category.
    """
    if not thresholds:
        # LightGBM sends any other code the way of a missing value. XGBoost does not, so one more
        # code stands for all the others.
        has_spare = rule == "floor"
        listed = [*sorted(codes), *[max(codes, default=-1) + 1] * has_spare]
        return replace(categorical(name, listed), last_takes_unseen=has_spare, code_rule=rule)
    highest = max(*codes, *thresholds, 0)
    if not (min(thresholds) >= -1 and highest < MAX_CODES - 3):
        raise Unsupported(
            f"some of its trees take column {name!r} for categories, and others split it at "
            "numbers that are no codes"
        )
    column = categorical(name, range(-1, math.floor(highest) + 2))
    return replace(column, last_takes_unseen=True, code_rule="whole")
