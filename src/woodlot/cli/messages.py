"""What the commands print. Errors and warnings are put in the command line's own terms."""

import json
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

_TERMS = {
    r"use a Regressor": "give --task regression",
    r"use a Classifier": "give --task classification",
    r"list the column in categorical_features": "name the column with --text",
    r"list it in text_features": "name it in --set text_features=[...]",
    r"fit with text_features=None": "train with --set text_features=none",
    r"call calibrate\(X, y\) with": "give --calibrate a file of",
    r"call calibrate again": "run woodlot calibrate again",
    r"use save": "give train --out",
    r"pass reference= with": "give --reference a file of",
    r"use woodlot\.drift": "run woodlot drift",
    r"with dialect=": "with --dialect",
    r"pass time=": "give --time ",
    r"an explicit cv silences this": "ignore this",
    r"Leave it out, or pass cv": "Leave out --time",
    r"takes no groups": "takes no --group",
    r"takes no (?=time|offset|checkpoint)": "takes no --",
    r"Pass groups=": "Give --group",
    r"Pass True for": "Write true or 1 for",
    r"Raise n_estimators": "Train with a higher --set n_estimators",
    r"Pass later queries as X_val": "Leave it out",
    r"threshold(?= is for| must be)": "--threshold",
    r"use woodlot\.thresholds with pos_label": "use the probabilities",
    r"times(?= must be)": "--at",
    r"adverse(?= must be)": "--adverse",
    r"output(?= is for a model)": "--reasons-for",
    r"with output=": "with --reasons-for",
    r"pandas_categories": "--pandas-category",
    r"coverage=": "--interval ",
    r"Set (?=\w+=)": "Give --set ",
    r"X, y and any sample_weight( or X_val)? as fit had": "table and flags as train had",
    r"sample_weight": "the weight column",
    r"Use woodlot\.load": "The other commands take it as it is",
    r"use woodlot\.import_model": "run woodlot import",
    r"(?<=\b[Aa] )y": "target",
    r"X": "the table",
    r"y": "the target",
}
"""Patterns of the library's words, each with the command line's words for the same thing."""
_ABOUT_ROWS = r"In this batch, column '.*?' |In column .*(?=, [\d,]+ of [\d,]+ rows hold)"
"""The beginnings of the warnings about the rows that are predicted, up to the column's name."""
_QUOTED = r"""((?<!\w)'[^']*'|"[^"]*")"""


def show(result: Any, as_json: bool) -> None:
    click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else repr(result))


def tell(text: str) -> None:
    """Print one line on standard error."""
    from woodlot.inspection.printing.display import printable

    click.echo(printable(text), err=True)


def complain(kind: str, problem: BaseException) -> None:
    tell(f"{kind}: {_words(problem)}")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each different warning as one line, without the source line that raised it."""
    seen: set[str] = set()

    def show_once(message: Any, *_: Any, **__: Any) -> None:
        # The pieces of a large table give the same warning, each with its own figures.
        about_rows = re.match(_ABOUT_ROWS, str(message))
        gist = about_rows[0] if about_rows else str(message)
        if gist not in seen:
            seen.add(gist)
            complain("Warning", message)

    with warnings.catch_warnings():
        warnings.showwarning = show_once
        yield


def as_flags(option: str, value: object) -> str:
    """Write an option of the table reader as it would be typed on the command line."""
    name = option.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    values = value if isinstance(value, list) else ["tab" if value == "\t" else value]
    return " ".join(f"--{name} {shlex.quote(str(one))}" for one in values)


def _words(problem: BaseException) -> str:
    if isinstance(problem, click.ClickException):
        return " ".join(problem.format_message().split())
    if isinstance(problem, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a smaller model."
    if isinstance(problem, OSError):
        where = f"{problem.filename}: " if problem.filename else ""
        return f"{where}{problem.strerror}." if problem.strerror else str(problem)

    from woodlot.io.tables import TableError, TableWarning

    if isinstance(problem, TableError | TableWarning):
        return problem.message(as_flags)
    # What stands in quotes is the user's own text.
    parts = re.split(_QUOTED, str(problem))
    parts[::2] = map(_in_our_terms, parts[::2])
    text = "".join(parts)
    return re.sub(r"(^|(?<=\. ))the (?=table|target|weight)", "The ", text)


def _in_our_terms(text: str) -> str:
    for pattern, words in _TERMS.items():
        # A lone letter may also be part of a path.
        ending = r"(?=([,.;]|'s)?(\s|$))" if pattern[-1].isalpha() else ""
        text = re.sub(rf"(?<!\S){pattern}{ending}", words, text)
    return text
