"""Errors and warnings about a table, which carry the options that would settle them."""

from collections.abc import Callable
from typing import NamedTuple

from woodlot.data import warning


class Fix(NamedTuple):
    """An option of `read_table`, a value for it, and when or why to give it."""

    option: str
    value: object
    purpose: str


class _TableProblem(Exception):
    def __init__(self, problem: str, *fixes: Fix) -> None:
        super().__init__(problem, *fixes)
        self.problem = problem
        self.fixes = fixes

    def message(self, spell: Callable[[str, object], str]) -> str:
        """Return the whole message, with each option and value written by `spell`."""
        ways = [f"{spell(fix.option, fix.value)} {fix.purpose}" for fix in self.fixes]
        return f"{self.problem} Use {', or '.join(ways)}." if ways else self.problem

    def __str__(self) -> str:
        return self.message(lambda option, value: f"{option}={value!r}")


class TableError(_TableProblem, ValueError):
    """The table cannot be read without a guess."""


class TableWarning(_TableProblem, UserWarning):
    """The table was read, but perhaps not as its author meant."""


def warn(problem: str, *fixes: Fix) -> None:
    warning.warn(TableWarning(problem, *fixes))


def quoted(cell: object) -> str:
    """Return a cell as a message shows it: short, and on one line."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(map(quoted, names[:10])) + more
