"""An encoded table and its features, as the core reads them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.arrays import Floats
from woodlot.data.clock import utc_offsets
from woodlot.data.features import Feature
from woodlot.data.lazy_tuple import special_items
from woodlot.data.reading.sparse_column import SparseColumn
from woodlot.data.schema import Schema
from woodlot.data.table import Table


def core_source(table: Table) -> _core.Source:
    values = table.values
    if isinstance(values, np.ndarray):
        return _core.Source.of_matrix(values, table.rows)
    if isinstance(values, tuple):
        return _core.Source.of_columns(values, table.rows, is_mostly_zero(table))
    arrays = values.data, values.indices, values.indptr
    return _core.Source.of_sparse(*arrays, values.shape[0], table.rows)


def is_sparse(table: Table) -> bool:
    """Tell whether the table is a sparse matrix, or a frame that is stored like one."""
    return not isinstance(table.values, np.ndarray | tuple) or is_mostly_zero(table)


def is_mostly_zero(table: Table) -> bool:
    """Tell whether the table is sparse, with entries that take less than a byte for every cell."""
    values = table.values
    if isinstance(values, np.ndarray):
        return False
    if isinstance(values, tuple):
        stored = [c for c in values if type(c) is SparseColumn and c.fill == 0]
        if not stored or table.texts:
            return False
        n_rows, n_dense = stored[0].n_rows, len(values) - len(stored)
        return 8 * (sum(len(c.rows) for c in stored) + n_dense * n_rows) < n_rows * len(values)
    return bool(8 * values.nnz < values.shape[0] * values.shape[1])


def core_features(features: Sequence[Feature], schema: Schema) -> _core.Features:
    readings = dict(_core.Reading.__members__)

    def convert(feature: Feature) -> _core.Feature:
        reading = readings[feature.reading]
        if feature.reading == "number":
            return _core.Feature(feature.column, reading, 0, None)
        column = schema.columns[feature.column]
        size = getattr(feature, "word", 0) if feature.reading == "word" else column.n_codes
        zone = column.calendar_zone if feature.is_derived else None
        lookup = utc_offsets(zone).ravel() if zone else feature.lookup
        return _core.Feature(feature.column, reading, size, lookup)

    others = {
        j: convert(feature)
        for j, feature in special_items(features)
        if feature.reading != "number" or feature.column != j
    }
    return _core.Features(len(features), others)


def may_be_float32(features: Sequence[Feature], schema: Schema) -> NDArray[np.bool_]:
    """Tell for each feature whether its thresholds must suit both float32 and float64."""
    answers = np.full(len(features), not schema.plain_midpoints)
    for j, feature in special_items(features):
        answers[j] = feature.may_be_float32(schema)
    return answers


def read_numbers(table: Table, column: int, schema: Schema) -> Floats:
    """Return one column as numbers, with NaN for a missing value. A date is in microseconds."""
    return read_features(table, [Feature(column, "number")], schema)[0]


def read_features(
    table: Table, features: Sequence[Feature], schema: Schema, n_threads: int = 1
) -> Floats:
    """Return a row of values for each feature. A missing value is NaN, or -1 for a category."""
    values = np.empty((len(features), table.n_rows))
    core_source(table).read(core_features(features, schema), n_threads, values)
    return values
