"""Checks on the columns that are more than features. A fault is reported with its line."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray

from woodlot.data.targets.labels import encode_labels
from woodlot.io.tables import ParsedFile
from woodlot.io.tables.cells.cell_text import parse_booleans
from woodlot.io.tables.errors import listed, quoted

_EVENTS = ["1", "true", "yes", "event", "dead", "died", "death", "deceased"]
_CENSORED = ["0", "false", "no", "censored", "alive"]


def read_numbers(contents: ParsedFile, name: str, advice: str = "") -> pl.Series:
    cells = contents.frame[name]
    refuse(contents, name, is_missing(cells), f"where a number is needed. {advice}")
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64)
    elif cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        numbers = cells.cast(pl.String).cast(pl.Float64, strict=False)
    else:
        numbers, advice = pl.repeat(np.nan, len(cells), eager=True), "Convert it, say to days."
    refuse(contents, name, is_missing(numbers), f"which is not a number. {advice}")
    refuse(contents, name, numbers.is_infinite(), "which is not finite.")
    return numbers


def read_outcomes(contents: ParsedFile, name: str) -> pl.Series:
    """Read what a treatment may change: numbers, or yes and no as 1 and 0."""
    cells = contents.frame[name]
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        answers = parse_booleans(cells.cast(pl.String))
        if not answers.has_nulls():
            return answers.cast(pl.Float64)
    return read_numbers(contents, name, "An outcome is a number, or yes or no.")


def read_non_negative(contents: ParsedFile, name: str, what: str) -> pl.Series:
    numbers = read_numbers(contents, name, f"It is the column of {what}s.")
    refuse(contents, name, numbers < 0, f"but a {what} cannot be negative.")
    return numbers


def read_events(contents: ParsedFile, name: str, event_values: Sequence[str]) -> pl.Series:
    """Tell whether each row ended in the event, by `event_values` or else by the usual words."""
    cells = contents.frame[name]
    refuse(contents, name, pl.Series([cells.dtype.is_temporal()]), "which is no event.")
    words = _event_words(cells)
    if not event_values:
        why = (
            "but an event is 1, true, yes or dead, and a censored row has 0, false, no or "
            "censored. Give --event-value for each cell that means the event."
        )
        refuse(contents, name, ~words.is_in(_EVENTS + _CENSORED), why)
        return words.is_in(_EVENTS)
    return words.is_in(_event_words(pl.Series(event_values)).to_list())


def check_event_values(contents: ParsedFile, name: str, event_values: Sequence[str]) -> None:
    """Refuse an --event-value that the training table lacks, since it is likely misspelt."""
    words = _event_words(contents.frame[name]).unique().sort().to_list()
    if absent := [word for word in _event_words(pl.Series(event_values)) if word not in words]:
        raise click.UsageError(
            f"{contents.source}: column {quoted(name)} never holds the --event-value "
            f"{quoted(absent[0])}. It has {listed(words)}."
        )


def _event_words(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")


def check_whole(contents: ParsedFile, name: str) -> None:
    """Refuse a fraction or infinity in a column that is to hold classes."""
    if (cells := contents.frame[name]).dtype.is_float():
        why = "which is no class. To predict a measurement, give --task regression."
        refuse(contents, name, (cells != cells.round()) | cells.is_infinite(), why)


def check_two_labels(contents: ParsedFile, name: str) -> None:
    """Refuse a third value in the column that marks the known anomalies."""
    is_new = contents.frame[name].is_first_distinct()
    why = "which is a third value. For anomalies, --target only says which rows are known ones."
    refuse(contents, name, is_new & (is_new.cum_sum() > 2), why)


def check_labels(contents: ParsedFile, name: str, classes: NDArray[Any]) -> None:
    y = contents.frame[name]
    try:
        encode_labels(y, classes, len(y))
    except ValueError:
        known = y.cast(pl.String).is_in([str(label) for label in classes.tolist()])
        if y.dtype.is_numeric():
            known = pl.Series(np.isin(y.to_numpy(), classes))
        shown = f"{classes.tolist()!r:.200}"
        refuse(contents, name, ~known, f"which is not among the model's classes: {shown}.")


def is_missing(cells: pl.Series) -> pl.Series:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null()


def refuse(contents: ParsedFile, name: str, is_wrong: pl.Series, why: str) -> None:
    if is_wrong.any():
        row, cells = is_wrong.arg_true()[0], contents.frame[name]
        holds = "has a missing value" if is_missing(cells)[row] else f"holds {quoted(cells[row])}"
        raise click.UsageError(f"{contents.place(row)}: column {quoted(name)} {holds}, {why}")
