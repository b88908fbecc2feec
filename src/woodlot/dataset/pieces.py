"""A table as pieces: one if it is in memory, and many if it is on disk or on a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from woodlot.arrays import Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.core_table import is_mostly_zero
from woodlot.data.profile import Profile, profile
from woodlot.data.reading.source import Source, count_rows, open_table
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.data.text.words import Words
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.dataset import Place
from woodlot.dataset.target_reader import TargetReader
from woodlot.dataset.targets import Targets

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class KeptRows:
    """The targets of the rows of positive weight, in a piece or in a whole table."""

    targets: Targets
    rows: Rows | None
    """The rows' positions among the `n_given`, if any were dropped."""
    n_given: int

    def as_given(self, rows: Rows) -> Rows:
        return rows if self.rows is None else self.rows[rows]


@dataclass(frozen=True, eq=False)
class EncodedRows(KeptRows):
    """A piece's rows of positive weight, as numbers."""

    table: Table
    place: Place

    @property
    def is_sparse(self) -> bool:
        return is_mostly_zero(self.table)

    @property
    def texts(self) -> dict[int, Words]:
        return self.table.all_words()

    def take(self, rows: Rows, place: Place) -> "EncodedRows":
        """Return some of the rows, which have this place in a sample of the table."""
        targets, table = self.targets.take(rows), self.table.take(rows)
        return EncodedRows(targets, self.as_given(rows), self.n_given, table, place)

    def write_bins(self, matrix: BinMatrix, first_row: int, n_threads: int) -> None:
        matrix.fill(self.table, first_row, n_threads)


class Piece:
    """Some rows as the user gave them.

    A fit makes several passes over its pieces. Each remembers what it has read, so one that stays
    in memory is read only once.
    """

    def __init__(self, given: FitArguments, suffix: str = "", title: str | None = None) -> None:
        self.given, self._suffix = given, suffix
        self.title = title
        """The words by which an error names the piece, if its number would mean nothing."""
        self._targets: dict[TargetReader, tuple[Targets, Rows | None]] = {}
        self._source: Source | None = None
        self._encoded: EncodedRows | None = None

    def read_targets(self, reader: TargetReader) -> tuple[Targets, Rows | None]:
        """Return the targets of the rows of positive weight, and their positions if any differ."""
        if not (reader.is_partition or count_rows(self.given.X)):
            raise no_rows(f"X{self._suffix}")
        if reader not in self._targets:
            self._targets = {reader: reader.read(self.given, self._suffix)}
        return self._targets[reader]

    def profile(
        self, reader: TargetReader, categorical_features: Any, text_features: Any, n_threads: int
    ) -> Profile:
        targets, rows = self.read_targets(reader)
        self._source = open_table(self.given.features).keeping_cells(n_threads)
        return profile(self._source, categorical_features, rows, text_features, targets.for_schema)

    def encode(
        self, reader: TargetReader, schema: Schema, place: Place | None = None, n_threads: int = 1
    ) -> EncodedRows:
        if self._encoded is None:
            targets, rows = self.read_targets(reader)
            source = self.given.features if self._source is None else self._source
            table = schema.encode(source, n_threads=n_threads)
            kept = table if rows is None else table.take(rows)
            place = place or Place(0, len(targets), 0)
            self._encoded = EncodedRows(targets, rows, table.n_rows, kept, place)
            self._source = None
        return self._encoded


class Pieces(Protocol):
    """The pieces of one table, in the order of its rows, wherever they are kept."""

    @property
    def validation(self) -> Piece | None:
        """The user's validation set, which only a fit on one machine can have."""

    def __len__(self) -> int: ...

    def map(self, tasks: Mapping[int, Callable[[Piece], T]], combine: Callable[[list[T]], R]) -> R:
        """Run each task on the piece of its number, and combine the answers in that order."""


def no_rows(title: str) -> ValueError:
    return ValueError(f"{title} has no rows (0 samples), so there is nothing to learn from.")
