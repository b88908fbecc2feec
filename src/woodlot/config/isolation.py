"""The isolation forest's configuration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from woodlot.algorithms.forest import ForestSettings
from woodlot.backend.growing import TreeSettings
from woodlot.config.config import Config, Plan
from woodlot.data.column_names import names_an_identifier
from woodlot.data.features import Feature, calendar_features, plain_features
from woodlot.data.lazy_tuple import special_items
from woodlot.data.schema import Schema
from woodlot.data.warning import warn
from woodlot.dataset.shape import Shape
from woodlot.finishing.contamination import flag_short_paths
from woodlot.model.bins import MAX_BINS
from woodlot.tuning.isolation import IsolationMethod

_USUAL_DRAWS = 256
_ROWS_BINNED_PER_DRAW = 16
"""Trees draw from a sample of this many times their size, in which each value has its own bin."""


@dataclass(frozen=True, eq=False, kw_only=True)
class IsolationConfig(Config):
    n_estimators: int
    max_samples: int | float | Literal["auto"]
    max_features: int | float
    bootstrap: bool

    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: int | float = 1
    min_samples_split: int | float = 2
    min_impurity_decrease: float = 0.0
    max_bins: int = MAX_BINS

    def resolve(self, shape: Shape) -> Plan[Any]:
        n_draws, features = self._count_draws(shape.n_rows), _features(shape.schema)
        tree = TreeSettings(
            criterion="squared_error",
            max_depth=math.ceil(math.log2(max(n_draws, 2))),
            max_features=1,
            shuffle_features=True,
            random_thresholds=True,
            cuts_by_value=True,
        )
        settings = ForestSettings(
            family="forest",
            question="anomaly",
            tree=tree,
            seed=self.random_state,
            n_rounds=self.n_estimators,
            n_draws=n_draws,
            draws="by_weight" if self.bootstrap else "distinct",
            link="exp",
        )
        method = IsolationMethod(settings, features_per_tree=self.max_features)
        # A sample that takes no account of the weights could miss the rows that matter.
        most_rows = (
            None if shape.has_weights else _ROWS_BINNED_PER_DRAW * max(n_draws, _USUAL_DRAWS)
        )
        config = replace(self, max_samples=n_draws)
        return Plan(config, features, method, [flag_short_paths], most_rows)

    def _count_draws(self, n_rows: int) -> int:
        if self.max_samples == "auto":
            return min(_USUAL_DRAWS, n_rows)
        if isinstance(self.max_samples, float):
            return max(1, int(self.max_samples * n_rows))
        if self.max_samples > n_rows:
            warn(f"max_samples={self.max_samples} is more than X's {n_rows} rows, so all are used.")
        return min(self.max_samples, n_rows)


def _features(schema: Schema) -> Sequence[Feature]:
    """Return few features for each column, since every feature is cut equally often.

    A text gives its number of known words. A column that numbers the rows gives nothing, since the
    first and last rows are not odd.
    """
    features, columns = plain_features(schema), dict(special_items(schema.columns))
    counters = {j for j, c in columns.items() if c.is_identifier and names_an_identifier(c.name)}
    if not counters and not any(c.kind in ("text", "datetime") for c in columns.values()):
        return features
    kept = [f for f in features if f.reading != "word" and f.column not in counters]
    parts = [f for f in calendar_features(schema) if f.reading in ("weekday", "hour")]
    return (*kept, *parts) or features
