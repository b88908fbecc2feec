"""Numbers as people write them. A cell that is no number becomes null."""

import polars as pl

from woodlot.io.tables.cells.cell_text import map_cells, without

_OTHER_DIGIT = r"[\d--0-9]"


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read tidy text, given its decimal mark. Whole numbers stay exact, as far as 64 bits go."""
    distinct = text.unique(maintain_order=True)
    return map_cells(text, distinct, _parse_numbers(distinct, decimal))


def _parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    # Normalising makes wide digits and narrow spaces plain, but would make 10³ into 103.
    text = without(text, text.str.contains(r"\p{No}"))
    text = text.str.normalize("NFKC").str.replace("[−–]", "-")
    if text.str.contains(_OTHER_DIGIT).any():
        digits = set("".join(text.str.extract_all(_OTHER_DIGIT).list.join("").drop_nulls()))
        text = text.str.replace_many({digit: str(int(digit)) for digit in digits})
    currencies = text.str.extract(r"(\p{Sc})").drop_nulls()
    if currencies.n_unique() == 1:
        text = text.str.replace(r"^([-+(]?)\p{Sc} ?| ?\p{Sc}(\)?)$", "${1}${2}")
    # Accountants write a negative number as (12.50) or 12.50-.
    text = text.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
    is_percent = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars_end()

    group = "[, '’]" if decimal == "." else "[. '’]"
    # Thousands, or the lakhs and crores of 12,34,567.
    whole = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}|\d*"
    shape = rf"(?i)^[-+]?(({whole})([{decimal}]\d*)?(e[-+]?\d+)?|inf|infinity)$"
    text = without(text, ~text.str.contains(shape))
    text = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
    # Shifting the exponent gives 0.07 for 7%, where a division could be off by a bit.
    return _cast((text + "e-2").zip_with(is_percent, text) if is_percent.any() else text)


def are_codes(text: pl.Series, numbers: pl.Series) -> bool:
    """Tell whether reading digits as numbers would lose some: 01234, or more than 64 bits."""
    if numbers.dtype.is_integer():
        return text.str.contains("^0[0-9]+$").any()
    return text.str.contains("^[0-9]+$").all()


def nan_as_null(cells: pl.Series) -> pl.Series:
    return cells.fill_nan(None) if cells.dtype.is_float() and cells.is_nan().any() else cells


def integers_if_whole(floats: pl.Series) -> pl.Series:
    return floats.cast(pl.Int64) if ((floats % 1 == 0) & (floats.abs() < 2**53)).all() else floats


def _cast(text: pl.Series) -> pl.Series:
    floats = text.cast(pl.Float64, strict=False).fill_nan(None)
    for dtype in (pl.Int64, pl.UInt64):
        if (integers := text.cast(dtype, strict=False)).count() == floats.count():
            return integers
    return floats
