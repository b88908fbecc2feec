"""Learning to rank."""

from __future__ import annotations

from typing import Any, Self

from woodlot.data.targets.row_arguments import column_name
from woodlot.dataset.arguments import FitArguments, validation_arguments
from woodlot.dataset.target_reader import read_like, with_queries
from woodlot.estimators.boosting import BOOSTING_RULES, GradientBoosting
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.mixins import ScorePredictor
from woodlot.metrics.ranking import ranking_metrics
from woodlot.tasks import RANKING


class GradientBoostingRanker(ScorePredictor, GradientBoosting):
    """A sum of trees that puts each query's most relevant rows first (LambdaMART on NDCG).

    The preset resolves every parameter that is left at "auto", and `params_` shows the result.
    """

    _task = RANKING
    _rules = BOOSTING_RULES

    @with_hints
    def __init__(
        self,
        *,
        preset: str = "tuned",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | str | None = "auto",
        min_samples_leaf: int | float | str = "auto",
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        subsample: float | str = "auto",
        sampling: str = "auto",
        l2_regularization: float | str = "auto",
        split_gain: str = "auto",
        n_folds: int | str = "auto",
        n_iter_no_change: int | str | None = "auto",
        blend: str | list[str] | None = "auto",
        validation_fraction: float | None = None,
        tol: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    @with_hints
    def fit(  # type: ignore[override]  # It has queries in place of time.
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups_val: Any = None,
        offset: Any = None,
        offset_val: Any = None,
        callbacks: Any = None,
    ) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        y
            Each row's relevance, from 0 for none up to 31. Its gain is 2^y − 1.
        groups, groups_val
            Each row's query, in any order: the name of a column, which is then no feature, or an
            array. It is not a list of the queries' sizes.
        X, sample_weight, X_val, y_val, sample_weight_val, offset, offset_val, callbacks
            As for `GradientBoostingRegressor`.
        """
        given = FitArguments(X, y, sample_weight, offset, groups)
        groups_val = column_name(groups) if groups_val is None else groups_val
        validation = validation_arguments(
            given, X_val, y_val, sample_weight_val, offset_val, groups_val
        )
        return self._fit(given, callbacks, validation)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None
    ) -> float:
        """The queries' mean NDCG@10. By default, `groups` is the column that `fit` was given."""
        given = with_queries(self._model, FitArguments(X, y, sample_weight, groups=groups))
        (truth, rows), scores = read_like(self._model, given), self.predict(X, offset=offset)
        assert truth.groups is not None
        scores = scores if rows is None else scores[rows]
        return ranking_metrics(truth.y, scores, truth.groups, truth.sample_weight)["ndcg"]
