"""What the partitions say about the whole table: its schema, its classes and its rows."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from woodlot.arrays import Rows
from woodlot.dask.cluster import Cluster
from woodlot.data import limits
from woodlot.data.profile import Profile, merge, profile
from woodlot.data.reading.alignment import misaligned, pandas_indexes
from woodlot.data.reading.source import count_rows
from woodlot.data.row_numbers import thinned
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.data.targets.labels import read_labels
from woodlot.dataset.targets import (
    NO_ROWS,
    FitArguments,
    TargetReader,
    Targets,
    check_target_size,
    class_factors,
)
from woodlot.estimators.settings.parameters import Params
from woodlot.training.plan import MOST_GROUPS_COUNTED, Shape


@dataclass(frozen=True, eq=False)
class Place:
    """Where a partition's rows of positive weight stand among all such rows."""

    first_row: int
    n_rows: int
    first_given: int
    """Where it begins among all the rows given."""


Piece = tuple[Place, Any]
"""A delayed partition that has rows of positive weight, and their place."""


@dataclass(frozen=True, eq=False)
class Survey:
    shape: Shape
    reader: TargetReader
    n_given: int

    @property
    def schema(self) -> Schema:
        return self.shape.schema

    @property
    def n_rows(self) -> int:
        return self.shape.n_rows

    def encode(self, partition: FitArguments, place: Place) -> tuple[Table, Targets, Rows | None]:
        (targets, rows), table = self.reader.read(partition), self.schema.encode(partition.features)
        if len(targets) != place.n_rows:
            raise ValueError(
                f"A partition had {place.n_rows:,} rows when first read, and now has "
                f"{len(targets):,}. It must be the same each time: seed it or persist it."
            )
        return table if rows is None else table.take(rows), targets, rows


@dataclass(frozen=True, eq=False)
class _Findings:
    profile: Profile
    n_given: int
    targets: Targets
    """Of a few telling rows."""
    index_digests: dict[str, tuple[int, int]]
    """For each pandas argument, digests of its index: of the labels alone, and of their order."""


def survey(
    cluster: Cluster, partitions: Sequence[Any], reader: TargetReader, params: Params
) -> tuple[Survey, list[Piece]]:
    def look(reader: TargetReader) -> tuple[Profile, list[_Findings]]:
        find = partial(_find, reader, params)
        futures = cluster.start((partial(find, i), p) for i, p in enumerate(partitions))
        merged = cluster.submit(_merge, futures)
        (answer,) = cluster.results([merged])
        cluster.release([*futures, merged])
        return answer

    whole, found = look(reader := replace(reader, is_partition=True))
    n_given = sum(part.n_given for part in found)
    if n_given and not whole.n_rows:
        raise ValueError("Every weight in sample_weight is zero. At least one must be above zero.")
    if not n_given:
        raise ValueError("X has no rows (0 samples), so there is nothing to learn from.")
    limits.check_shape(whole.n_rows, len(whole.names))
    known = [part.targets for part in found if part.n_given]
    first = known[0]
    if any(own.y.shape[1:] != first.y.shape[1:] for own in known):
        raise ValueError("y has more columns in some partitions than in others.")
    classes = first.task.merge_classes([targets.classes for targets in known])
    if whole.n_rows < 2 * len(first.task.exclusive_classes(classes)):
        _refuse_identifiers(known, whole.n_rows)
    weights = params.get("class_weight")
    reader = replace(TargetReader.like(replace(first, classes=classes), weights), is_partition=True)
    if isinstance(weights, Mapping) and not class_factors(classes, weights).all():
        whole, found = look(reader)
        if not whole.n_rows:
            raise ValueError("class_weight leaves every row with a weight of zero.")

    schema, examples = Schema.from_profile(whole), Targets.concatenate(known)
    check_target_size(examples.y)
    shape = Shape.of(schema, whole.n_rows, replace(examples, classes=classes))
    _check_aligned(found)
    pieces = _pieces(found, partitions)
    return Survey(shape, reader, n_given), pieces


def _find(reader: TargetReader, params: Params, number: int, partition: FitArguments) -> _Findings:
    try:
        targets, rows = reader.read(partition)
        seen = profile(
            partition.features,
            params["categorical_features"],
            rows,
            params["text_features"],
            targets.for_schema,
        )
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None
    indexes = pandas_indexes(vars(partition))
    return _Findings(
        profile=seen,
        n_given=count_rows(partition.X),
        targets=targets.take(_telling_rows(targets)),
        index_digests={title: _digests(index) for title, index in indexes.items()},
    )


def _digests(index: Any) -> tuple[int, int]:
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(index).to_numpy()
    return int(hashes.sum()), zlib.crc32(hashes.tobytes())


def _check_aligned(found: Sequence[_Findings]) -> None:
    """Refuse an index that is a reordering of another across the partitions."""
    first_with_labels: dict[int, tuple[str, list[int]]] = {}
    for title in found[0].index_digests:
        labels, orders = zip(
            *(part.index_digests.get(title, (0, 0)) for part in found), strict=True
        )
        other, other_orders = first_with_labels.setdefault(
            sum(labels) % 2**64, (title, list(orders))
        )
        if list(orders) != other_orders:
            raise misaligned(other, title)


def _telling_rows(targets: Targets) -> Rows:
    """Each target's lowest and highest, a row of each class, and one of each of some groups."""
    if not len(targets):
        return NO_ROWS
    rows = [targets.y.argmin(axis=0), targets.y.argmax(axis=0)]
    if targets.n_classes:
        rows.append(np.unique(targets.y, return_index=True)[1])
    if targets.groups is not None:
        rows.append(np.unique(targets.groups, return_index=True)[1][:MOST_GROUPS_COUNTED])
    return np.unique(np.hstack(rows))


def _refuse_identifiers(known: Sequence[Targets], n_rows: int) -> None:
    """Reads a target with the table's own length and labels, as one machine would."""
    used = np.concatenate([own.classes[np.unique(own.y)] for own in known])
    read_labels(np.resize(used, n_rows), n_rows)


def _merge(found: list[_Findings]) -> tuple[Profile, list[_Findings]]:
    """Keeps only a sample of an identifier's values, which are as long as the table."""
    whole = merge(part.profile for part in found)
    columns = tuple(
        replace(
            column,
            unique_numbers=None
            if column.unique_numbers is None
            else thinned(column.unique_numbers),
            targets_in_order=None
            if column.targets_in_order is None
            else thinned(column.targets_in_order),
        )
        for column in whole.columns
    )
    parts = [replace(part, profile=replace(part.profile, columns=())) for part in found]
    return replace(whole, columns=columns), parts


def _pieces(found: Sequence[_Findings], partitions: Sequence[Any]) -> list[Piece]:
    pieces, first_row, first_given = [], 0, 0
    for part, partition in zip(found, partitions, strict=True):
        if part.profile.n_rows:
            pieces.append((Place(first_row, part.profile.n_rows, first_given), partition))
        first_row += part.profile.n_rows
        first_given += part.n_given
    return pieces
