"""Reading a table, for training or for a fitted model."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import polars as pl

from woodlot.data.column import Column
from woodlot.data.reading.stored import Frame, as_series, collected
from woodlot.data.training_file import Notation, TrainingFile
from woodlot.io.tables.cells.cell_text import unguard
from woodlot.io.tables.cells.conform import conform, group_ids, stored_kind, treatments
from woodlot.io.tables.cells.dates import on_local_clock
from woodlot.io.tables.cells.infer import infer_columns, infer_labels
from woodlot.io.tables.cells.parser import Parser
from woodlot.io.tables.errors import warn
from woodlot.io.tables.formats.arff import WEIGHT_COLUMN
from woodlot.io.tables.formats.libsvm import as_columns, features_for
from woodlot.io.tables.formats.load import FilePath, load_grid
from woodlot.io.tables.grid import GridColumn
from woodlot.io.tables.layout.positions import with_model_names
from woodlot.io.tables.layout.stray_rows import check_totals
from woodlot.io.tables.read_options import ReadOptions, as_texts
from woodlot.model.ensemble import Model


@dataclass(frozen=True, slots=True)
class ParsedFile:
    """A file's parsed rows, each traceable to its line."""

    frame: Frame
    source: str
    lines: pl.Series
    unit: str
    """The word that messages use for one of `lines`: "line" or "row"."""
    training_file: TrainingFile | None = None
    """The way the training file was written: this file, or the one that the model learnt from."""
    matrix: Any = None
    """A LIBSVM file's features, usually sparse. `frame` then has only its label and qid."""

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def filter(self, keep: pl.Series) -> ParsedFile:
        frame, lines = self.frame.filter(keep), self.lines.filter(keep)
        matrix = None if self.matrix is None else self.matrix[keep.to_numpy()]
        return replace(self, frame=frame, lines=lines, matrix=matrix)

    def on_local_clocks(self) -> ParsedFile:
        """Move UTC times to the training file's zone, so that their calendar parts are local."""
        notations = self.training_file.notations if self.training_file else ()
        offsets = {notation.column: notation.utc_offsets for notation in notations}
        times = (
            on_local_clock(self.frame[name], offsets[name])
            for name, dtype in self.frame.schema.items()
            if offsets.get(name) and getattr(dtype, "time_zone", None) == "UTC"
        )
        return replace(self, frame=self.frame.with_columns(times))


def read_table(
    path: str | os.PathLike[str],
    *,
    model: Any = None,
    target: str | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    skip_lines: Collection[int] = (),
    totals_row: bool | None = None,
    fill_short_rows: bool = False,
    multiline: bool | None = None,
    decimal: str | None = None,
    percent: bool | None = None,
    day_first: bool | None = None,
    earliest_year: int | None = None,
    na_values: Collection[str] = (),
    text: Collection[str] = (),
    drop: Collection[str] = (),
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, JSON Lines, xlsx, ARFF or LIBSVM file as a polars data frame.

    Most files need no option. Where one is ambiguous, the error names the option that settles it.

    Parameters
    ----------
    path
        The file, or "-" for standard input. Its content decides the format.
    model
        A fitted estimator. The result then has the model's columns, read as they were in
        training, followed by `target`, the model's offset, groups and treatment columns if the
        file has them, and the columns in `text`.
    target
        The column of true values. It must be there, and is read as the model's classes.
    encoding
        The encoding of a text file.
    separator
        The character between cells. By default, whichever of , ; tab | and spaces fits.
    sheet
        The name of the sheet, in a workbook with several.
    header_line
        The line with the column names, counted from 1; 0 if there is none.
    skip_lines
        The numbers of lines to leave out, such as a row of units.
    totals_row
        True to leave out the last row; False to keep rows that look like totals or notes.
    fill_short_rows
        Whether a row with too few cells ends in missing values.
    multiline
        Whether a cell in quotes may span lines. If not, a quote that does not close is text.
    decimal
        The decimal mark, "." or ",".
    percent
        Whether a bare 5 means 5%, in a column that has percentages here or had them in training.
    day_first
        Whether 01/02/2024 is the first of February.
    earliest_year
        The earliest year that two digits may stand for. With 1930, 1/2/55 is in 1955.
    na_values
        Further cells that stand for a missing value, such as "-999".
    text
        Columns to read as text, in which only empty cells and `na_values` are missing values.
    drop
        Columns to leave out unread.

    Raises
    ------
    ValueError
        If the table is ambiguous or damaged.
    OSError
        If the file cannot be opened.
    """
    if isinstance(na_values, Mapping):
        # pandas takes one list for each column. Here the columns' names would become the markers.
        raise ValueError("na_values must be a list of cells for all the columns, not a dict.")
    given: dict[str, Any] = locals() | {"na_values": as_texts(na_values)}
    options = ReadOptions(**{field.name: given[field.name] for field in fields(ReadOptions)})
    if model is None:
        targets = [] if target is None else [target]
        contents = read_for_training(path, options, required=targets, targets=targets)
        if WEIGHT_COLUMN in contents.frame.schema:
            advice = "Pass it to fit as sample_weight, and leave it out of X."
            warn(f"{contents.source}: the rows' weights are the column {WEIGHT_COLUMN!r}. {advice}")
        frame = collected(contents.frame)
        if contents.matrix is None:
            return frame
        return frame.hstack(as_columns(contents.matrix, None, contents.source))
    # Imported here, so that reading a file without a model does not wait for scikit-learn.
    from woodlot.estimators.base import model_of

    fitted = model_of(model)
    required = [] if target is None else [target_column(fitted, target)]
    offset, groups = fitted.offset_column, fitted.row_arguments.get("groups")
    treatment = fitted.row_arguments.get("treatment")
    wanted = [treatment_column(fitted, treatment)] if treatment else []
    contents, kept = read_for_model(
        path, fitted, options, required, offset, groups, options.text, wanted=wanted
    )
    frame = collected(contents.frame)
    if contents.matrix is not None:
        frame = as_columns(contents.matrix, fitted.schema.names, contents.source).hstack(frame)
    return frame.with_columns(cells for cells in kept if cells.name not in frame.schema)


def target_column(model: Model, name: str) -> Column:
    """Return a column that reads a model's target: as its classes, or else as numbers."""
    if _infers_target(model):
        return Column(name, "text")
    if not len(model.classes):
        return Column(name, "number")
    if model.classes.dtype.kind in "Mm":
        return Column(name, "datetime" if model.classes.dtype.kind == "M" else "duration")
    return Column(name, "category", tuple(model.classes.tolist()))


def treatment_column(model: Model, name: str) -> Column:
    return Column(name, "category", model.treatments)


def _infers_target(model: Model) -> bool:
    """Tell whether the target may be numbers or words, and the model does not know which."""
    return model.task.flags_rows or model.task.estimates_effect


def read_for_training(
    path: FilePath,
    options: ReadOptions,
    required: Sequence[str] = (),
    groups: str | None = None,
    targets: Collection[str] = (),
    *,
    may_stay_on_disk: bool = False,
) -> ParsedFile:
    """Read every column that is not dropped, as the type that it seems to hold.

    The `required` columns, such as the target, must be there, and come back under these spellings.
    Among them are any column of `groups` and the `targets`. `may_stay_on_disk` is as for
    `load_grid`.
    """
    grid = load_grid(path, options, None, may_stay_on_disk)
    positions, dropped = grid.find(required), grid.find([], options.drop).values()
    if both := [name for name, position in positions.items() if position in dropped]:
        raise ValueError(f"The column {both[0]!r} is needed, so it cannot be dropped.")
    spellings = {position: name for name, position in positions.items()}
    grid = replace(grid, names=[spellings.get(at, name) for at, name in enumerate(grid.names)])
    # Row numbers say nothing about a new row, and give away the target of a sorted table.
    if grid.has_row_numbers and 0 not in (*spellings, *grid.find(options.text).values()):
        options = replace(options, drop=[*options.drop, grid.names[0]])
    parser = Parser(grid, options)
    frame = infer_columns(parser, None if groups is None else positions[groups], targets)
    check_totals(grid, frame, options)

    # A column that stayed text was tried as numbers or dates, and shows nothing.
    shown = (parser.notations.get(name) for name, kind in frame.schema.items() if kind != pl.String)
    notations = tuple(one for one in shown if one and one != Notation(one.column))
    written = TrainingFile(notations, grid.separator, is_libsvm=grid.matrix is not None)
    if not grid.has_header:
        width = int(grid.names[-1].removeprefix("column_"))
        written = replace(written, width_without_header=width, roles=tuple(required))
    return ParsedFile(frame, grid.source, grid.lines, grid.unit, written, grid.matrix)


def read_for_model(
    path: FilePath,
    model: Model,
    options: ReadOptions,
    required: Sequence[Column] = (),
    offset: str | None = None,
    groups: str | None = None,
    keep: Collection[str] = (),
    *,
    wanted: Sequence[Column] = (),
    by: str | None = None,
    may_stay_on_disk: bool = False,
) -> tuple[ParsedFile, Frame]:
    """Return the schema's and the `required` columns parsed, and the `keep` columns unparsed.

    Both have every data row, in the file's order. The `offset`, `groups` and `wanted` columns are
    parsed if the file has them. The column `by` must be there, and is parsed as the type that it
    seems to hold, unless it has another role. An ignored column that the file lacks is all missing.
    """
    schema = model.schema
    options = replace(options, na_values=dict.fromkeys([*schema.na_values, *options.na_values]))
    columns = {column.name: column for column in (*schema.columns, *required)}
    counts = Counter(column.name for column in (*schema.columns, *required))
    if twice := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"The column {twice[0]!r} cannot be a feature and the target.")
    needed = [name for name, column in columns.items() if column.kind != "ignored"]
    if both := [name for name in needed if name in options.drop]:
        raise ValueError(f"The model needs the column {both[0]!r}, so it cannot be dropped.")
    kinds: dict[str | None, Any] = {offset: "number", groups: "text"}
    spare = {name: Column(name, kind) for name, kind in kinds.items() if name}
    spare |= {column.name: column for column in wanted}
    optional = [name for name in spare if name not in (*columns, *options.drop)]
    labels = [] if by is None or by in (*needed, *optional) else [by]
    grid = load_grid(path, options, schema, may_stay_on_disk)
    matrix = None if grid.matrix is None else features_for(model, grid)
    if matrix is None:
        others = [*(column.name for column in required), *optional, *labels, *keep]
        grid = with_model_names(grid, schema, others, groups, options)
    else:
        columns = {column.name: column for column in required}
        needed = list(columns)
    positions = grid.find(needed, optional=[*columns, *optional])
    present = grid.find(name for name in optional if name in positions)
    columns |= {name: spare[name] for name in present}
    roles = {*present, *(column.name for column in required)}

    copied, parser = grid.find(keep), Parser(grid, options, model)
    texts = (name for name, column in columns.items() if stored_kind(column) != "number")
    labelling, forced = grid.find(labels), grid.find([], options.text).values()
    as_written = [position for position in labelling.values() if position in forced]
    written = grid.with_text([*map(positions.get, texts), *copied.values(), *as_written])

    def parse(name: str, column: Column) -> GridColumn:
        found = written[positions[name]] if name in positions else None
        if found is None:
            cells = pl.repeat(None, len(grid.lines), dtype=pl.String, eager=True).alias(name)
        else:
            cells = as_series(found).alias(name)
        if name == groups and name in present:
            parsed = group_ids(cells, parser)
        elif name in roles and column == treatment_column(model, name):
            parsed = treatments(cells, column, parser)
        elif name in roles and _infers_target(model) and column.kind == "text":
            parsed = infer_labels(cells, parser, is_text=False)
        else:
            parsed = conform(cells, column, parser)
        return grid.put_away(parsed, cells, found)

    def copy(found: GridColumn) -> GridColumn:
        if grid.is_typed:
            return found
        return grid.put_away(unguard(cells := as_series(found)), cells, found)

    frame = grid.frame_of({name: parse(name, column) for name, column in columns.items()})
    check_totals(grid, frame, options)
    for name, position in labelling.items():
        cells = as_series(written[position]).alias(name)
        frame = frame.with_columns([infer_labels(cells, parser, is_text=position in forced)])
    kept = grid.frame_of({name: copy(written[position]) for name, position in copied.items()})
    contents = ParsedFile(frame, grid.source, grid.lines, grid.unit, schema.training_file, matrix)
    return contents, kept
