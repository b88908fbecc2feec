"""A fit on one machine whose table is read in pieces, so that only its bins stay in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from woodlot.algorithms.rounds import Progress
from woodlot.arrays import Floats
from woodlot.backend.threads import count_threads
from woodlot.data.reading.series import is_a
from woodlot.data.targets.row_arguments import absent_column
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.building import BinnedRows, dataset_of
from woodlot.dataset.dataset import Dataset, given_positions
from woodlot.dataset.pieces import EncodedRows, KeptRows, Piece, R, T
from woodlot.dataset.survey import Survey
from woodlot.fit import FitResult, Job, OneMachine, Workers
from woodlot.tuning.warm_start import warm_start


@runtime_checkable
class TableInPieces(Protocol):
    """A table that is not in memory. As `fit`'s X, it has y and the weights among its columns."""

    @property
    def n_pieces(self) -> int: ...

    def pieces(self) -> Iterator[Any]:
        """Yield the rows as polars data frames, which are the same each time."""


def run_on_one_machine(
    task: Callable[[Workers], T], given: FitArguments, validation: FitArguments | None = None
) -> T:
    """Run a fit with the workers that suit its table."""
    if isinstance(given.X, TableInPieces):
        return task(PieceByPiece(given, validation))
    if not is_a(given.X, "polars", "LazyFrame"):
        return task(OneMachine(given, validation=validation, keeps_pieces=False))

    from woodlot.data.reading.query import Query, RowsChangedError

    _check_names(given, given.X.collect_schema().names())
    query = Query(given.X)
    if query.n_pieces <= 1:
        return run_on_one_machine(task, _split(given, given.X.collect()), validation)
    try:
        return task(PieceByPiece(replace(given, X=query), validation))
    except RowsChangedError:
        pass  # Every pass comes before the first round, so no training is lost.
    return task(PieceByPiece(replace(given, X=query.stored()), validation, rows_changed=True))


def in_pieces(given: FitArguments) -> Iterator[FitArguments]:
    """Yield the arguments for each piece of a table. One that is in memory is one piece."""
    if not isinstance(given.X, TableInPieces):
        return iter([given])
    return (_split(given, frame) for frame in given.X.pieces())


def with_weights(given: FitArguments, weights: Floats) -> FitArguments:
    """Replace the weights of a table that is in memory, or that is a `StoredFrame`."""
    if not isinstance(given.X, TableInPieces):
        return replace(given, sample_weight=weights)

    from polars import Series

    stored: Any = given.X
    # No column has a longer name.
    name = given.sample_weight or max(stored.schema, key=len) + " weight"
    return replace(given, X=stored.with_columns([Series(name, weights)]), sample_weight=name)


class PieceByPiece:
    """The workers of a fit in this process, which hold one piece of the table at a time."""

    count_threads = staticmethod(count_threads)
    kept: KeptRows
    """The rows that were trained on, once a job has run."""

    def __init__(
        self,
        given: FitArguments,
        validation: FitArguments | None = None,
        rows_changed: bool = False,
    ) -> None:
        self._given, self._rows_changed = given, rows_changed
        self.validation = Piece(validation, "_val") if validation else None

    def __len__(self) -> int:
        return int(self._given.X.n_pieces)

    def map(self, tasks: Mapping[int, Callable[[Piece], T]], combine: Callable[[list[T]], R]) -> R:
        return combine([tasks[i](piece) for i, piece in enumerate(self._pieces()) if i in tasks])

    def run(self, job: Job, progress: Progress) -> FitResult:
        data, start = self._dataset(job), None
        if job.earlier:
            tables = (rows.table for rows in self._encoded(job.binning.survey))
            start = warm_start(job.earlier, data, tables)
        return replace(job.run(data, progress, start), rows_changed=self._rows_changed)

    def _dataset(self, job: Job) -> Dataset:
        survey, n_threads = job.binning.survey, count_threads(job.plan.config.n_jobs)
        n_rows, held_out = survey.shape.n_rows, survey.validation
        matrix = job.binning.empty_matrix(n_rows + (len(held_out.targets) if held_out else 0))
        parts, first_row = [], 0
        for rows in self._encoded(survey):
            rows.write_bins(matrix, first_row, n_threads)
            first_row += len(rows.targets)
            if rows is not held_out:
                parts.append(BinnedRows.of(rows, columns=[]))
        data = replace(dataset_of(matrix, survey, parts, n_threads), device=job.device)
        positions = None if n_rows == survey.n_given else given_positions(data.origins)
        self.kept = KeptRows(data.targets.take(data.training_rows), positions, survey.n_given)
        return data

    def _encoded(self, survey: Survey) -> Iterator[EncodedRows]:
        """Yield each piece's rows of positive weight, and then those of any validation set."""
        for number, piece in enumerate(self._pieces()):
            if number in survey.places:
                yield survey.encode(survey.places[number], piece)
        if survey.validation:
            yield survey.validation

    def _pieces(self) -> Iterator[Piece]:
        first_row = 0
        for given in in_pieces(self._given):
            yield Piece(given, title=f"the piece of X that begins at row {first_row:,}")
            first_row += given.X.height


def _split(given: FitArguments, frame: Any) -> FitArguments:
    """Take y and the weights out of a data frame that has them among its columns."""
    weight, targets = given.sample_weight, given.y
    taken = [targets] if isinstance(targets, str) else list(targets or ())
    X = type(frame)([cells for cells in frame if cells.name not in (*taken, weight)])
    y = None if targets is None else frame[targets if isinstance(targets, str) else taken]
    return replace(given, X=X, y=y, sample_weight=None if weight is None else frame[weight])


def _check_names(given: FitArguments, names: list[str]) -> None:
    """Check that the other arguments name a LazyFrame's columns, and leave one to learn from."""
    roles: dict[str, str] = {}
    for title, value in vars(given).items():
        if title == "X" or value is None:
            continue
        is_list = title == "y" and isinstance(value, list | tuple) and len(value) > 0
        for name in value if is_list else [value]:
            if not isinstance(name, str):
                raise TypeError(
                    f"X is a LazyFrame, so {title} must be the name of one of its columns, not "
                    f"{type(value).__name__}. Add the values to X as a column, or collect X."
                )
            if name not in names:
                raise absent_column(title, name, names)
            if roles.get(name) in ("y", "sample_weight"):
                raise ValueError(f"The column {name!r} is named by both {roles[name]} and {title}.")
            roles[name] = title
    if all(roles.get(name, "time") != "time" for name in names):
        raise ValueError(f"X has no column to learn from besides {' and '.join(names)}.")
