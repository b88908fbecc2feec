"""Training an isolation forest."""

from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.forest import Forest
from woodlot.algorithms.rounds import WarmStart
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import span_of
from woodlot.data.clock import DAY
from woodlot.data.column_names import names_an_identifier
from woodlot.data.lazy_tuple import special_items
from woodlot.dataset.dataset import Dataset
from woodlot.model.bins import MAX_BINS
from woodlot.tuning.forest_method import ForestMethod

_SPANS_AHEAD = 10
"""A date is far out only if it is this many times training's span after training."""


@dataclass(frozen=True)
class IsolationMethod(ForestMethod):
    features_per_tree: int | float = 1.0
    """A number of features, or a share of them."""

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> Forest:
        n_features, wanted = len(data.matrix.features), self.features_per_tree
        n_drawn = wanted if isinstance(wanted, int) else max(1, int(wanted * n_features))
        settings = replace(
            self.settings,
            draws=self.settings.draws if data.weights is None else "by_weight",
            features_per_tree=n_drawn if n_drawn < n_features else 0,
            expected_up_to=_latest_dates(data.matrix),
        )
        if 0 < len(identifiers := _repeating_identifiers(data)) < n_features:
            data = replace(data, matrix=data.matrix.without(identifiers))
        return Forest(settings, data, earlier)


def _repeating_identifiers(data: Dataset) -> set[int]:
    """Return the features that are named as identifiers, and differ in most of the rows.

    The schema knows an identifier only if no value is repeated or missing.
    """
    matrix, identifiers = data.matrix, set()
    is_varied = 2 * np.diff(matrix.bins.starts) > min(data.n_training, MAX_BINS)
    for j in np.flatnonzero(is_varied).tolist():
        column = matrix.schema.columns[matrix.features[j].column]
        if column.kind == "number" and names_an_identifier(column.name):
            bins = matrix.bins[j]
            if not bins.exact or np.array_equal(bins.bounds, bins.bounds.round()):
                identifiers.add(j)
    return identifiers


def _latest_dates(matrix: BinMatrix) -> tuple[float, ...]:
    """Return how high each feature may rise without being odd. New rows have later dates."""
    if not any(column.kind == "datetime" for _, column in special_items(matrix.schema.columns)):
        return ()
    latest = np.full(len(matrix.features), -np.inf)
    for j, feature in enumerate(matrix.features):
        is_date = matrix.schema.columns[feature.column].kind == "datetime"
        if is_date and not feature.is_derived and len(dates := matrix.bins[j].bounds):
            latest[j] = dates[-1 - len(dates) // 50] + _SPANS_AHEAD * max(span_of(dates), 365 * DAY)
    return tuple(latest.tolist())
