"""The first pass over a table's pieces, which finds its schema, its classes and its shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Rows
from woodlot.backend.core_table import read_numbers
from woodlot.backend.keys import sample_rows
from woodlot.data import limits
from woodlot.data.empty_columns import profile_empty_columns, with_filled_columns
from woodlot.data.new_categories import count_categories, with_new_categories
from woodlot.data.profile import ColumnProfile, Profile, merge
from woodlot.data.reading.source import count_rows
from woodlot.data.schema import Schema
from woodlot.data.targets.labels import read_labels
from woodlot.data.targets.row_arguments import described
from woodlot.data.targets.treatments import control_and_treated
from woodlot.dataset.dataset import Place
from woodlot.dataset.heavy_rows import HeaviestRow, warn_of_heavy_row
from woodlot.dataset.partitions import (
    IndexDigests,
    check_aligned_across,
    index_digests,
    with_thinned_identifiers,
)
from woodlot.dataset.pieces import EncodedRows, Piece, Pieces, no_rows
from woodlot.dataset.shape import MOST_GROUPS_COUNTED, Shape
from woodlot.dataset.splitting.cv import given_splits
from woodlot.dataset.splitting.splitters import GivenSplits
from woodlot.dataset.target_reader import TargetReader, check_target_size, check_width
from woodlot.dataset.targets import Targets
from woodlot.dataset.weights import class_factors


@dataclass(frozen=True, eq=False)
class Reading:
    """The settings with which a table is read."""

    reader: TargetReader
    categorical_features: Any
    text_features: Any
    cv: Any
    schema: Schema | None = None
    """The schema, if it is known already and need not be learnt."""
    n_threads: int = 1
    """The threads that a task on one piece may use."""
    open_columns: frozenset[int] = frozenset()
    """The columns of a known schema that are to learn the table's new categories."""
    fills_empty_columns: bool = False
    """True if a known schema is to learn the columns that had only missing values."""
    treated: Any = None
    """The treatment's value in the treated rows, if the user has said which it is."""


@dataclass(frozen=True, eq=False)
class Survey:
    shape: Shape
    reader: TargetReader
    n_given: int
    places: Mapping[int, Place]
    """The place of each piece that has rows of positive weight, by the piece's number."""
    validation: EncodedRows | None
    n_threads: int
    time_column: int | None = None
    """The column from which the rows' times are taken, if they must be as prediction reads them."""
    whole: Survey | None = None
    """The survey of all the rows, if this one is of a sample of them."""

    def sampled(self, size: int) -> Self:
        """Return the survey of an even sample, in which the other rows count as if dropped."""
        if self.shape.n_rows <= size:
            return self
        places, first_row = {}, 0
        for number, place in self.places.items():
            if n_rows := len(self._sample_of(place, size)):
                places[number] = Place(first_row, n_rows, place.first_given)
                first_row += n_rows
        return replace(self, shape=replace(self.shape, n_rows=size), places=places, whole=self)

    def timed_by(self, name: str) -> Self:
        """Return a survey in which each row, of a validation set too, has this column's time."""
        timed = replace(self, time_column=self.shape.schema.names.index(name))
        return replace(timed, validation=self.validation and timed._timed(self.validation))

    def encode(self, place: Place, piece: Piece) -> EncodedRows:
        if whole := self.whole:
            [at] = (at for at in whole.places.values() if at.first_given == place.first_given)
            return whole.encode(at, piece).take(whole._sample_of(at, self.shape.n_rows), place)
        encoded = piece.encode(self.reader, self.shape.schema, place, self.n_threads)
        if len(encoded.targets) != place.n_rows:
            raise ValueError(
                f"A partition had {place.n_rows:,} rows when first read, and now has "
                f"{len(encoded.targets):,}. It must be the same each time: seed it or persist it."
            )
        return self._timed(encoded)

    def _sample_of(self, place: Place, size: int) -> Rows:
        return sample_rows(size, self.shape.n_rows, place.first_row, place.n_rows)

    def _timed(self, rows: EncodedRows) -> EncodedRows:
        if self.time_column is None:
            return rows
        time = read_numbers(rows.table, self.time_column, self.shape.schema)
        return replace(rows, targets=replace(rows.targets, time=time))


@dataclass(frozen=True, eq=False)
class _Findings:
    """The facts that one piece gives about the table. Most of them are small."""

    n_given: int
    n_rows: int
    examples: Targets
    """The rows of each target's extremes, and in a partition also a row of each class."""
    some_groups: NDArray[np.int64]
    heaviest: HeaviestRow | None
    digests: IndexDigests
    splits: GivenSplits | None
    categories: Mapping[int, ColumnProfile]
    """The categories in each of the reading's open columns."""


def survey(pieces: Pieces, reading: Reading) -> Survey:
    def look(reader: TargetReader) -> tuple[Profile | None, list[_Findings]]:
        find = partial(_find, replace(reading, reader=reader))
        return pieces.map({i: partial(find, i) for i in range(len(pieces))}, _merge)

    reader, class_weight = reading.reader, reading.reader.class_weight
    if reading.cv is not None and len(pieces) > 1:
        raise ValueError(
            "cv is not available for a table that is read in pieces. Use groups=, time= or "
            "n_folds, or collect the table first."
        )
    if len(pieces) == 1:
        whole, found = look(reader)
    else:
        # Which rows class_weight drops is known only once the classes are.
        whole, found = look(replace(reader, class_weight=None, is_partition=True))
        reader = replace(TargetReader.like(_merge_targets(found), class_weight), is_partition=True)
        if isinstance(class_weight, Mapping):
            assert reader.classes is not None
            if not class_factors(reader.classes, class_weight).all():
                whole, found = look(reader)
            if not any(part.n_rows for part in found):
                raise ValueError("class_weight leaves every row with a weight of zero.")
        check_aligned_across([part.digests for part in found])

    if treatments := [value for part in found for value in part.examples.treatments]:
        title = described("treatment", found[0].examples.row_arguments["treatment"])
        reader = replace(reader, treatments=control_and_treated(treatments, reading.treated, title))

    n_rows, places = sum(part.n_rows for part in found), _places(found)
    schema = reading.schema
    if whole and schema:
        schema = with_filled_columns(schema, whole, reading.n_threads)
    elif whole:
        schema = Schema.from_profile(whole, reading.n_threads)
    assert schema is not None
    schema = with_new_categories(schema, [found[i].categories for i in places])
    limits.check_shape(n_rows, len(schema.columns))
    examples = Targets.concatenate([found[i].examples for i in places])
    if reader.classes is not None:
        examples = replace(examples, classes=reader.classes)
    check_target_size(examples.y)
    warn_of_heavy_row([(at.first_given, found[i].heaviest) for i, at in places.items()], n_rows)
    groups = np.unique(np.concatenate([part.some_groups for part in found]))
    shape = Shape(
        task=examples.task,
        schema=schema,
        n_rows=n_rows,
        n_classes=examples.n_classes,
        n_targets=examples.y.shape[1] if examples.y.ndim == 2 else 1,
        n_groups=min(len(groups), MOST_GROUPS_COUNTED),
        row_arguments=examples.row_arguments,
        has_weights=examples.sample_weight is not None,
        has_validation=pieces.validation is not None,
        given_splits=found[0].splits,
    )
    held_out = pieces.validation
    validation = _encode_like(held_out, examples, schema, reader) if held_out else None
    n_given = sum(part.n_given for part in found)
    return Survey(shape, reader, n_given, places, validation, reading.n_threads)


def _find(reading: Reading, number: int, piece: Piece) -> tuple[Profile | None, _Findings]:
    reader, given, seen, categories = reading.reader, piece.given, None, {}
    try:
        targets, rows = piece.read_targets(reader)
        if reading.schema is None:
            seen = piece.profile(
                reader, reading.categorical_features, reading.text_features, reading.n_threads
            )
        elif len(targets):
            schema, columns = reading.schema, reading.open_columns
            categories = count_categories(schema, columns, given.features, rows)
            if reading.fills_empty_columns:
                chosen = reading.categorical_features, reading.text_features
                seen = profile_empty_columns(schema, given.features, rows, *chosen)
    except ValueError as error:
        if not reader.is_partition:
            raise
        title = piece.title or f"partition {number}"
        raise ValueError(f"In {title}: {error}") from None
    y = targets.y
    examples = [y.argmin(axis=0), y.argmax(axis=0)] if len(y) else [np.empty(0, np.int64)]
    if reader.is_partition and targets.n_classes:
        examples.append(np.unique(y, return_index=True)[1])
    groups = np.empty(0, np.int64) if targets.groups is None else np.unique(targets.groups)
    return seen, _Findings(
        n_given=count_rows(given.X),
        n_rows=len(targets),
        examples=targets.take(np.unique(np.hstack(examples))),
        some_groups=groups[:MOST_GROUPS_COUNTED],
        heaviest=HeaviestRow.of(targets.sample_weight, rows),
        digests=index_digests(vars(given)) if reader.is_partition else {},
        splits=None if reading.cv is None else given_splits(reading.cv, given, rows),
        categories=categories,
    )


def _merge(
    answers: list[tuple[Profile | None, _Findings]],
) -> tuple[Profile | None, list[_Findings]]:
    """Combine the profiles. On a cluster, a worker does this, since they may be large."""
    profiles, found = [seen for seen, _ in answers if seen], [part for _, part in answers]
    if len(profiles) > 1:
        profiles = [with_thinned_identifiers(merge(profiles))]
    return next(iter(profiles), None), found


def _merge_targets(found: Sequence[_Findings]) -> Targets:
    """Return some of the partitions' targets, with the classes of the whole table."""
    known, n_rows = [p.examples for p in found if p.n_given], sum(p.n_rows for p in found)
    if not known:
        raise no_rows("X")
    if not n_rows:
        raise ValueError("Every weight in sample_weight is zero. At least one must be above zero.")
    first = known[0]
    if any(targets.y.shape[1:] != first.y.shape[1:] for targets in known):
        raise ValueError("y has more columns in some partitions than in others.")
    first = replace(first, classes=first.task.merge_classes([t.classes for t in known]))
    if n_rows < 2 * first.n_classes:
        # A y of the table's length and labels is refused if they look like identifiers.
        used = np.concatenate([targets.classes[np.unique(targets.y)] for targets in known])
        read_labels(np.resize(used, n_rows), n_rows)
    return first


def _places(found: Sequence[_Findings]) -> dict[int, Place]:
    places, first_row, first_given = {}, 0, 0
    for number, part in enumerate(found):
        if part.n_rows:
            places[number] = Place(first_row, part.n_rows, first_given)
        first_row += part.n_rows
        first_given += part.n_given
    return places


def _encode_like(
    validation: Piece, training: Targets, schema: Schema, reader: TargetReader
) -> EncodedRows:
    try:
        encoded = validation.encode(TargetReader.like(training, reader.class_weight), schema)
        check_target_size(encoded.targets.y)
        check_width(encoded.targets, training.n_raw_scores)
    except ValueError as error:
        raise ValueError(f"In the validation set: {error}") from None
    return encoded
