"""The columns of the time, the groups and the offset, which keep their roles in a warm start."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from woodlot.data.reading.series import is_a
from woodlot.data.reading.source import open_table
from woodlot.data.targets.row_arguments import UnusableRole
from woodlot.data.warning import warn
from woodlot.dataset.arguments import FitArguments
from woodlot.model.ensemble import Model
from woodlot.streaming import TableInPieces


def fit_with_kept_roles(
    fit: Callable[[FitArguments], object], given: FitArguments, model: Model
) -> None:
    """Fit with the model's named columns for any `time`, `groups` or `offset` that was not given.

    The user did not ask for these, so one that the rows cannot fill gives a warning, not an error.
    But a model cannot go without its offset, or the time of its trend.
    """
    omitted: dict[str, Any] = {
        argument: name
        for argument, name in model.row_arguments.items()
        if name is not None and getattr(given, argument) is None
    }
    names = _column_names(given.X) if omitted else ()
    kept = {argument: name for argument, name in omitted.items() if name in names}
    causes = dict.fromkeys(omitted, "X has no such column.")
    while True:
        try:
            fit(replace(given, **kept))
            break
        except UnusableRole as error:  # It comes before the first round, so no training is lost.
            is_needed = error.argument == "offset" or (model.trend and error.argument == "time")
            if error.argument not in kept or is_needed:
                raise
            del kept[error.argument]
            causes[error.argument] = str(error)
    for argument in sorted(omitted.keys() - kept.keys()):
        warn(
            f"The model was fitted with {argument}={omitted[argument]!r}, but this warm start went "
            f"on without it. {causes[argument]}"
        )


def _column_names(X: Any) -> Collection[str]:
    if isinstance(X, TableInPieces):
        return list(next(X.pieces()).columns)
    if is_a(X, "polars", "LazyFrame"):
        return list(X.collect_schema())
    return open_table(X).names or ()
