"""Scoring a forest's training rows by the trees that never drew them, after a column changes."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from woodlot.arrays import Floats, Rows
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import Estimator, model_of
from woodlot.inspection.arguments import EncodedColumn, with_columns
from woodlot.inspection.evaluate.learning_curve import Voters, out_of_bag_voters
from woodlot.inspection.explain.column_trees import ColumnTrees
from woodlot.inspection.explain.contributions import has_random_paths
from woodlot.inspection.trace.retraining import prepare_again
from woodlot.model.parts import narrowed


def find_voters(estimator: Estimator, given: FitArguments, kept: Rows, rows: Rows) -> Voters | None:
    """Return, by tree and row, whether the tree never drew the row.

    `kept` are the rows of X that have weight, and `rows` are positions among those. The result is
    None unless the model is a forest with a bootstrap, and X is its training table.
    """
    model = model_of(estimator)
    if model.family != "forest" or model.imported_from or has_random_paths(model):
        return None
    if not estimator.params_["bootstrap"]:
        return None
    # Any weights may be those of training, or only for the score.
    trials = [(given, rows)] * (len(kept) == model.n_rows)
    if given.sample_weight is not None and kept[-1] < model.n_rows:
        trials.append((replace(given, sample_weight=None), kept[rows]))
    for arguments, training_rows in trials:
        with suppress(ValueError), warnings.catch_warnings():
            # Whatever there is to say about the training table was said by `fit`.
            warnings.simplefilter("ignore", UserWarning)
            forest = prepare_again(estimator, arguments).forest
            assert forest is not None
            voters = out_of_bag_voters(forest, model.n_rounds, training_rows)
            return voters if voters.any() else None
    return None


class OutOfBagTrees(ColumnTrees):
    """Scores each row only by the trees that are its `voters`. A row that has none gets NaN."""

    def __init__(self, predictor: Predictor, voters: Voters) -> None:
        super().__init__(predictor)
        self._voters, self._n_voters = voters, voters.sum(axis=0).clip(1)

    def rescorer(
        self, j: int, columns: Sequence[EncodedColumn], table: Table, scores: Floats
    ) -> Callable[[EncodedColumn], Floats]:
        def changed(values: EncodedColumn, read: Sequence[int]) -> Table:
            return with_columns(table, [values if k == j else columns[k] for k in read])

        if not self._has_few_trees[j]:
            every = range(len(columns))
            return lambda values: self._predictor.scores_among(changed(values, every), self._voters)
        model, [(by_column, trees)] = self._predictor.model, self._pairs
        forest, chosen = model.fold_models[0], trees[by_column == j]
        part, read = narrowed(model, replace(forest, trees=forest.trees.take(chosen)))
        predictor, voters = replace(self._predictor, model=part), self._voters[chosen]
        share = voters.sum(axis=0) / self._n_voters

        def share_of_score(values: EncodedColumn) -> Floats:
            means = predictor.scores_among(changed(values, read), voters)
            return np.nan_to_num(means) * share[:, None]

        before = share_of_score(columns[j])
        return lambda values: scores + (share_of_score(values) - before)
