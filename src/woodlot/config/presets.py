"""Boosting's presets: the values that each gives the parameters that are left at "auto"."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from woodlot.config.config import Config
from woodlot.dataset.shape import Shape
from woodlot.metrics.distributions import FAMILIES

AUTOMATIC = (
    *("n_estimators", "learning_rate", "max_depth", "max_leaf_nodes", "min_samples_leaf"),
    *("max_features", "max_bins", "subsample", "l2_regularization", "split_gain", "n_folds"),
    "n_iter_no_change",
)
"""The parameters that a preset has values for."""
VARIED = (
    "learning_rate",
    "max_leaf_nodes",
    "max_features",
    "l2_regularization",
    "min_samples_leaf",
    "n_iter_no_change",
)
"""The parameters in which a blend's candidates may differ."""

_FEWEST_QUERIES = 10
_FEWEST_BLENDED_ROWS = 100
_MOST_BLENDED_ROWS = 100_000
"""The default blends no larger table, since the first candidate is then seldom bettered."""
_FEWEST_ROWS_TO_SAMPLE = 500_000
_ROWS_SAMPLED = 150_000
_COMPACT_SPEED = 2.0
_PACE_OF_DISTRIBUTIONS = 2.0, 20
"""The factor on the learning rate, and the patience in rounds."""
_USUAL_PAIRS = 10
_MOST_ROWS_FOR_TEN_FOLDS = 3_000
_MOST_FINELY_BINNED_CELLS = 250_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PresetConfig(Config):
    """Boosting's parameters. Any that is not `given` has the textbook's value until `filled`."""

    given: frozenset[str]
    """The parameters that the user did not leave at "auto"."""
    preset: Literal["tuned", "best", "compact", "additive", "textbook"]
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = 3
    max_leaf_nodes: int | None = None
    min_samples_leaf: int | float = 1
    max_features: int | float | str | None = None
    max_bins: int = 255
    subsample: float = 1.0
    l2_regularization: float = 0.0
    split_gain: Literal["newton", "squared_error"] = "squared_error"
    n_folds: int = 1
    n_iter_no_change: int | None = None
    sampling: Literal["uniform", "gradient"] = "uniform"
    blend: Sequence[str] | None = None
    """The parameters that a blend's candidates may change, or None if there is no blend."""
    n_interactions: int = 0
    """The most pairs of features that an additive model may have."""
    validation_fraction: float | None
    loss: str | Callable[..., Any] | None = None
    quantile: float | list[float] | None = None

    @classmethod
    def of(cls, params: Mapping[str, Any], **others: Any) -> Self:
        may_be_automatic = *AUTOMATIC, "sampling", "blend", "n_interactions"
        automatic = {name for name in may_be_automatic if params[name] == "auto"}
        given = {name: value for name, value in params.items() if name not in automatic}
        return super().of(given, given=frozenset(given), **others)

    def validates(self, shape: Shape) -> bool:
        """Tell whether the fit will have validation rows."""
        holds_rows_out = self.n_folds > 1 or self.n_iter_no_change
        return bool(holds_rows_out or shape.has_validation or shape.given_splits)

    def filled(self, shape: Shape) -> Self:
        """Give a value to each parameter that was left at "auto"."""
        if self.n_interactions and self.preset != "additive":
            raise ValueError(
                f"n_interactions is for preset='additive', but the preset is {self.preset!r}. To "
                "limit the interactions of other trees, use interaction_cst."
            )
        config = self._with_folds_of_other_arguments(shape)
        if self.preset != "textbook":
            kept = {name: getattr(config, name) for name in AUTOMATIC if name in config.given}
            config = config._tuned(shape)
            if self.preset == "additive":
                config = config._additive(shape)
            config = replace(config, **kept)
        elif self.max_leaf_nodes and "max_depth" not in self.given:
            config = replace(config, max_depth=None)
        return config._with_sampling(shape)._with_blend(shape)

    def _with_folds_of_other_arguments(self, shape: Shape) -> Self:
        """Treat the number of folds as given, if `cv` or `validation_fraction` implies one."""
        config, given = self, self.given | {"n_folds"}
        if self.validation_fraction is not None:
            config = replace(self, given=given)
        if shape.given_splits is None:
            return config
        n_splits = len(shape.given_splits.splits)
        if "n_folds" in config.given and self.n_folds != n_splits:
            raise ValueError(
                f"cv has {n_splits} splits, but n_folds={self.n_folds}. Give only one."
            )
        return replace(self, n_folds=n_splits, given=given)

    def _tuned(self, shape: Shape) -> Self:
        """Return the values of any preset but the textbook's. docs/default.md gives the reasons."""
        n_rows, n_columns = shape.n_rows, len(shape.schema.columns)
        many_classes = shape.n_classes > 2
        # A ranker holds out and draws whole queries.
        is_tiny = shape.is_tiny or (shape.task.has_queries and shape.n_groups < _FEWEST_QUERIES)
        # A hundred unchecked rounds on a few rows would spoil a model that is being updated.
        is_tiny = is_tiny and not self.n_fitted_rounds
        counts_rounds = "n_estimators" in self.given or (
            is_tiny and not (shape.has_validation or shape.given_splits)
        )
        speed, usual_patience = shape.task.pace(shape.n_classes)
        if isinstance(self.loss, str) and self.loss in FAMILIES and self.preset == "tuned":
            # The last small gains in the mean do little for a whole distribution.
            speed, usual_patience = _PACE_OF_DISTRIBUTIONS
        patience = None if counts_rounds else usual_patience
        if "n_iter_no_change" in self.given:
            patience = self.n_iter_no_change
        rate = speed * max(0.03, 0.05 * (n_rows / 20_000) ** 0.25)
        rate = min(rate, 0.2)
        if self.preset == "compact":
            rate = min(_COMPACT_SPEED * rate, 0.3)
        share = min(0.5, max(0.05, 2.5 / math.sqrt(n_columns)))
        if shape.has_time:
            # Offered few features, a split settles for one that only stands in for the date.
            share = 1.0 if n_columns == 1 else 1.8 * share
        n_folds = self._count_folds(shape, counts_rounds, is_tiny)
        averages_folds = bool(patience) and n_folds > 1 and not shape.has_time
        is_small = n_rows * max(n_columns, 20) <= _MOST_FINELY_BINNED_CELLS
        return replace(
            self,
            n_estimators=self.n_fitted_rounds + (2000 if patience else 100),
            learning_rate=round(rate, 3) if patience else 0.1,
            max_depth=None,
            max_leaf_nodes=63 if n_rows > (10_000 if many_classes else 100_000) else 31,
            min_samples_leaf=1 if is_tiny else self._rows_in_a_leaf(n_rows),
            max_features=1.0 if is_tiny else round(share, 2),
            max_bins=1023 if is_small and averages_folds else 255,
            subsample=1.0 if is_tiny else 0.9,
            l2_regularization=0.1 if many_classes and not is_tiny else 1.0,
            split_gain="newton",
            n_folds=n_folds,
            n_iter_no_change=patience,
        )

    def _additive(self, shape: Shape) -> Self:
        """Change the tuned values to suit trees of one feature, each of which explains little."""
        patience, n_pairs = self.n_iter_no_change, self.n_interactions
        if "n_interactions" not in self.given:
            n_pairs = 0 if shape.is_tiny else _USUAL_PAIRS
        return replace(
            self,
            n_estimators=self.n_fitted_rounds + (3000 if patience else 100),
            learning_rate=min(0.3, 2 * self.learning_rate),
            max_leaf_nodes=3,
            max_bins=255,
            subsample=1.0 if shape.is_tiny else 0.7,
            n_interactions=n_pairs,
        )

    def _count_folds(self, shape: Shape, counts_rounds: bool, is_tiny: bool) -> int:
        is_best = self.preset == "best" and not is_tiny
        if shape.has_validation or (counts_rounds and (self.warm_start or not is_best)):
            return 1
        if self.warm_start:
            return 5 if shape.has_time else self._folds_to_continue(shape)
        if shape.n_rows > 200_000:
            return 5 if shape.has_time or is_best else 1
        has_few_groups = "groups" in shape.row_arguments and shape.n_groups < 10
        # A small table gains from fold models that each see more of it.
        is_small = self.preset == "additive" and shape.n_rows <= _MOST_ROWS_FOR_TEN_FOLDS
        wants_ten = is_best or (is_small and shape.n_rows >= _FEWEST_BLENDED_ROWS)
        return 10 if wants_ten and not (shape.has_time or has_few_groups) else 5

    def _folds_to_continue(self, shape: Shape) -> int:
        """Return the fitted model's number of fold models, if each can have rows of its own."""
        n_units = shape.n_groups if "groups" in shape.row_arguments else shape.n_rows
        is_possible = 1 < self.n_fitted_folds <= n_units and shape.n_rows <= 200_000
        return self.n_fitted_folds if is_possible else 1

    def _rows_in_a_leaf(self, n_rows: int) -> int:
        """Return a leaf's least size. Its quantile is biased unless some rows lie beyond it."""
        if self.quantile is None or self.loss == "huber":
            return 5
        tail = float(min(np.min(self.quantile), 1 - np.max(self.quantile)))
        # Leaves that suited the outermost of several quantiles would be too coarse for the rest.
        n_beyond = 1.5 if np.size(self.quantile) > 1 else 4
        return max(5, min(n_rows // 20, round(n_beyond / tail)))

    def _with_sampling(self, shape: Shape) -> Self:
        is_free = not self.given & {"sampling", "subsample"} and not shape.task.has_queries
        is_large = (
            self.preset not in ("best", "textbook") and shape.n_rows >= _FEWEST_ROWS_TO_SAMPLE
        )
        if not (self.sampling == "gradient" or (is_free and is_large)):
            return self
        if shape.task.has_queries:
            raise ValueError("sampling='gradient' draws rows, but a ranker draws whole queries.")
        if "subsample" in self.given:
            return self
        share = round(min(0.5, max(0.1, _ROWS_SAMPLED / shape.n_rows)), 2)
        return replace(self, sampling="gradient", subsample=share)

    def _with_blend(self, shape: Shape) -> Self:
        blend, is_best = self.blend, self.preset == "best"
        if "blend" not in self.given and shape.n_rows >= _FEWEST_BLENDED_ROWS:
            # The default has one candidate wherever a user may be counting the rounds.
            stops_on_folds = self.n_folds > 1 and self.n_iter_no_change
            is_free = stops_on_folds and "n_estimators" not in self.given
            if is_best or (is_free and shape.n_rows <= _MOST_BLENDED_ROWS):
                blend = [name for name in VARIED if name not in self.given]
        if is_best and blend is not None and not self.n_fitted_rounds:
            if self.warm_start:
                raise ValueError(
                    "A fit with warm_start=True makes no blend, which preset='best' needs. Set "
                    "warm_start=True after the first fit."
                )
            if not self.validates(shape):
                raise ValueError(
                    "preset='best' needs validation rows to choose by. Raise n_folds, or pass "
                    "X_val."
                )
        # These cases are no error, so that a blend's `params_` can be changed into one model's.
        can_blend = self.preset != "textbook" and not self.warm_start and self.validates(shape)
        return replace(self, blend=blend if can_blend else None)
