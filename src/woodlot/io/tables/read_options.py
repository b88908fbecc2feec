"""The options that settle what a file leaves ambiguous."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral

from woodlot.io.tables.errors import Fix

_SEPARATORS = [chr(code) for code in range(128) if chr(code) not in '"\r\n']


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """The options of `read_table`, which describes them."""

    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    skip_lines: Collection[int] = ()
    totals_row: bool | None = None
    fill_short_rows: bool = False
    multiline: bool | None = None
    decimal: str | None = None
    percent: bool | None = None
    day_first: bool | None = None
    earliest_year: int | None = None
    na_values: Collection[str] = ()
    text: Collection[str] = ()
    drop: Collection[str] = ()

    def __post_init__(self) -> None:
        for name in ("na_values", "text", "drop"):
            object.__setattr__(self, name, as_texts(getattr(self, name)))
        # A bare number is refused, since other readers take it for a count of lines.
        lines = tuple(self.skip_lines) if isinstance(self.skip_lines, Iterable) else (None,)
        line, mark = self.header_line, self.separator
        if not all(isinstance(number, Integral) and 0 < int(number) < 2**32 for number in lines):
            self._refuse("skip_lines", "a list of line numbers, counted from 1")
        object.__setattr__(self, "skip_lines", lines)
        if line is not None and not (isinstance(line, int) and 0 <= line < 2**32):
            self._refuse("header_line", "a line number counted from 1, or 0 for no header")
        if mark is not None and mark not in _SEPARATORS:
            self._refuse("separator", "one ASCII character other than a quote or a line end")
        if self.decimal not in (None, ".", ","):
            self._refuse("decimal", "'.' or ','")
        if self.earliest_year is not None and self.earliest_year not in range(1000, 9900):
            self._refuse("earliest_year", "a year of four digits")
        if not isinstance(self.sheet, str | None):
            self._refuse("sheet", "the name of a sheet")
        for name in ("totals_row", "fill_short_rows", "multiline", "percent", "day_first"):
            if getattr(self, name) not in (None, True, False):
                self._refuse(name, "True or False")

    def _refuse(self, name: str, expected: str) -> None:
        raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")

    def skipping(self, lines: Iterable[int], purpose: str = "to leave it out") -> Fix:
        """Return the advice to add these lines to `skip_lines`."""
        return Fix("skip_lines", [*self.skip_lines, *map(int, lines)], purpose)


def as_texts(value: object) -> tuple[str, ...]:
    """Return an option's values as texts, whether it was given several, one or None."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)
