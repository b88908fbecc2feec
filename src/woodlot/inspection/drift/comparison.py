"""Comparing new rows with a model's training rows."""

import math
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import learn_bins
from woodlot.backend.communicator import Communicator
from woodlot.backend.core_table import read_numbers
from woodlot.backend.new_categories import new_categories
from woodlot.backend.predictor import Predictor
from woodlot.data.features import Feature
from woodlot.data.table import Table
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.finishing.summary import columns_to_summarise, summarise
from woodlot.inspection.arguments import find_column, some_rows
from woodlot.inspection.drift.columns import ColumnComparison, Outcome
from woodlot.inspection.drift.results import ColumnDrift, Drift
from woodlot.model.ensemble import Model
from woodlot.model.summary import ColumnSummary

_MOST_ROWS = 100_000
_FALSE_ALARMS = 0.01
"""The most that chance alone may make any column of a table stand out."""


def drift(model: Estimator, X: Any, *, reference: Any = None, ignore: Any = None) -> Drift:
    """Compare each column of new rows with training, and name the likely cause of any change.

    A column stands out if its change is too large for chance, and large enough to matter. Later
    dates are no change. The columns are ranked by how much the model uses them.

    Parameters
    ----------
    model
        A fitted estimator.
    X
        The new rows. No target is needed. A table of more than 100,000 rows is sampled.
    reference
        Rows to compare with, in place of the summary that the model keeps of its training rows.
        An imported model needs them, and so does one that was fitted before version 0.3.
    ignore
        A column or a list of columns, by name or position, to leave out. It is for those
        that are expected to change, such as a month or a year that is a plain number.
    """
    predictor = replace(predictor_of(model), refuses_new_rows=False)
    fitted = predictor.model
    if isinstance(ignore, str) or not isinstance(ignore, Iterable):
        ignore = [] if ignore is None else [ignore]
    ignored = {find_column(fitted, column) for column in ignore}
    if reference is not None:
        summary = _summary_of(predictor, reference)
    elif fitted.summary is None:
        origin = "was fitted by an earlier version of Woodlot"
        if fitted.imported_from:
            origin = f"was imported from {fitted.imported_from}"
        raise ValueError(
            f"This model {origin}, so it has no summary of its training rows. To compare with "
            "them, pass reference= with those rows."
        )
    else:
        summary = list(fitted.summary)
    baseline = "training" if reference is None else "the reference"
    return compare_with(summary, fitted, X, _encode(predictor, X, "X"), baseline, ignored)


def compare_with(
    summary: Sequence[ColumnSummary],
    model: Model,
    X: Any,
    table: Table,
    baseline: str = "training",
    ignored: Collection[int] = (),
) -> Drift:
    """Compare a summary of `baseline` with X, of which `table` has some or all of the rows."""
    sample, gains = table.take(some_rows(table, _MOST_ROWS)), model.gain_by_column()
    # Bonferroni's correction, for every share that is compared.
    n_shares = sum(len(part.keys) + 2 for part in summary)
    least_evidence = math.log(max(n_shares, 1) / _FALSE_ALARMS)
    columns = []
    for part in summary:
        j, column = part.column, model.schema.columns[part.column]
        if j in ignored:
            continue
        comparison = ColumnComparison(column, part, least_evidence, model.moves_on(j), baseline)
        findings, groups = _outcome(comparison, model, X, sample)
        worst = max(findings, key=lambda finding: (bool(finding.cause), finding.distance))
        figures = float(worst.distance), float(gains[j])
        columns.append(
            ColumnDrift(column.name, bool(worst.cause), *figures, worst.cause, worst.detail, groups)
        )
    columns.sort(key=lambda c: (not c.drifted, -c.distance * c.importance, -c.distance))
    drifted = [column.name for column in columns if column.drifted]
    names = [model.schema.names[j] for j in sorted(ignored)]
    n_left_out = len(gains) - len(columns) - len(names)
    return Drift(drifted, columns, table.n_rows, n_left_out, names, baseline)


def _outcome(comparison: ColumnComparison, model: Model, X: Any, table: Table) -> Outcome:
    j, kind = comparison.summary.column, comparison.column.kind
    if kind == "text":
        words = table.words(j)
        unknown = (table.text(j, row) for row in np.flatnonzero(words.lengths == 0).tolist())
        return comparison.of_text(words, sum(not (text or "").strip() for text in unknown))
    cells = read_numbers(table, j, model.schema)
    if kind != "category":
        return comparison.of_numbers(cells)
    return comparison.of_categories(cells, [] if cells.min() >= 0 else _new(model, X, table, j))


def _new(model: Model, X: Any, table: Table, column: int) -> list[str]:
    """List the cells of the table's rows that hold a category which training never saw."""
    names = new_categories(model, X, [column])[column]
    return [
        name for name in (names if table.rows is None else names[table.rows]) if name is not None
    ]


def _encode(predictor: Predictor, X: Any, name: str) -> Table:
    with warnings.catch_warnings():
        # The result tells of new categories.
        warnings.filterwarnings("ignore", "(?s).* rows hold categories not seen in training")
        table = predictor.encode_features(X)
    if not table.n_rows:
        raise ValueError(f"{name} has no rows, so there is nothing to compare.")
    return table


def _summary_of(predictor: Predictor, reference: Any) -> list[ColumnSummary]:
    """Summarise reference rows as a fit summarises its training rows."""
    model, schema, n_threads = predictor.model, predictor.model.schema, predictor.n_threads
    table, columns = _encode(predictor, reference, "reference"), columns_to_summarise(model)
    features = [
        Feature(j, "number" if schema.columns[j].is_read_as_numbers else "category")
        for j in columns
        if j not in schema.word_numbers
    ] or [Feature(0, "lookup", np.zeros(1), "constant")]
    bins = learn_bins(table, features, schema, 255, n_threads)
    matrix = BinMatrix(schema, features, bins, table.n_rows)
    matrix.fill(table, 0, n_threads)
    alone = Communicator(table.n_rows)
    summary = summarise(columns, matrix, table.all_words(), table.n_rows, alone, n_threads)

    def with_new_categories(part: ColumnSummary) -> ColumnSummary:
        """Count the categories that the model does not know as unusual, and not as missing."""
        if schema.columns[part.column].kind != "category" or not part.n_missing:
            return part
        n_new = len(_new(model, reference, table, part.column))
        return replace(part, n_missing=part.n_missing - n_new, n_unusual=part.n_unusual + n_new)

    return list(map(with_new_categories, summary))
