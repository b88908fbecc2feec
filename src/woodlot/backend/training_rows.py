"""Telling whether a table is the one that a model was trained on."""

import numpy as np

from woodlot.backend.core_table import read_numbers
from woodlot.backend.keys import sample_rows
from woodlot.data.table import Table
from woodlot.model.ensemble import Model
from woodlot.model.summary import ColumnSummary

_FEWEST_COUNTS = 4
"""Other rows could match fewer counts than this by chance."""


def are_training_rows(model: Model, table: Table) -> bool:
    """Tell whether the table has exactly the counts of the model's summary of its training rows."""
    parts = [p for p in model.summary or () if model.schema.columns[p.column].kind != "text"]
    return (
        table.n_rows == model.n_rows
        and sum(int(np.count_nonzero(part.counts)) for part in parts) >= _FEWEST_COUNTS
        and all(_has_counts(part, model, table) for part in parts)
    )


def _has_counts(summary: ColumnSummary, model: Model, table: Table) -> bool:
    counted = table.take(sample_rows(summary.n_rows, table.n_rows, 0, table.n_rows))
    values = np.sort(read_numbers(counted, summary.column, model.schema))
    up_to = values.searchsorted(summary.keys, "right")
    if model.schema.columns[summary.column].is_read_as_numbers:
        return np.array_equal(up_to[1:-1], summary.counts.cumsum()[1:-1])
    return np.array_equal(up_to - values.searchsorted(summary.keys), summary.counts)
