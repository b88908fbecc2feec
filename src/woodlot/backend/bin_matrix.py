"""The training rows as bins."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.arrays import Floats, Rows
from woodlot.backend.core_table import core_features, core_source, may_be_float32
from woodlot.data.features import Feature
from woodlot.data.lazy_tuple import LazyTuple, special_items
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.model.bins import Bins, PackedBins

_NO_BINS = Bins(np.empty(0), True)


class Entries(NamedTuple):
    """The bins of some of a sparse matrix's features, column after column."""

    starts: NDArray[np.int64]
    rows: NDArray[np.uint32]
    bins: NDArray[np.uint16]
    default_bins: NDArray[np.uint16]
    """Each feature's bin in the rows that are not listed."""


class BinMatrix:
    """A table of the features' bins. Its first columns are those of `base`, shared and not copied.

    Every column must be filled, by `fill` or through `column`, before a tree is grown. `sparse`
    columns keep only the rows that are not zero. They need `fill`, and cannot be shared by workers.
    """

    def __init__(
        self,
        schema: Schema,
        features: Sequence[Feature],
        bins: Sequence[Bins],
        n_rows: int,
        base: BinMatrix | None = None,
        *,
        sparse: bool = False,
    ) -> None:
        self.schema = schema
        packed = PackedBins.of(bins)
        # Models keep these features, so they must be immutable.
        features = features if isinstance(features, LazyTuple) else tuple(features)
        self.features: Sequence[Feature] = (*base.features, *features) if base else features
        self.bins: PackedBins = base.bins.followed_by(packed) if base else packed
        self.n_rows = n_rows
        self._core: _core.BinMatrix = self._core_matrix(features, packed, base, sparse=sparse)
        self.n_sparse: int = base.n_sparse if base else len(features) if sparse else 0
        """The number of features with sparse columns, which come first."""
        self._is_arranged = False

    def fill(self, table: Table, first_row: int, n_threads: int) -> None:
        features = core_features(self.features, self.schema)
        self._core.fill(core_source(table), features, first_row, n_threads)

    def fill_from_lookups(
        self, lookups: Sequence[tuple[Floats, NDArray[np.int32]]], n_threads: int
    ) -> None:
        """Fill in each feature from some values, and the position among them of each row's."""
        source = _core.Source.of_columns(tuple(positions for _, positions in lookups), None)
        features = {
            j: _core.Feature(j, _core.Reading.lookup, 0, np.append(np.nan, values))
            for j, (values, _) in enumerate(lookups)
        }
        self._core.fill(source, _core.Features(len(features), features), 0, n_threads)

    def count_bins(self, feature: int) -> int:
        """Return the feature's number of bins, with that of the missing values."""
        column, bins = self.schema.columns[self.features[feature].column], self.bins[feature]
        if self.features[feature].reading == "category":
            return column.n_codes + 1
        return len(bins.bounds) + (1 if bins.exact else 2)

    def bins_at(self, features: Sequence[int], rows: Rows, n_threads: int) -> NDArray[np.uint16]:
        """Return a row for each feature, of its bins in these ascending rows."""
        return self._core.bins_at(features, rows, n_threads).reshape(len(features), len(rows))

    def column(self, feature: int) -> NDArray[Any]:
        """Return the feature's bins, of 8 or 16 bits: a view, unless the column is sparse."""
        return self._core.bins(feature)

    def threshold(self, feature: int, last_left: int, first_right: int) -> float:
        """Return a tree's threshold between two bins. With 0 on the right, it is infinite."""
        return self._core.threshold(feature, last_left, first_right)

    def entries(self, features: Sequence[int]) -> Entries:
        return Entries(*self._core.entries(features))

    def row_hashes(self, features: Sequence[int], n_threads: int) -> NDArray[np.uint64]:
        """Hash each row's bins. The hashes of several sets of features add up, modulo 2^64."""
        return self._core.row_hashes(features, n_threads)

    def without(self, left_out: Collection[int]) -> BinMatrix:
        """Return a matrix in which these features are always missing, so that no tree uses them."""
        if not left_out:
            return self
        blank = BinMatrix(self.schema, [Feature(0, "number")], [_NO_BINS], self.n_rows, self)
        blank.column(len(self.features))[:] = 0
        places = [len(self.features) if j in left_out else j for j in range(len(self.features))]
        masked = copy.copy(self)
        masked.bins = PackedBins.of(blank.bins[j] for j in places)
        masked._core = self._core_matrix([], PackedBins.of([]), blank, places)
        masked._is_arranged = False
        return masked

    @property
    def by_column(self) -> _core.BinMatrix:
        """The core's matrix, for a GPU, which makes its own copy by rows."""
        return self._core

    def arranged(self, n_threads: int) -> _core.BinMatrix:
        """Return the core's matrix, with the copy by rows that histograms read."""
        if not self._is_arranged:
            self._core.arrange(n_threads)
            self._is_arranged = True
        return self._core

    def checksum(self, first_row: int, n_threads: int) -> int:
        """Return a checksum of the bins. Those of a table's pieces add up, modulo 2^64."""
        return self._core.checksum(self.n_rows, first_row, n_threads)

    def bins_checksum(self) -> int:
        return zlib.crc32(self.bins.bounds.data)

    def _core_matrix(
        self,
        features: Sequence[Feature],
        bins: PackedBins,
        base: BinMatrix | None,
        base_features: Sequence[int] | None = None,
        sparse: bool = False,
    ) -> _core.BinMatrix:
        n_codes = np.full(len(features), -1, np.int32)
        for j, feature in special_items(features):
            if feature.reading == "category":
                n_codes[j] = self.schema.columns[feature.column].n_codes
        for_floats = may_be_float32(features, self.schema)
        binnings = bins.bounds, bins.starts, bins.exact, for_floats, n_codes
        shared = base._core if base else None
        return _core.BinMatrix(*binnings, self.n_rows, shared, base_features, sparse)
