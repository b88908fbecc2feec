"""Working out from the target whether the task is classification or regression."""

import re
import sys
from typing import Any

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray

from woodlot.cli.messages import tell
from woodlot.estimators.families import task_of
from woodlot.io.tables.errors import quoted
from woodlot.tasks import CLASSIFICATION, REGRESSION, TASKS, Task

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAMES_CLASSES = re.compile(
    r"\b(class(es)?|labels?|types?|category|species|digits?|cluster|group|code|id)$"
)
_NAMES_COUNTS = re.compile(r"\b(count|total|children)\b|\b(n|num|number) |[^isu]s\b")
"""A plural, such as `claims`, usually names what is counted."""


def task_of_targets(y: pl.DataFrame, is_named: bool = True) -> Task:
    """Return classification or regression. The user is asked about numbers that look like counts.

    Several columns of numbers are labels only if they hold the same two values. `is_named` is False
    if the format gave the target its name, which then says nothing about it.
    """
    has_numbers = not all(task_of(column, y.height).has_classes for column in y)
    if y.width > 1 and all(dtype.is_numeric() for dtype in y.dtypes):
        is_yes_or_no = not has_numbers and len(np.unique(y.to_numpy())) <= 2
        return CLASSIFICATION if is_yes_or_no else REGRESSION
    if has_numbers:
        return REGRESSION
    target = y.to_series()
    if y.width == 1 and target.dtype.is_numeric() and may_be_counts(target, is_named):
        return _ask_for_task(target)
    return CLASSIFICATION


def may_be_counts(target: pl.Series, is_named: bool = True) -> bool:
    """Tell whether a few whole numbers are named as counts are, or have their frequencies."""
    values, n_rows = np.unique(target.cast(pl.Float64).to_numpy(), return_counts=True)
    name = " ".join(_WORD.findall(target.name)).lower() if is_named else ""
    if len(values) <= 2 or values[0] < 0 or _NAMES_CLASSES.search(name):
        return False
    if _NAMES_COUNTS.search(name):
        return True
    if values[0] == 0 and n_rows.argmax() == 0 and n_rows[0] >= 2 * np.median(n_rows[1:]):
        return True
    # Three values above 0 are too few to have a shape, and counts seldom lack a 0.
    return (len(values) > 3 or values[0] == 0) and _has_one_peak_and_a_tail(n_rows)


def _has_one_peak_and_a_tail(n_rows: NDArray[np.int64]) -> bool:
    """Tell whether the frequencies rise to a peak and then fall far, allowing for chance."""
    # On the scale of square roots, chance moves each frequency by about 0.5.
    roots, peak = np.sqrt(n_rows), n_rows.argmax()
    lower_rim = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
    has_tail = 2 * n_rows[-1] <= n_rows[peak] and np.sqrt(n_rows.mean()) - roots[-1] > 1
    return bool(has_tail and (lower_rim - roots).max() < 2)


def _ask_for_task(target: pl.Series) -> Task:
    """Ask whether whole numbers are classes, or refuse if there is no terminal to ask at."""
    values = ", ".join(str(int(value)) for value in target.unique().sort())
    doubt = f"The target {quoted(target.name)} holds {values}, which may be counts or classes."
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.UsageError(
            f"{doubt} Give --task regression for counts, ratings or amounts, or "
            "--task classification for classes."
        )
    tell(doubt)
    choices: click.Choice[Any] = click.Choice(["regression", "classification"])
    return TASKS[click.prompt("Which --task is it", type=choices, err=True)]
