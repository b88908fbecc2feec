"""The extra steps by which a table of several partitions is read as a whole table is."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from woodlot.data.profile import ColumnProfile, Profile
from woodlot.data.reading.alignment import misaligned, pandas_indexes
from woodlot.data.row_numbers import thinned

IndexDigests = Mapping[str, tuple[int, int]]
"""Two digests of each pandas argument's index: of its labels alone, and of their order."""


def index_digests(arguments: Mapping[str, Any]) -> IndexDigests:
    def digests(index: Any) -> tuple[int, int]:
        from pandas.util import hash_pandas_object

        hashes = hash_pandas_object(index).to_numpy()
        return int(hashes.sum()), zlib.crc32(hashes.tobytes())

    return {title: digests(index) for title, index in pandas_indexes(arguments).items()}


def check_aligned_across(by_partition: Sequence[IndexDigests]) -> None:
    """Refuse an index that is a reordering of another across the partitions."""
    first_with_labels: dict[int, tuple[str, tuple[int, ...]]] = {}
    for title in by_partition[0]:
        labels, orders = zip(*(digests.get(title, (0, 0)) for digests in by_partition), strict=True)
        other, other_orders = first_with_labels.setdefault(sum(labels) % 2**64, (title, orders))
        if orders != other_orders:
            raise misaligned(other, title)


def with_thinned_identifiers(whole: Profile) -> Profile:
    """Keep only a sample of each identifier's values, which are as many as the table's rows."""

    def thin(column: ColumnProfile) -> ColumnProfile:
        numbers, targets = (
            None if values is None else thinned(values)
            for values in (column.unique_numbers, column.targets_in_order)
        )
        return replace(column, unique_numbers=numbers, targets_in_order=targets)

    return replace(whole, columns=tuple(map(thin, whole.columns)))
