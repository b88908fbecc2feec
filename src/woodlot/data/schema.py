"""How a model reads a table: learnt once at `fit`, then applied to every later input."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data import limits
from woodlot.data.categories import CategoryIndex
from woodlot.data.choosing import TINY_TABLE as TINY_TABLE
from woodlot.data.choosing import choose_column
from woodlot.data.column import Column
from woodlot.data.column_json import column_from_json, column_to_json
from woodlot.data.encoding import NUMERIC, encode_categories, encode_numbers, encode_text
from woodlot.data.frame_encoder import FrameEncoder
from woodlot.data.lazy_tuple import LazyTuple, special_items
from woodlot.data.profile import PLAIN_NUMBERS, Profile, positional_names
from woodlot.data.reading.cells import CORE_DTYPES, Cells, from_array
from woodlot.data.reading.records import CellEncoder, cell_encoder
from woodlot.data.reading.small_frame import read_small_frame
from woodlot.data.reading.source import Source, canonical_csc, open_table
from woodlot.data.reading.sparse_column import SparseColumn
from woodlot.data.table import Table
from woodlot.data.text.words import TermNumbers
from woodlot.data.training_file import TrainingFile
from woodlot.data.warning import warn

_ABSENT = object()
_FEWEST_LAZY_COLUMNS = 2_000


@dataclass(frozen=True)
class Schema:
    """The training table's columns.

    A frame's columns are found by name, even if the names are integers. Position decides only
    where one side has no names at all: an array's columns, which are called x0, x1 and so on.
    """

    columns: Sequence[Column]
    named: bool
    """True if the training columns had text for names."""
    na_values: tuple[str, ...] = ()
    """Cells that mean a missing value in the training file, and so in every later file."""
    training_file: TrainingFile | None = None
    """The way the training file was written, if the model was trained from a file."""
    plain_midpoints: bool = False
    """True if the thresholds take no account of float32, as in files before format 3."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def made_up_names(self) -> tuple[str, ...]:
        """The names x0, x1 and so on, if the training table had no names, and otherwise nothing."""
        is_made_up = not self.named and self.names == positional_names(len(self.columns))
        return self.names if is_made_up else ()

    @cached_property
    def word_numbers(self) -> dict[int, TermNumbers]:
        """The position of each term in its vocabulary, for each text column."""
        texts = ((j, column) for j, column in special_items(self.columns) if column.kind == "text")
        return {j: TermNumbers(zip(column.words, count())) for j, column in texts}

    @cached_property
    def row_number_columns(self) -> tuple[int, ...]:
        return tuple(j for j, column in special_items(self.columns) if column.row_range)

    @classmethod
    def from_profile(cls, table: Profile, n_threads: int = 1) -> Schema:
        if not table.n_rows:
            raise ValueError("X has no rows (0 samples), so there is nothing to learn from.")
        special = [j for j, seen in enumerate(table.columns) if seen is not PLAIN_NUMBERS]
        if len(table.columns) - len(special) >= _FEWEST_LAZY_COLUMNS:
            chosen = {
                j: choose_column(table.names[j], table.columns[j], table, n_threads)
                for j in special
            }
            lazy = LazyTuple(len(table.columns), lambda j: Column(f"x{j}", "number"), chosen)
            return cls(lazy, table.named)
        columns = map(choose_column, table.names, table.columns, repeat(table), repeat(n_threads))
        return cls(tuple(columns), table.named)

    def encode(self, X: Any, model_name: str = "the model", n_threads: int = 1) -> Table:
        """Return X as numbers, in the schema's column order. Numeric data is not copied."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._plain_row_shape
            and X.dtype in CORE_DTYPES
            and X.flags.aligned
            and len(X) <= limits.MAX_ROWS
        ):
            if self.named:
                self._warn_of_absent_names(model_name)
            return Table(X, len(X))
        only = X[0] if type(X) is list and len(X) == 1 else X
        if type(only) is dict and (row := self._encode_row(only)) is not None:
            return row
        if isinstance(X, list | tuple) and not X:
            X = {name: [] for name in self.names}
        source = open_table(X)
        positions = self._positions(source, model_name)
        if source.matrix is not None and not self.word_numbers:
            return Table(self._encode_matrix(source), source.n_rows)
        texts = {j: source.cells(positions[j], self.names[j]) for j in self.word_numbers}
        values = (
            encode_text(self.columns[j], self.word_numbers[j], texts[j], n_threads)
            if j in texts
            else self._encode_column(j, source, position)
            for j, position in enumerate(positions)
        )
        return Table(tuple(values), source.n_rows, texts={j: c.coded() for j, c in texts.items()})

    def cells_of(self, X: Any, columns: Collection[int]) -> Iterator[tuple[int, Cells]]:
        """Yield some of the schema's columns as X has them, each after its position."""
        if columns:
            source = open_table(X)
            positions = self._positions(source, "the model")
            yield from ((j, source.cells(positions[j], self.names[j])) for j in sorted(columns))

    def in_order(self, X: Any) -> tuple[Source, set[int]]:
        """Return X with the schema's columns, and the positions of ignored ones that it lacks."""
        source = open_table(X)
        at, names = self._positions(source, "the model"), self.names
        ordered = Source(source.n_rows, len(at), lambda j: source.column(at[j]), names, self.named)
        return ordered, {j for j, position in enumerate(at) if position < 0}

    def encode_small_frame(self, X: Any) -> Table | None:
        """Encode a data frame of few rows as a whole, or return None if `encode` must read X."""
        if self.word_numbers or type(X) in (dict, list) or type(self.columns) is LazyTuple:
            return None
        frame = read_small_frame(X, self._frame_encoder.takes_only_numbers)
        if frame is None or (encoded := self._frame_encoder.encode(frame)) is None:
            return None
        numbers, remaining = encoded
        if not remaining:
            return Table(numbers, len(numbers))
        source = Source(len(numbers), len(frame.labels), frame.column)
        for j, position in remaining:
            numbers[:, j] = self._encode_column(j, source, position)
        return Table(numbers, len(numbers))

    def to_json(self) -> dict[str, Any]:
        columns = [column_to_json(column) for column in self.columns]
        data = {"named": self.named, "columns": columns, "gap_markers": list(self.na_values)}
        data |= {"plain_midpoints": True} if self.plain_midpoints else {}
        return data | ({"file": self.training_file.to_json()} if self.training_file else {})

    @classmethod
    def from_json(cls, data: Any) -> Schema:
        required = {"named", "columns", "gap_markers"}
        if not isinstance(data, dict) or data.keys() - {"file", "plain_midpoints"} != required:
            raise ValueError("A schema must have exactly the fields named, columns, gap_markers.")
        named, columns, markers = data["named"], data["columns"], data["gap_markers"]
        if not isinstance(named, bool):
            raise ValueError("A schema's 'named' must be true or false.")
        if not isinstance(columns, list) or not 1 <= len(columns) <= limits.MAX_COLUMNS:
            raise ValueError(f"A schema must list from 1 to {limits.MAX_COLUMNS:,} columns.")
        if not isinstance(markers, list) or not all(isinstance(cell, str) for cell in markers):
            raise ValueError("A schema's missing-value markers must be a list of texts.")
        file = TrainingFile.from_json(data["file"]) if "file" in data else None
        is_plain = data.get("plain_midpoints") is True
        schema = cls(tuple(map(column_from_json, columns)), named, tuple(markers), file, is_plain)
        if len(set(schema.names)) < len(columns):
            raise ValueError("A schema's columns must have different names.")
        return schema

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle does not depend on which look-up tables have been built.
        return Schema, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _plain_row_shape(self) -> tuple[int] | None:
        """The shape of a numeric array's row, if such an array needs no encoding or checking."""
        is_plain = all(
            column.kind in ("number", "ignored") for _, column in special_items(self.columns)
        )
        return (len(self.columns),) if is_plain else None

    @cached_property
    def _category_indexes(self) -> dict[int, CategoryIndex]:
        return {j: CategoryIndex(c) for j, c in special_items(self.columns) if c.kind == "category"}

    @cached_property
    def _cell_encoders(self) -> list[tuple[str, CellEncoder]]:
        indexes = self._category_indexes
        return [(c.name, cell_encoder(c, indexes.get(j))) for j, c in enumerate(self.columns)]

    @cached_property
    def _frame_encoder(self) -> FrameEncoder:
        return FrameEncoder(self.columns, self._category_indexes)

    def _encode_row(self, row: dict[Any, Any]) -> Table | None:
        """Encode one row quickly, or return None if any cell needs a conversion or a check."""
        numbers = [encode(row.get(name, _ABSENT)) for name, encode in self._cell_encoders]
        if None in numbers or self._is_all_ignored:
            return None
        return Table(np.array([numbers], np.float64), 1)

    @cached_property
    def _is_all_ignored(self) -> bool:
        return all(column.kind == "ignored" for column in self.columns)

    def _encode_column(self, j: int, source: Source, position: int) -> NDArray[Any] | SparseColumn:
        column = self.columns[j]
        if column.kind == "ignored":
            return np.broadcast_to(np.nan, source.n_rows)
        if column.kind in NUMERIC and (sparse := source.sparse_column(position)):
            if column.kind == "boolean":
                # Encoding changes no number, and refuses any but 0 and 1.
                encode_numbers(column, from_array(np.append(sparse.values, sparse.fill)))
            return sparse
        cells = source.cells(position, column.name)
        if column.kind == "category":
            return encode_categories(column, self._category_indexes[j], cells)
        return encode_numbers(column, cells)

    def _encode_matrix(self, source: Source) -> Any:
        matrix = source.matrix
        if self._plain_row_shape:
            return matrix
        encoded: dict[int, Any] = {
            j: self._encode_column(j, source, j)
            for j, column in special_items(self.columns)
            if column.kind not in ("number", "ignored")
        }
        # The other kinds were only checked: a number stays the number it was.
        codes = {j: encoded[j] for j in self._category_indexes}
        if not codes:
            return matrix
        if isinstance(matrix, np.ndarray):
            return tuple(codes.get(j, matrix[:, j]) for j in range(source.n_columns))

        from scipy.sparse import csc_array, hstack

        order = np.arange(source.n_columns)
        order[list(codes)] = source.n_columns + np.arange(len(codes))
        added = [csc_array(values[:, None], dtype=matrix.dtype) for values in codes.values()]
        return canonical_csc(hstack([matrix, *added], format="csc")[:, order])

    def _positions(self, source: Source, model_name: str) -> range | list[int]:
        """Return where each column is in the source, with -1 for an ignored one that is absent."""
        width = len(self.columns)
        if source.names is not None and source.names == self.names:
            return range(width)
        if source.names is not None:
            found = {name: position for position, name in enumerate(source.names)}
            # LightGBM keeps a name with underscores for its spaces, and so does its imported model.
            spare = found.keys() - self.names
            found = {n.replace(" ", "_"): found[n] for n in sorted(spare) if " " in n} | found
            missing = [c.name for c in self.columns if c.name not in found and c.kind != "ignored"]
            if not missing:
                return [found.get(name, -1) for name in self.names]
            if not self.made_up_names or source.is_unordered:
                raise ValueError(self._missing_columns(missing, source.names, model_name))
        if source.n_columns != width:
            raise ValueError(
                f"X has {source.n_columns} features, but {model_name} is expecting {width} "
                "features as input."
            )
        if source.names is None:
            self._warn_of_absent_names(model_name)
        elif source.names != tuple(map(str, range(width))):
            warn(
                f"X has column names, but {model_name} was fitted without any, so its columns "
                "are taken in the order they come."
            )
        return range(width)

    def _warn_of_absent_names(self, model_name: str) -> None:
        # The message begins as scikit-learn's does, since programs filter that by its text.
        if self.named and len(self.columns) > 1:
            warn(
                f"X does not have valid feature names, but {model_name} was fitted with feature "
                "names. Its columns are taken in the order of feature_names_in_."
            )

    def _missing_columns(self, missing: list[str], given: tuple[str, ...], model_name: str) -> str:
        listed = ", ".join(map(repr, missing[:10]))
        if len(missing) > 10:
            listed += f" and {len(missing) - 10:,} more"
        noun = "column" if len(missing) == 1 else "columns"
        message = f"X is missing the {noun} {listed}, which {model_name} was fitted with."
        spare = {name.casefold(): name for name in set(given).difference(self.names)}
        for near in difflib.get_close_matches(missing[0].casefold(), sorted(spare)[:1000], n=1):
            message += f" Is {spare[near]!r} meant to be {missing[0]!r}?"
        return message
