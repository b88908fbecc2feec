"""Learning to rank."""

from typing import Any, Self

from woodlot.data.targets.row_arguments import column_name
from woodlot.dataset.arguments import FitArguments, validation_arguments
from woodlot.dataset.target_reader import read_like, with_queries
from woodlot.estimators.boosting import GradientBoosting
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.constructors import with_parameters
from woodlot.estimators.mixins import ScorePredictor
from woodlot.metrics.ranking import ranking_metrics
from woodlot.tasks import RANKING


@with_parameters
class GradientBoostingRanker(ScorePredictor, GradientBoosting):
    """A sum of trees that puts each query's most relevant rows first (LambdaMART on NDCG).

    The preset gives a value to every parameter that is left at "auto". `params_` holds the values
    that fit the same model again, and `woodlot.describe` gives each candidate's settings.
    """

    _task = RANKING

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
        checkpoint: Any = None,
    ) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        y
            Each row's relevance, from 0 for none up to 31. Its gain is 2^y − 1.
        groups, groups_val
            Each row's query, in any order: the name of a column, which is then no feature, or an
            array. It is not a list of the queries' sizes.
        X, sample_weight, X_val, y_val, sample_weight_val, offset, offset_val, callbacks, checkpoint
            As for `GradientBoostingRegressor`.
        """
        given = FitArguments(X, y, sample_weight, offset, groups)
        groups_val = column_name(groups) if groups_val is None else groups_val
        validation = validation_arguments(
            given, X_val, y_val, sample_weight_val, offset_val, groups_val
        )
        return self._fit(given, callbacks, validation, checkpoint)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None
    ) -> float:
        """Return the queries' mean NDCG@10. By default, `groups` is the column that `fit` had."""
        given = with_queries(self._model, FitArguments(X, y, sample_weight, groups=groups))
        (truth, rows), scores = read_like(self._model, given), self.predict(X, offset=offset)
        assert truth.groups is not None
        scores = scores if rows is None else scores[rows]
        return ranking_metrics(truth.y, scores, truth.groups, truth.sample_weight)["ndcg"]
