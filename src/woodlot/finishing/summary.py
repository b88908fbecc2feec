"""Summarising the training columns from their bins, for `drift` and the warning of `predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.backend.keys import sample_rows
from woodlot.data.column import Column
from woodlot.data.features import ORDER, Feature
from woodlot.data.lazy_tuple import LazyTuple
from woodlot.data.text.words import Words
from woodlot.dataset.dataset import Dataset
from woodlot.finishing.histograms import Counts, histograms
from woodlot.model.ensemble import Model
from woodlot.model.summary import ColumnSummary

_MOST_COLUMNS = 250
_MOST_ROWS = 10_000
"""The size of the sample in which numbers are counted."""
_FEWEST_UPDATE_ROWS = 100
"""An update on fewer rows says too little to replace the summary of a longer table."""
_MOST_KEYS, _FEWEST_WITH_KEY = 30, 20
"""The most categories or terms that are counted singly, and the fewest rows that each must have."""


def with_summary(model: Model, data: Dataset, earlier: Model | None) -> Model:
    """Add a summary of the training rows. After an update, its ranges cover earlier rows too."""
    columns, n_rows = columns_to_summarise(model), data.training_rows.stop
    communicator = replace(data.communicator, total_rows=data.n_training)
    summary = summarise(columns, data.matrix, data.texts, n_rows, communicator, data.n_threads)
    if earlier and (other := list(earlier.summary or ())):
        if data.n_training < min(_FEWEST_UPDATE_ROWS, other[0].n_rows):
            summary, other = other, summary
        numbers = {p.column: p for p in other if model.schema.columns[p.column].is_read_as_numbers}
        summary = [_covering(part, numbers.get(part.column)) for part in summary]
    return replace(model, summary=tuple(summary))


def columns_to_summarise(model: Model) -> list[int]:
    """Choose all the columns, or in a wide table, those that the model uses most."""
    columns = model.schema.columns
    if len(columns) <= _MOST_COLUMNS:
        return [j for j, column in enumerate(columns) if column.kind != "ignored"]
    gains = model.gain_by_column()
    used = np.flatnonzero(gains > 0)
    return sorted(used[np.argsort(-gains[used], kind="stable")[:_MOST_COLUMNS]].tolist())


def summarise(
    columns: Sequence[int],
    matrix: BinMatrix,
    texts: Mapping[int, Words],
    n_rows: int,
    communicator: Communicator,
    n_threads: int,
) -> list[ColumnSummary]:
    """Summarise these columns over the first `n_rows` rows of each worker's matrix."""
    schema, features = matrix.schema, _plain_positions(matrix.features, columns)
    summaries = [
        _of_text(j, texts[j], len(schema.columns[j].words), n_rows, communicator)
        for j in columns
        if j in texts
    ]
    numbers = [j for j in features if schema.columns[j].is_read_as_numbers]
    rows = sample_rows(_MOST_ROWS, communicator.total_rows, communicator.first_row, n_rows)
    sample = matrix.bins_at([features[j] for j in numbers], rows, n_threads)
    sampled = dict(zip(numbers, sample, strict=True))
    # Categories are counted in all rows, since the rarest tell how often new ones will appear.
    local = [
        np.bincount(
            sampled[j] if j in sampled else matrix.column(k)[:n_rows],
            minlength=matrix.count_bins(k),
        )
        for j, k in features.items()
    ]
    totals = communicator.sum(np.concatenate([np.empty(0, np.int64), *local]))
    ends = np.cumsum([len(counts) for counts in local], dtype=np.int64)
    by_bin = dict(zip(features, np.split(totals, ends)[:-1], strict=True))
    summaries += histograms(
        numbers, [matrix.bins[features[j]] for j in numbers], [by_bin[j] for j in numbers]
    )
    for j in by_bin.keys() - sampled:
        column, bins = schema.columns[j], matrix.bins[features[j]]
        if matrix.features[features[j]].label != ORDER:
            summaries.append(_of_categories(j, column, by_bin[j]))
        elif bins.exact:
            by_rank = np.zeros(len(column.ranks), np.int64)
            by_rank[bins.bounds.astype(np.intp)] = by_bin[j][1:]
            by_code = np.concatenate([by_bin[j][:1], by_rank[list(column.ranks)]])
            summaries.append(_of_categories(j, column, by_code))
    return sorted(summaries, key=lambda summary: summary.column)


def _plain_positions(features: Sequence[Feature], columns: Sequence[int]) -> dict[int, int]:
    """Return the position of the feature that reads each column as it is. A text has none."""
    wanted = set(columns)
    positions = columns if isinstance(features, LazyTuple) else range(len(features))
    return {
        feature.column: k
        for k in positions
        if (feature := features[k]).column in wanted
        and not (feature.is_derived or feature.reading == "word")
    }


def _of_categories(j: int, column: Column, by_bin: Counts) -> ColumnSummary:
    """Summarise categories. New ones are as likely as those seen once (Good and Turing)."""
    by_code, n_without_code = by_bin[1:], len(column.categories) - column.n_codes
    n_single = min(int(np.count_nonzero(by_code == 1)) + n_without_code, int(by_code.sum()))
    return ColumnSummary(j, int(by_bin.sum()), int(by_bin[0]), n_single, *_commonest(by_code))


def _of_text(
    column: int, words: Words, n_terms: int, n_rows: int, communicator: Communicator
) -> ColumnSummary:
    """Summarise a text. A term of two rows would not be known if one of them were new."""
    starts = words.starts[: n_rows + 1]
    terms = words.words[: starts[-1]]
    by_term = communicator.sum(np.bincount(terms, minlength=n_terms))
    commonest_terms = terms[starts[:-1][np.diff(starts) > 0]]
    local = [n_rows - len(commonest_terms), np.count_nonzero(by_term[commonest_terms] <= 2)]
    n_missing, n_rare = communicator.sum(np.array(local, np.int64)).tolist()
    return ColumnSummary(column, communicator.total_rows, n_missing, n_rare, *_commonest(by_term))


def _commonest(counts: Counts) -> tuple[Floats, Counts]:
    common = np.flatnonzero(counts >= _FEWEST_WITH_KEY)
    kept = np.sort(common[np.argsort(-counts[common], kind="stable")[:_MOST_KEYS]])
    return kept.astype(np.float64), counts[kept]


def _covering(summary: ColumnSummary, other: ColumnSummary | None) -> ColumnSummary:
    """Widen a summary's range to include that of another summary of numbers, where it is known."""
    if other is None:
        return summary
    ends = np.append(summary.keys, other.keys[np.isfinite(other.keys)])
    return replace(summary, keys=np.concatenate([[ends.min()], summary.keys[1:-1], [ends.max()]]))
