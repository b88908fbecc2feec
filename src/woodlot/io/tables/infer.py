"""Working out what each column holds, for a table that no model describes yet."""

from __future__ import annotations

from collections import Counter

import polars as pl

from woodlot.io.tables.cells import levels_only, parse_booleans, tidy, values_only
from woodlot.io.tables.conform import as_text, without_markers
from woodlot.io.tables.dates import parse_durations, parse_times
from woodlot.io.tables.errors import Fix, TableError, listed, quoted, warn
from woodlot.io.tables.grid import Grid, fold
from woodlot.io.tables.numbers import are_codes
from woodlot.io.tables.options import ReadOptions
from woodlot.io.tables.parser import Parser

_FEW_LEVELS = 20
"""A column with no more distinct values than this loses little by being read as text."""


def infer_columns(grid: Grid, options: ReadOptions) -> pl.DataFrame:
    names = set(grid.names)
    near = grid.find(name for name in options.drop if name not in names).values()
    dropped = {*options.drop, *(grid.names[position] for position in near)}
    forced = set(grid.find(options.text).values())
    kept = [position for position, name in enumerate(grid.names) if name not in dropped]
    if not kept:
        raise TableError(f"{grid.source} has no column left once {listed(grid.names)} are dropped.")
    counts = Counter(grid.names[position] for position in kept)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise TableError(
            f"{grid.source} has more than one column named {listed(repeated)}. "
            "Give each a name of its own.",
            Fix("drop", [*options.drop, *repeated], "to leave them all out"),
        )

    parser = Parser(grid, options)
    columns = []
    for position in kept:
        name = grid.names[position]
        cells = grid.columns[position].alias(name)
        if position in forced:
            column = tidy(as_text(cells, grid), options.gaps)
        elif grid.is_typed:
            column = without_markers(cells, parser)
        else:
            column = _infer(cells, parser)
        columns.append(column.alias(name))
        if position in grid.unnamed:
            warn(
                f"{grid.source}: a column without a name is read as {name!r}.",
                Fix("drop", [*options.drop, name], "if it only numbers the rows"),
            )
    return pl.DataFrame(columns)


def _infer(cells: pl.Series, parser: Parser) -> pl.Series:
    numbers = parser.plain_numbers(cells)
    if numbers is not None and numbers.count() and not are_codes(cells, numbers):
        return numbers
    text = tidy(cells, parser.options.gaps)
    values = values_only(text)
    if not values.count():
        levels = levels_only(text)
        return levels if levels.count() else levels.cast(pl.Float64)
    if values.str.contains("(?i)^(true|false)$").all():
        return parse_booleans(values)
    if 2 * values.str.contains(r"\d|(?i)^[-+]?inf").sum() >= values.count():
        parsed = _infer_values(values, parser)
        if parsed is not None:
            return parsed
    levels = levels_only(text)
    _warn_of_near_levels(levels, parser.grid)
    return levels


def _infer_values(values: pl.Series, parser: Parser) -> pl.Series | None:
    """The column as numbers, dates, times or durations; None if it is text."""
    sample = values.drop_nulls().gather_every(values.count() // 1000 + 1)
    best, expected = values.clear(len(values)), ""
    for name, sign, parse in (
        ("a number", r"(?i)^[^\p{L}:/]*(e[-+]?\d+|inf|infinity)?$", parser.numbers),
        ("a date", r"\d[-/., ]+\w+[-/., ]+\d|^\p{L}+\.? \d", parser.dates),
        ("a time of day", r"^\d+:\d", parse_times),
        ("a duration", r"^-?\d+(:\d| day.*:)", parse_durations),
    ):
        # The sample only saves parsing a column as what it plainly is not.
        if 4 * sample.str.contains(sign).sum() < len(sample):
            continue
        parsed = parse(values)
        if parsed.dtype.is_numeric() and are_codes(values, parsed):
            return None
        if parsed.count() == values.count():
            return parsed
        if parsed.count() > best.count():
            best, expected = parsed, name

    as_levels = Fix("text", [*parser.options.text, values.name], "if the column is text")
    if 2 * best.count() < values.count():
        _check_units(values, parser, as_levels)
        return None
    strays = best.is_null() & values.is_not_null()
    error = parser.stray_error(values, strays, expected, as_levels)
    is_rare = strays.sum() <= max(2, values.count() // 100)
    is_marker = values.filter(strays).n_unique() <= 5 and best.n_unique() > _FEW_LEVELS
    if is_rare or is_marker:
        raise error
    # Tickets and diagnoses are often digits, but many are not.
    warn(f"{error.problem} The column is read as text.", *error.fixes)
    return None


def _check_units(values: pl.Series, parser: Parser, as_levels: Fix) -> None:
    """Refuse measurements that would become levels because of a unit: 12.5 kg."""
    units = values.str.extract(r"^[-+]?\d[\d.,]* ?([\p{L}°][^\d\s]{0,9})$")
    n_levels = values.drop_nulls().n_unique()
    is_varied = n_levels > _FEW_LEVELS or n_levels == values.count() > 2
    if is_varied and 2 * units.count() > values.count() and units.drop_nulls().n_unique() <= 2:
        row = units.is_not_null().arg_true()[0]
        raise TableError(
            f"{parser.grid.place(row)}: {quoted(values[row])} in column {quoted(values.name)} is a "
            "number with a unit. Move the unit to the header to have numbers.",
            as_levels,
        )


def _warn_of_near_levels(levels: pl.Series, grid: Grid) -> None:
    distinct = levels.drop_nulls().unique(maintain_order=True)
    # Free text and identifiers are no levels, and a single letter's case often means something.
    if len(distinct) > 1000:
        return
    seen: dict[str, str] = {}
    for level in distinct:
        first = seen.setdefault(fold(level), level)
        if first != level and len(level) > 1:
            warn(
                f"{grid.place((levels == level).arg_true()[0])}: {quoted(level)} and "
                f"{quoted(first)} in column {quoted(levels.name)} differ only in letter case or "
                "spaces. They are read as two levels."
            )
            return
