"""The text of cells: spaces, missing-value markers, booleans, and the guard against formulas."""

from collections.abc import Collection

import polars as pl

LOOKS_LIKE_VALUE = r"^[-+−(]?\p{Sc}?[.,]?\d[\d\s.,:/'T+-]*([eE][-+]?\d+)?[Z%)]?$"
"""A number, date or time, roughly: enough to tell a row of data from a row of names."""

_FORMULA = r"'*\s*[-=+@－＝＋＠]|'*[\t\r]"
_UNSEEN = r"[\s\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
"""Spaces, and the marks without width that come with text copied from a web page."""
_ERROR_CELL = r"#(n/a|na|div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|error!)"
_MISSING_AMONG_TEXT = rf"^((?i:n/a|<na>|{_ERROR_CELL})|NaN|nan|NULL|null|\\N)$"
_MISSING_AMONG_VALUES = rf"(?i)^(n[./]?a\.?|<na>|nan|nat|null|none|\\n|[?.–—]|-+|{_ERROR_CELL})$"


def guard(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_number = text.str.contains(r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$")
    return text.zip_with(is_number, text.str.replace(f"^({_FORMULA})", "'${1}"))


def unguard(text: pl.Series) -> pl.Series:
    if not text.str.starts_with("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", "${1}")


def tidy(cells: pl.Series, na_values: Collection[str] = ()) -> pl.Series:
    """Strip the spaces round cells. Empty cells, and those among `na_values`, become null."""
    text = unguard(cells).str.strip_chars()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC").str.replace_all(f"^{_UNSEEN}+|{_UNSEEN}+$", "")
    return without(text, text.is_in(["", *(cell.strip() for cell in na_values)]))


def is_blank(cells: pl.Series) -> bool:
    """Tell whether the column holds nothing but spaces."""
    return cells.dtype == pl.String and not (cells.str.strip_chars() != "").any()


def without(values: pl.Series, unwanted: pl.Series) -> pl.Series:
    return values.set(unwanted.fill_null(False), None) if unwanted.any() else values


def map_cells(cells: pl.Series, distinct: pl.Series, converted: pl.Series) -> pl.Series:
    """Replace each cell with the entry of `converted` at its place among the `distinct` cells."""
    if converted.equals(distinct, check_dtypes=True):
        return cells
    return cells.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


def values_only(text: pl.Series) -> pl.Series:
    """Replace with null whatever means a missing value among numbers, dates or booleans."""
    return without(text, text.str.contains(_MISSING_AMONG_VALUES))


def categories_only(text: pl.Series) -> pl.Series:
    """Replace with null what means a missing value among text. "None" or "-" may be a category."""
    text = without(text, text.str.contains(_MISSING_AMONG_TEXT))
    is_na = text == "NA"
    if not is_na.any():
        return text
    # Among codes, NA is Namibia or North America.
    others = text.filter(~is_na).drop_nulls().unique()
    is_code = others.str.contains("^([A-Z]{2}|EMEA|APAC|LATAM)$")
    return text if len(others) and is_code.all() else without(text, is_na)


def parse_booleans(text: pl.Series) -> pl.Series:
    """Parse the usual spellings of true and false. Any other cell becomes null."""
    meanings = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0"], True)
    meanings |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0"], False)
    return text.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)
