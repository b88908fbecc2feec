"""Inferring what each column holds, for a table that no model describes yet."""

from collections.abc import Collection

import polars as pl

from woodlot.data.column_names import names_a_code
from woodlot.data.reading.stored import Frame, as_series
from woodlot.data.text.vocabulary import is_prose
from woodlot.io.tables.cells.cell_text import categories_only, map_cells, tidy, values_only
from woodlot.io.tables.cells.conform import as_text, group_ids, without_markers
from woodlot.io.tables.cells.dates import LIKE_DURATION, LIKE_PERIOD, MONTH, parse_iso
from woodlot.io.tables.cells.numbers import are_codes
from woodlot.io.tables.cells.parser import Parser
from woodlot.io.tables.errors import Fix, TableError, listed, quoted, warn
from woodlot.io.tables.grid import GridColumn, fold_category

_FEW_CATEGORIES = 20
"""A column with no more distinct values than this loses little by being read as text."""
_WITH_UNIT = (
    r"^[-+]?(\d[\d.,]*\s?([\p{L}\p{So}\p{Sc}][^\d\s]{0,9}|\p{Ll}{1,6}\.? \p{Ll}{1,6}\.?)"
    r"|(\p{L}{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|Rs\.?)\s?[\d.,]+"
    r"|[A-Z]{3}\s[\d.,]+[.,]\d\d|\d+ ?(\p{Ll}{1,7}|['′])[., ]*\d+ ?(\p{Ll}{1,7}|[\"″])\.?)$"
)
_REMARK = r"^\D*$|^[<>≤≥~]|\d(\s?\p{Ll}{2,}|[+*?])$"
"""A remark among measurements, such as trace, <0.5 or 12 kg, but not a code such as V45."""
_THREE_PARTS = r"\d[-/., ]+\w+[-/., ]+\d|\p{L}\.? +\d+\D+\d|\d\p{L}+\d"
_LIKE_DATE = (
    r"^(\S+ )?(\d{4}-\d\d-\d\d[ T]\d|\d\d?\.? (de )?\p{L}+\.? (de )?\d{4}$)|\d:\d\d \S* ?\d{4}$"
    r"|^\d\d?[./]\d\d?[./]\d{4} \d|^\d{4}-?W\d\d$|^\d+:\d\d\.\d+$"
    rf"|(?i)^(\d\d?[- ]{MONTH}|{MONTH}[- ]\d\d?)$"
)
_SIGNS = {
    "number": r"(?i)^[^\p{L}:/]*(e[-+]?\d+|inf|infinity)?$",
    "datetime": f"{_THREE_PARTS}|{LIKE_PERIOD}",
    "time": r"^\d+:\d|^\d\d\.\d\d\.\d\d$",
    "duration": LIKE_DURATION,
}
"""The rough look of each kind's cells, which saves parsing a column as what it plainly is not."""


def infer_columns(parser: Parser, groups: int | None, targets: Collection[str]) -> Frame:
    """Parse every column that is not dropped. `groups` is the position of the group names."""
    grid, options = parser.grid, parser.options
    names = set(grid.names)
    near = grid.find(name for name in options.drop if name not in names).values()
    dropped = {*options.drop, *(grid.names[position] for position in near)}
    kept = grid.find(name for name in grid.names if name not in dropped)
    if not kept:
        raise TableError(f"{grid.source} has no column left once {listed(grid.names)} are dropped.")
    forced = set(grid.find(options.text).values())
    written = grid.with_text([*forced, groups])
    columns: dict[str, GridColumn] = {}
    for name, position in kept.items():
        if grid.is_typed and not options.na_values and position not in forced:
            columns[name] = written[position]
            continue
        cells = as_series(written[position]).alias(name)
        if position == groups:
            parsed = group_ids(cells, parser)
        elif position in forced:
            parsed = tidy(as_text(cells, grid), options.na_values)
        else:
            parsed = cells if grid.is_typed else _infer(without_markers(cells, parser), parser)
            if parsed.dtype == pl.String and not grid.is_typed:
                _check_near_categories(parsed, parser, is_target=name in targets)
            parsed = without_markers(parsed, parser)
        columns[name] = grid.put_away(parsed, cells, written[position])
    return grid.frame_of(columns)


def infer_labels(cells: pl.Series, parser: Parser, *, is_text: bool) -> pl.Series:
    """Parse one column that only sorts the rows into groups, as a model need not read it."""
    if is_text:
        return tidy(as_text(cells, parser.grid), parser.options.na_values)
    cells = without_markers(cells, parser)
    return cells if parser.grid.is_typed else without_markers(_infer(cells, parser), parser)


def _infer(cells: pl.Series, parser: Parser) -> pl.Series:
    if cells.dtype.is_numeric():
        return parser.plain_numbers(cells)
    if (dates := parse_iso(cells)) is not None:
        return parser.in_zone(cells, dates)
    written = cells.unique(maintain_order=True)
    text = tidy(written, parser.options.na_values)
    values, categories = values_only(text), categories_only(text)
    if not values.count() and not categories.count():
        return categories.cast(pl.Float64).clear(len(cells))
    if values.count() and values.str.contains("(?i)^(true|false)$").all():
        return map_cells(cells, written, values.str.to_lowercase() == "true")
    sample = values.drop_nulls().gather_every(values.count() // 1000 + 1)
    if sample.str.contains(r"\d|(?i)^[-+]?inf").any():
        parsed = _infer_values(map_cells(cells, written, values), sample, parser)
        if parsed is not None:
            return parsed
    return map_cells(cells, written, categories)


def _infer_values(values: pl.Series, sample: pl.Series, parser: Parser) -> pl.Series | None:
    """Parse the column as numbers, dates, times or durations, or return None if it is text."""
    as_text_fix = Fix("text", [*parser.options.text, values.name], "if the column is text")
    n_rare, best, best_kind = max(2, values.count() // 100), values.clear(len(values)), ""

    def about(marked: pl.Series, problem: str) -> tuple[str, Fix]:
        return f"{parser.cell(values, marked.arg_true()[0])} {problem}", as_text_fix

    for kind, sign in _SIGNS.items():
        if 4 * sample.str.contains(sign).sum() < len(sample):
            continue
        parsed = parser.parse(values, kind)
        if kind == "number" and are_codes(values, parsed):
            codes = values.str.contains("^(0[0-9]+|[0-9]{20,})$")
            # Codes have one width, or else many of them begin with a zero.
            is_odd = 0 < codes.sum() <= n_rare and values.str.len_bytes().n_unique() > 1
            if is_odd and values.n_unique() > _FEW_CATEGORIES and not names_a_code(values.name):
                problem = "would lose digits as a number. If it is one, write it as the others are."
                raise TableError(*about(codes, problem))
            return None
        if parsed.count() == values.count():
            return parsed
        if parsed.count() > best.count():
            best, best_kind = parsed, kind

    # A word for a missing value may fill most of the rows, but is only one distinct cell.
    is_varied = best.count() and best.n_unique() > max(_FEW_CATEGORIES, values.n_unique() // 2)
    if 2 * best.count() >= values.count() or is_varied:
        strays = values.filter(best.is_null()).drop_nulls()
        error = parser.stray_error(values, best, best_kind, as_text_fix)
        if _are_mistakes(strays, best_kind, n_rare, bool(is_varied)):
            raise error
        warn(f"{error.problem} The column is read as text.", *error.fixes)
    elif sample.str.contains(_WITH_UNIT).any() and _are_measurements(values):
        problem = "is a number with a unit. Use one unit, and move it to the header."
        raise TableError(*about(values.str.contains(_WITH_UNIT), problem))
    elif 2 * sample.str.contains(_LIKE_DATE).sum() > len(sample):
        problem = "looks like a date or a time, but cannot be read. Write it as 2024-01-31 08:30."
        complaint = about(values.str.contains(_LIKE_DATE), problem)
        if values.n_unique() > _FEW_CATEGORIES:
            raise TableError(*complaint)
        warn(*complaint)
    return None


def _are_mistakes(strays: pl.Series, kind: str, n_rare: int, is_varied: bool) -> bool:
    """Tell whether cells that are not of their column's kind are mistakes, and not categories."""
    distinct, is_code_name = strays.unique(), names_a_code(strays.name)
    # Tickets and diagnoses are often digits, but some are like V45.
    is_code = distinct.str.contains(r"\d" if is_code_name else r"^[A-Z]\d+(\.\d+)?$")
    if kind == "number" and is_code.all() and (is_code_name or len(distinct) > 1):
        return False
    # Measurements and dates with remarks among them would lose their order as text.
    are_remarks = 2 * distinct.str.contains(_REMARK).sum() > len(distinct) and not is_code_name
    is_ordered = kind == "datetime" or are_remarks or len(distinct) <= 5
    return len(strays) <= n_rare or (is_varied and is_ordered)


def _are_measurements(values: pl.Series) -> bool:
    """Tell whether the cells are many different amounts with a unit, as 12.5 kg or R$ 5,50 are."""
    n_distinct = values.drop_nulls().n_unique()
    is_varied = n_distinct > _FEW_CATEGORIES or n_distinct == values.count() > 2
    amounts = values.filter(values.str.contains(_WITH_UNIT))
    # Seats and flats, 12A or 3F, have many letters and no fractions.
    n_units = amounts.str.replace_all(r"[-+\d., ]", "").n_unique()
    is_like_amounts = n_units <= 2 or amounts.str.contains(r"\d[.,]\d|\p{Sc}").any()
    return is_varied and 2 * len(amounts) > values.count() and is_like_amounts


def _check_near_categories(cells: pl.Series, parser: Parser, is_target: bool) -> None:
    """Warn of two spellings of one category, or refuse them in the target, where they do harm."""
    # Free text and identifiers are no categories, and a single letter's case often means something.
    distinct = cells.unique(maintain_order=True).drop_nulls()
    words = [word for word in distinct if len(word) > 1] if len(distinct) <= 1000 else []
    first = {fold_category(word): word for word in reversed(words)}
    near = [word for word in words if first[fold_category(word)] != word]
    if near and not is_prose(dict(cells.drop_nulls().alias("").value_counts().iter_rows())):
        cell = parser.cell(cells, (cells == near[0]).arg_true()[0])
        other = first[fold_category(near[0])]
        problem = f"{cell} and {quoted(other)} differ only in letter case, spaces or a full stop."
        if is_target:
            fix = Fix("text", [*parser.options.text, cells.name], "if these are two classes")
            raise TableError(f"{problem} Spell each class one way.", fix)
        warn(f"{problem} They are read as two categories.")
