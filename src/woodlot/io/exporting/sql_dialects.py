"""What differs between the databases: how they spell values, read columns and limit a query."""

import math
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Iterable

from woodlot.data.column import Kind
from woodlot.data.encoding import MISSING_TEXTS
from woodlot.io.exporting.portable_types import SPACES, lower_ascii

_LARGEST_SCALE = 2**62
"""The largest power of two that SQLite reads as an integer."""
_BOOLEAN_WORDS = {"'true', 't', 'yes', 'y'": "1.0", "'false', 'f', 'no', 'n'": "0.0"}
_INFINITE_WORDS = {"'inf', 'infinity'": "9e999", "'-inf', '-infinity'": "-9e999"}
"""The words that a CSV file may have in place of numbers. SQLite imports them as text."""
_EXPECTED = {
    "boolean": "0, 1, true or false",
    "datetime": "a date such as 2024-12-31",
    "time": "a time such as 13:30:00",
    "duration": "seconds as a REAL number, since an INTEGER may be in any unit",
}
"""What SQLite's error asks for in each kind of column that is not a plain number."""


class Dialect(ABC):
    """One database's SQL. The class attributes are those that most of the databases share."""

    title: str
    most_columns: float
    """The most columns that one SELECT may give."""
    most_leaves: int
    """The most leaves in a query. The database needs gigabytes to prepare more than these."""
    most_nested: int = 32
    """The most CASE expressions that a tree may put within each other."""
    character = "chr"
    greatest = "greatest"
    position = "strpos"
    collation = '"C"'
    has_nul = True
    """Whether a text may hold the character NUL."""
    first_filter = ""
    """A clause for the SELECT that reads the table."""
    fence = ""
    """A clause that stops the planner from copying a column's formula to each place of its use."""

    @abstractmethod
    def number(self, value: float) -> str:
        """Return a constant for exactly this double, which is not NaN."""

    def leaf(self, value: float) -> str:
        """Return a constant for a double that is only added, so that its last bit may differ."""
        return self.number(value)

    def compared(self, constant: str) -> str:
        """Return one of the many constants that rows are compared with."""
        return constant

    @abstractmethod
    def read_number(self, column: str, kind: Kind, missing_texts: Iterable[str]) -> str:
        """Return a column as a double, with NULL for a missing value and times in microseconds.

        A cell that cannot be read stops the query. `missing_texts` stood for missing values in
        training, and only SQLite can have them among numbers or dates.
        """

    @abstractmethod
    def is_number_or_boolean(self, column: str) -> str:
        """Return a test of a cell's type."""

    def lower(self, text: str) -> str:
        """Return a text with A to Z in lower case. Other letters would depend on the locale."""
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    def key(self, name: str) -> str | bytes:
        """Return what the database compares to tell whether two names are the same."""
        return lower_ascii(name)

    def pieces(self, text: str) -> list[str]:
        """Return constants that make up a text.

        Backslashes and control characters are given by number, since a server's settings and a
        file's line endings would change them.
        """
        parts = re.split(r"([\x00-\x1f\x7f\\])", text)
        return [
            f"{self.character}({ord(part)})" if k % 2 else "'" + part.replace("'", "''") + "'"
            for k, part in enumerate(parts)
            if part or not text
        ]

    def stripped(self, text: str) -> str:
        return f"trim({text}, {' || '.join(self.pieces(SPACES))})"


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    most_leaves = 1_000_000
    most_nested = 11  # Before version 3.46, the parser's stack has 100 places.
    character = "char"
    greatest = "max"
    position = "instr"
    collation = "BINARY"
    fence = " LIMIT -1 OFFSET 0"

    def number(self, value: float) -> str:
        """SQLite may misread a decimal's last bit, so this scales an integer by powers of two."""
        if math.isinf(value):
            return self.leaf(value)
        whole, divisor = value.as_integer_ratio()
        if divisor == 1 and abs(whole) < 100:
            return f"{whole}.0"
        sign, scale = "/", divisor
        if abs(whole) > 2**53:
            sign, scale = "*", whole & -whole
            whole //= scale
        text = f"{whole}.0"
        while scale > 1:
            text += f" {sign} {min(scale, _LARGEST_SCALE)}"
            scale //= _LARGEST_SCALE
        return self.compared(text)

    def compared(self, constant: str) -> str:
        """SQLite looks for each constant among all earlier ones, unless it is in a function.

        That search would take minutes for a large model.
        """
        return f"ifnull({constant}, 0)"

    def leaf(self, value: float) -> str:
        return repr(value).replace("inf", "9e999")

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def is_number_or_boolean(self, column: str) -> str:
        return f"typeof({column}) IN ('integer', 'real')"

    def read_number(self, column: str, kind: Kind, missing_texts: Iterable[str]) -> str:
        is_number, number = self.is_number_or_boolean(column), f"CAST({column} AS REAL)"
        if kind in ("datetime", "time", "duration"):
            number = f"round({number} * 1e6)"
        if kind == "duration":
            # pandas writes a duration as an integer, in any unit from seconds to nanoseconds.
            is_number = f"typeof({column}) = 'real'"
        word = f"lower({self.stripped(column)})"
        markers = sorted({"", *MISSING_TEXTS, *map(lower_ascii, missing_texts)})
        listed = ", ".join(" || ".join(self.pieces(marker)) for marker in markers)
        cases = {is_number: number, f"{column} IS NULL OR {word} IN ({listed})": "NULL"}
        refusal = self._refusal(column, kind)
        if kind in ("datetime", "time"):
            text = f"'1970-01-01 ' || trim({column})" if kind == "time" else f"trim({column})"
            # SQLite's functions would also take 'now', a Julian day, or the 31st of February.
            day = f"substr({text}, 1, 10)"
            cases[f"date({day}, '+0 days') = {day}"] = f"ifnull({self._moment(text)}, {refusal})"
        else:
            # A cast reads as much as it can, but a comparison converts all of a text or none.
            cases[f"typeof({column}) = 'text' AND CAST({column} AS NUMERIC) = {column}"] = number
            meanings = _BOOLEAN_WORDS if kind == "boolean" else _INFINITE_WORDS
            cases |= {f"{word} IN ({texts})": meaning for texts, meaning in meanings.items()}
        branches = " ".join(f"WHEN {test} THEN {value}" for test, value in cases.items())
        return f"CASE {branches} ELSE {refusal} END"

    def _refusal(self, column: str, kind: Kind) -> str:
        """Return an expression that stops the query with an error about a cell.

        A SELECT cannot raise an error of its own, but the error for a bad JSON path quotes the
        path. This path includes the cell, so SQLite cannot evaluate it early, as a constant.
        """
        name, expected = column.replace("'", "''"), _EXPECTED.get(kind, "a plain number")
        return f"json_extract('0', 'The column {name} needs {expected}, but has ' || {column})"

    def _moment(self, text: str) -> str:
        """Return an ISO 8601 text as microseconds from 1970, or NULL if it is not valid."""
        # SQLite's own functions round to milliseconds, so the fraction of a second is read apart.
        rest = f"substr({text}, 20)"
        # SQLite reads an offset from UTC only as -05:00, but others write -0500 or -05.
        written = f"ltrim({rest}, '.0123456789 ')"
        zone = (
            f"CASE WHEN {written} GLOB '[-+][0-9][0-9]*' THEN substr({written}, 1, 3) || ':' || "
            f"substr(ltrim(substr({written}, 4), ':') || '00', 1, 2) ELSE {written} END"
        )
        seconds = f"strftime('%s', substr({text}, 1, 19) || {zone})"
        fraction = f"CASE WHEN {rest} LIKE '.%' THEN round(CAST({rest} AS REAL) * 1e6) ELSE 0.0 END"
        return f"{seconds} * 1000000 + CAST({fraction} AS INTEGER) + 0.0"


class DuckDB(Dialect):
    title = "DuckDB"
    most_columns = math.inf
    most_leaves = 250_000

    def number(self, value: float) -> str:
        """Without an exponent, DuckDB reads a DECIMAL, which it may round badly to a double."""
        text = repr(value).replace("inf", "9e999")
        return text if "e" in text else f"{text}e0"

    def is_number_or_boolean(self, column: str) -> str:
        return f"typeof({column}) SIMILAR TO 'BOOLEAN|[A-Z]*INT|U?INTEGER|FLOAT|DOUBLE'"

    def read_number(self, column: str, kind: Kind, missing_texts: Iterable[str]) -> str:
        if kind in ("datetime", "time", "duration"):
            return f"CAST(epoch_us({column}) AS DOUBLE)"
        return f"nullif(CAST({column} AS DOUBLE), 'NaN')"


class Postgres(Dialect):
    title = "PostgreSQL"
    most_columns = 1664
    most_leaves = 500_000
    has_nul = False
    # PostgreSQL compiles a query to machine code if it expects many rows, and for trees that takes
    # far longer than it saves. These conditions are always true, but make it expect few rows.
    first_filter = "\nWHERE " + " AND ".join(f"sign(random() + {k}) = 1" for k in (1, 2, 3))
    fence = " OFFSET 0"

    def number(self, value: float) -> str:
        return f"'{value!r}'::float8"

    def is_number_or_boolean(self, column: str) -> str:
        types = "{bool, int2, int4, int8, float4, float8, numeric}"
        return f"pg_typeof({column}) = ANY('{types}'::regtype[])"

    def read_number(self, column: str, kind: Kind, missing_texts: Iterable[str]) -> str:
        if kind in ("datetime", "time", "duration"):
            return f"(extract(epoch FROM {column}) * 1000000)::float8"
        if kind == "boolean":
            return f"{column}::integer::float8"
        return f"nullif({column}::float8, 'NaN')"

    def key(self, name: str) -> bytes:
        """PostgreSQL keeps the whole characters of a name's first 63 bytes."""
        return name.encode()[:63].decode(errors="ignore").encode()


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}
