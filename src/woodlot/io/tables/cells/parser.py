"""Parsing a column whose cells could be read two ways: 1,234 or 01/02/2024."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from woodlot.data.reading.stored import as_series
from woodlot.data.training_file import Notation, TrainingFile
from woodlot.io.tables.cells.cell_text import categories_only, map_cells, tidy, values_only
from woodlot.io.tables.cells.dates import parse_dates, parse_durations, parse_times, utc_offsets
from woodlot.io.tables.cells.numbers import parse_numbers
from woodlot.io.tables.errors import Fix, TableError, quoted
from woodlot.io.tables.grid import CellGrid, fold
from woodlot.io.tables.read_options import ReadOptions
from woodlot.model.ensemble import Model

_SAMPLE_ROWS = 1000
_YEAR_LAST = r"(^| )\d\d?[-/.] ?\d\d?[-/.]"
_SHORT_ISO = r"^\d\d-(0[1-9]|1[0-2])-([0-2]\d|3[01])( |$)"
_FULL_YEAR = r"^[^:]*\d{4}|\s\d{4}$"
_SERIAL = r"^[1-5]\d{4}([.,]\d+)?$"
_USUAL_DECIMAL = {",": ".", ";": ",", None: "."}
"""The usual decimal mark for each separator. A sheet has None, and stores numbers with points."""
_EXPECTED = {"number": "a number", "datetime": "a date", "time": "a time of day"}
_EXPECTED |= {"duration": "a duration", "boolean": "true or false"}

_Aspect = Literal["decimal", "day_first"]
"""The things that a cell may leave ambiguous. Each is an option and a field of `Notation`."""
_ASPECTS: dict[_Aspect, tuple[Any, tuple[Any, Any], str, str]] = {
    "decimal": (parse_numbers, (".", ","), r"[.,]", "decimal mark"),
    "day_first": (parse_dates, (True, False), _YEAR_LAST, "order of day and month"),
}
"""Each aspect's parser, its two ways, a pattern of the cells that it affects, and its name."""


class Parser:
    """A parser of one file's columns, which decides how ambiguous cells are read.

    The option decides first, then the column, then the file's other columns and the training file.
    The other columns overrule the training file if their spelling has changed since.
    """

    def __init__(self, grid: CellGrid, options: ReadOptions, model: Model | None = None) -> None:
        self.grid, self.options, self._model = grid, options, model
        self._training = (model and model.schema.training_file) or TrainingFile()
        self._trained = {notation.column: notation for notation in self._training.notations}
        columns = model.schema.columns if model else ()
        self._fractions = {column.name for column in columns if column.holds_fractions}
        for column in columns:
            if column.unit == "%":
                self._trained[column.name] = Notation(column.name, is_percent=True)
        self._proven: dict[_Aspect, dict[str, Any]] = {}
        self.notations: dict[str, Notation] = {}
        """The way in which each column that was parsed is written, as far as its cells show it."""

    def values(self, cells: pl.Series) -> pl.Series:
        """Return the tidy text of numbers, dates or booleans, with null for missing values."""
        distinct = cells.unique()
        return map_cells(cells, distinct, values_only(tidy(distinct, self.options.na_values)))

    def categories(self, cells: pl.Series) -> pl.Series:
        """Return the tidy text of categories or prose, with null for missing values."""
        return categories_only(tidy(cells, self.options.na_values))

    def parse(self, text: pl.Series, kind: str) -> pl.Series:
        """Parse tidy text as numbers, dates, times or durations. Other cells become null."""
        if kind == "number":
            numbers = self._read(text, "decimal")
            has_sign = text.str.ends_with("%") & numbers.is_not_null()
            return self._on_one_scale(text, numbers, has_sign if has_sign.any() else None)
        if kind == "datetime":
            return self._dates(text)
        return parse_times(text) if kind == "time" else parse_durations(text)

    def plain_numbers(self, numbers: pl.Series) -> pl.Series:
        """Check a column that was parsed when the file was split, or was stored as numbers."""
        self._note(numbers, "decimal", "." if numbers.dtype.is_float() else None)
        return self._on_one_scale(numbers, numbers, None)

    def _read(self, text: pl.Series, aspect: _Aspect) -> pl.Series:
        """Parse the cells in the way that fits more of them, and note the way if it mattered."""
        parse, ways, sign, name = _ASPECTS[aspect]
        way = getattr(self.options, aspect)
        if way is not None or not text.str.contains(sign).any():
            self._note(text, aspect, way)
            return parse(text, ways[0] if way is None else way)
        readings = {way: parse(text, way) for way in ways}
        way, other = sorted(ways, key=lambda way: readings[way].null_count())
        more, fewer = readings[way], readings[other]
        differing = (more != fewer).arg_true()
        unread = (more.is_null() & text.is_not_null()).arg_true()
        if more.count() == fewer.count() and len(differing) and 2 * more.count() >= text.count():
            way = self._settle(text, differing[0], aspect)
        elif len(unread) and not fewer.gather(unread).has_nulls():
            problem = f"{self.cell(text, unread[0])} has another {name} than the cells round it."
            raise TableError(f"{problem} Write them all one way.")
        elif more.count() == fewer.count():
            return more
        self._note(text, aspect, way)
        return readings[way]

    def _settle(self, text: pl.Series, row: int, aspect: _Aspect) -> Any:
        """Choose how to read a column that fits both ways. `row` has the first ambiguous cell."""
        before = {getattr(notation, aspect) for notation in self._trained.values()} - {None}
        trained = {getattr(self._trained.get(text.name), aspect, None)} - {None} or before
        proven = self._proven_ways(aspect)
        changed = {fold(name): way for name, way in proven.items() if way not in before}
        # Only a column that training parsed can overrule it. Any other may always have differed.
        is_as_trained = trained and changed.keys().isdisjoint(map(fold, self._trained))
        ways = {*trained, *changed.values()} if is_as_trained else set(proven.values())
        if aspect == "decimal":
            separator = self.grid.separator
            ways = ways or self._usual_marks(text, row)
            is_confirmed = is_as_trained and separator and separator == self._training.separator
            if separator in _USUAL_DECIMAL and not is_confirmed and set(proven.values()) != {"."}:
                ways = ways and ways | {_USUAL_DECIMAL[separator]}
        if len(ways) == 1:
            return ways.pop()
        parse, both, _, name = _ASPECTS[aspect]
        first, second = (parse(text.slice(row, 1), way).item() for way in both)
        doubt = f"be {first} or {second}"
        if aspect == "day_first":
            doubt = f"have its day or its month first, and so {doubt}"
        history = f" The {name} may have changed since training." if trained else ""
        fixes = Fix(aspect, both[0], "for the first"), Fix(aspect, both[1], "for the second")
        raise TableError(f"{self.cell(text, row)} could {doubt}.{history}", *fixes)

    def _usual_marks(self, text: pl.Series, row: int) -> set[str]:
        """Return {"."} if such a file has a decimal point unless a cell says not, or else none."""
        separator, reach = self.grid.separator, self._split_sizes[text.name].max()
        is_alone = separator is not None and len(self.grid.names) == 1
        if "," in text[row] or separator == ";":
            return {"."} if separator == "," and not is_alone else set()
        if separator and reach >= 1000 and not self._training.separator:
            return set()
        if reach or not (is_alone or separator == "\t"):
            return {"."}
        # Thousands give themselves away by whole hundreds among them, or by being round.
        is_round = text.str.contains(r"0\D*$").all()
        return set() if is_alone or is_round or text.str.contains(r"^\d{3}$").any() else {"."}

    def _proven_ways(self, aspect: _Aspect) -> dict[str, Any]:
        """Return the way of each column that can be read in only one of the two ways."""
        if aspect in self._proven:
            return self._proven[aspect]
        parse, ways, sign, _ = _ASPECTS[aspect]
        proven = self._proven[aspect] = {}
        for name, column in zip(self.grid.names, self.grid.columns, strict=True):
            if column.dtype.is_float() and aspect == "decimal" and not self.grid.is_typed:
                proven[name] = "."
            elif (
                column.dtype == pl.String and (cells := as_series(column)).str.contains(sign).any()
            ):
                sample = self.values(cells.gather_every(len(cells) // _SAMPLE_ROWS + 1))
                fitting = [way for way in ways if parse(sample, way).count() == sample.count()]
                proven |= {name: fitting[0]} if len(fitting) == 1 else {}
        return proven

    def _on_one_scale(
        self, cells: pl.Series, numbers: pl.Series, has_sign: pl.Series | None
    ) -> pl.Series:
        """Refuse a 10 that may be meant for 10%, unless the option `percent` says whether it is.

        `has_sign` marks the cells that end in %, and is None if none does.
        """
        was_percent = self._trained.get(cells.name, Notation("")).is_percent
        if has_sign is not None or (numbers.head(_SAMPLE_ROWS).cast(pl.Float64).abs() > 1).any():
            self._note(cells, "is_percent", has_sign is not None)
        had_fractions = was_percent is None and cells.name in self._fractions
        had_fractions &= not self.grid.is_typed
        if has_sign is None and not was_percent and not had_fractions:
            return numbers
        sizes = numbers.cast(pl.Float64).abs()
        if has_sign is not None and was_percent is None and (sizes.filter(has_sign) <= 1).all():
            # A column of percentages is not mostly split above 500%.
            was_percent = False if np.median(self._split_sizes[cells.name]) > 5 else None
        if has_sign is not None and was_percent is False:
            doubtful, why = has_sign, "has a % sign, but the column had none in training"
        elif has_sign is not None:
            doubtful, why = (sizes > 1) & ~has_sign, "has no % sign, as others there have"
        elif was_percent:
            # A sheet stores 7% as 0.07.
            doubtful = sizes > int(self.grid.separator is None)
            why = "has no % sign, as the column had in training"
        else:
            doubtful = sizes >= 3
            doubtful &= 2 * doubtful.sum() > numbers.count()
            why = "has no % sign, but the column held fractions or percentages in training"
        if not doubtful.any() or self.options.percent is False:
            return numbers
        if self.options.percent is None:
            raise TableError(
                f"{self.cell(cells, doubtful.arg_true()[0])} {why}.",
                Fix("percent", True, "if a bare 5 in that column means 5%"),
                Fix("percent", False, "if it means 500%"),
            )
        # The model sees 5% as 0.05, unless it was trained on the bare numbers.
        unit = 100 if was_percent is False else 1
        bare = numbers / (100 // unit)
        return bare if has_sign is None else (numbers * unit).zip_with(has_sign, bare)

    def _dates(self, text: pl.Series) -> pl.Series:
        trained = self._trained.get(text.name, Notation(""))
        is_open = self.options.day_first is None and trained.day_first is None
        if is_open and text.count() and text.str.contains(_SHORT_ISO).all():
            raise TableError(
                f"{self.cell(text, text.is_not_null().arg_true()[0])} could have its year first "
                "or last. If first, write it with four digits.",
                Fix("day_first", True, "for day, month, year"),
                Fix("day_first", False, "for month, day, year"),
            )
        dates = self._read(text, "day_first")
        return self.in_zone(text, self._in_their_century(text, dates))

    def _in_their_century(self, text: pl.Series, dates: pl.Series) -> pl.Series:
        """Move the years that have two digits into the hundred from `earliest_year` on."""
        years, earliest = dates.dt.year(), self.options.earliest_year
        # Spreadsheets read the years 30 to 68 as 19xx, and most programs as 20xx.
        is_open = years.is_between(2030, 2068) if earliest is None else years.is_not_null()
        if not is_open.any() or not (is_open := is_open & ~text.str.contains(_FULL_YEAR)).any():
            return dates
        if earliest is None:
            year = years[row := is_open.arg_true()[0]]
            raise TableError(
                f"{self.cell(text, row)} could be in {year - 100} or {year}.",
                Fix("earliest_year", 1930, "if the years run from 1930 to 2029"),
                Fix("earliest_year", 1969, "if from 1969 to 2068"),
            )
        shifts = (earliest + (years - earliest) % 100 - years).cast(pl.String) + "y"
        return dates.dt.offset_by(shifts).zip_with(is_open, dates)

    def in_zone(self, text: pl.Series, dates: pl.Series) -> pl.Series:
        """Put times that have no offset from UTC on the training file's clock."""
        if getattr(dates.dtype, "time_zone", None):
            self._note(text, "utc_offsets", utc_offsets(text))
            return dates
        offsets = self._trained.get(text.name, Notation("")).utc_offsets
        if not offsets or not dates.count():
            return dates
        if len(offsets) > 1:
            raise TableError(
                f"{self.cell(text, dates.is_not_null().arg_true()[0])} has no offset from UTC, and "
                "the training file had several. Write it as in 2024-01-31 08:30+01:00."
            )
        in_utc = dates.cast(pl.Datetime("us")) - timedelta(minutes=offsets[0])
        return in_utc.dt.replace_time_zone("UTC")

    def _note(self, cells: pl.Series, field: str, shown: Any) -> None:
        """Record how a column is written. A point says nothing where numbers are stored."""
        if shown != "." or self.grid.separator:
            notation = self.notations.get(cells.name, Notation(cells.name))
            self.notations[cells.name] = replace(notation, **{field: shown})

    def stray_error(self, text: pl.Series, parsed: pl.Series, kind: str, *fixes: Fix) -> TableError:
        """Return the error for the cells that could not be parsed as their column's kind."""
        rows = (parsed.is_null() & text.is_not_null()).arg_true()
        problem = f"{self.cell(text, rows[0])} is not {_EXPECTED[kind]}"
        problem += f", nor are {len(rows) - 1:,} more of its cells." if len(rows) > 2 else "."
        if kind == "datetime" and text.gather(rows).str.contains(_SERIAL).all():
            problem += " If it is a spreadsheet's count of days, format the column as dates there."
            return TableError(problem, *fixes)
        markers, lines = [*self.options.na_values, text[rows[0]]], self.grid.lines.gather(rows)
        ways = [Fix("na_values", markers, "if it stands for a missing value"), *fixes]
        if len(rows) < min(len(text), 4) and not self.grid.is_typed:
            if rows[-1] == len(rows) - 1:
                ways.insert(0, Fix("header_line", lines[-1], "if the names are there"))
                ways.insert(0, self.options.skipping(lines, "for units or a second header"))
            elif rows[0] == len(text) - len(rows):
                ways.insert(0, self.options.skipping(lines, "for a note or totals"))
        return TableError(problem, *ways)

    def cell(self, text: pl.Series, row: int) -> str:
        """Describe a cell and its place, for a message."""
        return f"{self.grid.place(row)}: {quoted(text[row])} in column {quoted(text.name)}"

    @cached_property
    def _split_sizes(self) -> defaultdict[str, Any]:
        """The sizes of a model's thresholds in each column, which hint at its scale; or else 0."""
        found = self._model.thresholds_by_column() if self._model else {}
        return defaultdict(lambda: np.zeros(1), {name: abs(at) for name, at in found.items()})
