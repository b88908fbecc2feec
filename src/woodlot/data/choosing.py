"""Choosing how each column is read, from the profile of the training table."""

from dataclasses import replace

from woodlot.data.categories import commonest_first
from woodlot.data.clock import common_zone
from woodlot.data.column import MAX_CODES, Category, Column
from woodlot.data.encoding import MISSING_TEXTS, NUMERIC
from woodlot.data.profile import MAX_CELLS_SCANNED, ColumnProfile, Profile
from woodlot.data.row_numbers import row_range
from woodlot.data.text.vocabulary import is_prose, learn_vocabulary
from woodlot.data.warning import warn
from woodlot.data.written_dates import date_column
from woodlot.data.written_numbers import number_column

TINY_TABLE = 30
"""The most rows of a tiny table, in which any column may be unique by chance."""
_MANY_FRACTIONS = 15
"""The fewest fractions from which a column is taken to hold only fractions."""


def choose_column(name: str, seen: ColumnProfile, table: Profile, n_threads: int) -> Column:
    """Decide how one column is read."""
    if seen.kind is None:
        # Nothing but missing values: no tree can split on it, and its dtype later may be anything.
        return Column(name, "ignored", n_missing=table.n_rows)
    if seen.kind in NUMERIC:
        # Partitions may have been small enough to count where the whole table is not.
        counted = table.n_rows * len(table.names) <= MAX_CELLS_SCANNED
        is_identifier = seen.unique_numbers is not None and table.n_rows > TINY_TABLE
        n_missing = seen.n_missing if counted else None
        column = Column(name, seen.kind, (), None, n_missing, is_identifier)
        if (seen.n_fractions or 0) >= _MANY_FRACTIONS:
            return replace(column, holds_fractions=True)
        numbers, y = seen.unique_numbers, seen.targets_in_order
        if numbers is None or y is None or not is_identifier or len(table.names) == 1:
            return column
        return replace(column, row_range=row_range(name, numbers, y, table.n_rows))
    if seen.kind != "category":
        zone = common_zone(name, seen.zones)
        local = None if zone == "UTC" else zone
        return Column(name, seen.kind, zone=zone, n_missing=seen.n_missing, calendar_zone=local)
    return (
        _parsed_column(name, seen, table.n_rows)
        or _text_column(name, seen, table.n_rows, n_threads)
        or _category_column(name, seen, table.n_rows)
    )


def _parsed_column(name: str, seen: ColumnProfile, n_rows: int) -> Column | None:
    """Return a column of dates or numbers if that is what the texts spell, and otherwise None."""
    if seen.is_declared or seen.is_text:
        return None
    markers = {text for text in seen.counts if str(text).strip().lower() in MISSING_TEXTS}
    counts = {value: n for value, n in seen.counts.items() if value not in markers}
    column = date_column(name, counts) or number_column(
        name, counts, has_markers=bool(markers), has_missing=bool(seen.n_missing)
    )
    if column is None:
        return None
    missing_texts = {*column.missing_texts, *(str(text).strip() for text in markers)}
    n_marked = sum(n for value, n in seen.counts.items() if str(value).strip() in missing_texts)
    n_missing = (seen.n_missing or 0) + n_marked
    return replace(
        column,
        n_missing=n_missing,
        is_identifier=column.is_identifier and not n_missing and n_rows > TINY_TABLE,
        missing_texts=tuple(sorted(missing_texts)),
    )


def _text_column(name: str, seen: ColumnProfile, n_rows: int, n_threads: int) -> Column | None:
    """Return a column of words if the texts are prose, and otherwise None."""
    if seen.is_text or (seen.is_text is None and not seen.is_declared and is_prose(seen.counts)):
        if words := learn_vocabulary(seen.counts, n_rows, n_threads):
            return Column(name, "text", n_missing=seen.n_missing, words=words, keeps_signs=True)
        if seen.is_text:
            warn(
                f"Column {name!r} is not read as text, though text_features names it: each of its "
                "words is in only one row, or in all."
            )
    return None


def _category_column(name: str, seen: ColumnProfile, n_rows: int) -> Column:
    is_identifier = len(seen.counts) == n_rows > TINY_TABLE
    if is_identifier and any(isinstance(category, str) for category in seen.counts):
        warn(
            f"Column {name!r} is ignored: every row has a different text, as an identifier does. "
            "If it holds numbers or dates, convert it to that type. To use its words, list it in "
            "text_features."
        )
        return Column(name, "ignored", n_missing=0, is_identifier=True)
    categories = commonest_first(seen.counts)
    return Column(
        name,
        "category",
        categories,
        n_missing=seen.n_missing,
        is_identifier=is_identifier,
        ranks=_ranks(categories, seen.order),
    )


def _ranks(categories: tuple[Category, ...], order: tuple[Category, ...]) -> tuple[int, ...]:
    """Return each category's place in the declared order, or none if some share the last code."""
    if not order or len(categories) > MAX_CODES:
        return ()
    used = set(categories)
    places = {value: i for i, value in enumerate(c for c in dict.fromkeys(order) if c in used)}
    return tuple(places[category] for category in categories)
