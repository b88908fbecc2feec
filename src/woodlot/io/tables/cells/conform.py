"""Reading each column as a model's schema says, without guessing again."""

import re
from collections import defaultdict

import polars as pl

from woodlot.data.column import Column
from woodlot.io.tables.cells.cell_text import (
    categories_only,
    map_cells,
    parse_booleans,
    tidy,
    unguard,
    without,
)
from woodlot.io.tables.cells.dates import spell_durations
from woodlot.io.tables.cells.numbers import nan_as_null
from woodlot.io.tables.cells.parser import Parser
from woodlot.io.tables.errors import TableError, quoted, warn
from woodlot.io.tables.grid import CellGrid, fold_category

_DTYPES: dict[str, tuple[object, ...]] = {
    "number": (pl.Boolean,),
    "boolean": (pl.Boolean,),
    "datetime": (pl.Date, pl.Datetime),
    "time": (pl.Time,),
    "duration": (pl.Duration,),
}
"""The stored types that need no parsing, for each kind of column."""


def conform(cells: pl.Series, column: Column, parser: Parser) -> pl.Series:
    """Parse the cells as the kind of `column`, or raise an error that names one that fails."""
    kind, grid = stored_kind(column), parser.grid
    if kind in ("ignored", "text") and not grid.is_typed:
        return parser.categories(cells)
    if kind == "ignored" or cells.dtype in _DTYPES.get(kind, ()):
        return cells
    if kind == "text":
        return as_text(without_markers(cells, parser), grid)
    if kind == "category":
        return _match_categories(as_text(cells, grid), column, parser)
    if kind == "number" and cells.dtype.is_numeric():
        return parser.plain_numbers(without_markers(cells, parser))
    text = parser.values(as_text(cells, grid))
    if column.decimal_mark or column.date_order or column.missing_texts:
        # `fit` was given this column as text, and the model reads it again by the same rules.
        return text
    parsed = parse_booleans(text) if kind == "boolean" else parser.parse(text, kind)
    if parsed.count() < text.count():
        raise parser.stray_error(text, parsed, kind)
    if kind == "datetime":
        _check_zone(text, parsed, column, parser)
    return without_markers(parsed, parser)


def _check_zone(text: pl.Series, dates: pl.Series, column: Column, parser: Parser) -> None:
    """Refuse times that cannot be put on the clock of training.

    A column in UTC does not show the offsets that it was written with, so their clock is unknown.
    """
    has_zone = getattr(dates.dtype, "time_zone", None)
    if column.zone is None and has_zone and any(parser.notations[text.name].utc_offsets):
        problem = (
            "has offsets from UTC, but had none in training. Remove them if training had local "
            "times, or convert the times to UTC if it had those"
        )
    elif column.zone == "UTC" and dates.count() and not has_zone:
        problem = (
            "has no offsets from UTC, but had them in training. Write its times as in "
            "2024-01-31 08:30+01:00, or with a Z at the end if they are in UTC"
        )
    else:
        return
    raise TableError(f"{parser.grid.source}: column {quoted(column.name)} {problem}.")


def treatments(cells: pl.Series, column: Column, parser: Parser) -> pl.Series:
    """Read a treatment's two categories. If they mean yes and no, so does any such spelling."""
    values = pl.Series(column.categories, strict=False)
    meanings = parse_booleans(values.cast(pl.String))
    text = parser.values(as_text(cells, parser.grid))
    answers = parse_booleans(text)
    if set(meanings) != {False, True} or answers.count() < text.count():
        return conform(cells, column, parser)
    return answers.replace_strict(meanings, values, default=None)


def group_ids(cells: pl.Series, parser: Parser) -> pl.Series:
    """Read a column of group names, parsing nothing that could make two names into one."""
    if parser.grid.is_typed:
        return without_markers(cells, parser)
    text = parser.categories(cells)
    # Whole numbers are read as a data frame would hold them, so both give the same folds.
    numbers = text.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(text) else text


def without_markers(cells: pl.Series, parser: Parser) -> pl.Series:
    """Replace the user's `na_values` with null. Among numbers, -999 is also -999.0."""
    markers = pl.Series(parser.options.na_values, dtype=pl.String)
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    if markers.is_empty() or not (is_text or cells.dtype.is_numeric()):
        return cells
    dtype = pl.String if is_text else pl.Float64
    return without(cells, cells.cast(dtype).is_in(markers.cast(dtype, strict=False).to_list()))


def as_text(cells: pl.Series, grid: CellGrid) -> pl.Series:
    if cells.dtype == pl.Duration:
        return spell_durations(cells)
    try:
        return nan_as_null(cells).cast(pl.String)
    except pl.exceptions.PolarsError:
        problem = f"column {quoted(cells.name)} holds {cells.dtype}, not plain values."
        raise TableError(f"{grid.source}: {problem}") from None


def stored_kind(column: Column) -> str:
    """Return the column's kind, or "boolean" or "number" if all its categories are such."""
    if column.categories and all(isinstance(value, bool) for value in column.categories):
        return "boolean"
    if column.categories and not any(isinstance(value, str | bool) for value in column.categories):
        return "number"
    return column.kind


def _match_categories(cells: pl.Series, column: Column, parser: Parser) -> pl.Series:
    """Spell each cell as the category that it stands for. An unseen category stays as it is."""
    categories = [str(category) for category in column.categories]
    distinct = cells.unique(maintain_order=True).drop_nulls()
    written = distinct if parser.grid.is_typed else unguard(distinct)
    is_category = written.is_in(categories) & ~written.is_in(list(parser.options.na_values))
    if is_category.all():
        return map_cells(cells, distinct, written)

    near, doubts = defaultdict(list), []
    for category in categories:
        near[fold_category(category)].append(category)
    # Codes of one width get back the leading zeros that a spreadsheet took from them.
    widths = {len(category) if category.isdecimal() else 0 for category in categories}
    width = max(widths) if len(widths) == 1 else 0

    def match(cell: str | None, value: str | None) -> str | None:
        """Return a cell's category. `value` is None for a marker, so that NA does not match Na."""
        matches = near.get(fold_category(cell), []) if cell else []
        if not matches and cell and (whole := re.fullmatch(r"(-?[0-9]+)(\.0+)?", cell)):
            matches = near.get(whole[1].zfill(width)) or near.get(f"{whole[1]}.0", [])
        if cell in matches or value is None:
            return cell if cell in matches else None
        if len(matches) > 1:
            doubts.append(map(quoted, (cell, *matches[:2])))
        return matches[0] if len(matches) == 1 else value

    text = tidy(distinct, parser.options.na_values)
    values = without(categories_only(text), text == "NA")
    spellings = pl.Series(list(map(match, without(text, is_category), values)), dtype=pl.String)
    for cell, one, other in doubts[:1]:
        warn(
            f"{parser.grid.source}: {cell} in column {quoted(column.name)} could be the category "
            f"{one} or {other}, so it is taken for neither."
        )
    return map_cells(cells, distinct, written.zip_with(is_category, spellings))
