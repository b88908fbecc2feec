"""The model and the rows that every section of a report reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.targets import Targets
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from woodlot.inspection.arguments import is_additive, read_truth
from woodlot.inspection.evaluate.evaluation import Evaluation, evaluate_scores
from woodlot.inspection.evaluate.scored_rows import ScoredRows, score_table
from woodlot.inspection.printing.abbreviation import short_labels
from woodlot.inspection.trace.retraining import Retraining, prepare_again
from woodlot.model.ensemble import Model
from woodlot.tuning.forest_method import TrainedForest

_MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Inputs:
    estimator: Estimator
    given: FitArguments
    table: Table
    targets: Targets
    row_numbers: NDArray[np.int64]
    """The number by which the reader knows each of the given rows."""

    @cached_property
    def predictor(self) -> Predictor:
        return predictor_of(self.estimator)

    @property
    def model(self) -> Model:
        return self.predictor.model

    @property
    def n_given(self) -> int:
        return self.table.n_rows

    @property
    def is_extra_trees(self) -> bool:
        return isinstance(self.estimator, ExtraTreesClassifier | ExtraTreesRegressor)

    @property
    def is_additive(self) -> bool:
        return is_additive(self.estimator)

    @cached_property
    def column_labels(self) -> list[str]:
        return short_labels(self.model.schema.names)

    @cached_property
    def output_labels(self) -> list[str]:
        return short_labels(self.scored.outputs)

    @cached_property
    def scored(self) -> ScoredRows:
        """The rows, or a sample of them, as the model predicts them."""
        return score_table(self.predictor, self.table, self.targets, _MOST_ROWS)

    @property
    def may_be_training(self) -> bool:
        """Whether the model may have seen these rows' targets."""
        return self.n_given == self.model.n_rows and self.model.task.learns_from_y

    @cached_property
    def training(self) -> Retraining | None:
        """The training, ready for its first round, or None unless these are the training rows."""
        if not self.may_be_training:
            return None
        try:
            return prepare_again(self.estimator, self.given)
        except ValueError:
            return None

    @cached_property
    def evaluated(self) -> ScoredRows:
        """The rows of `scored`, but a forest's training rows as predicted by trees without them."""
        if not (forest := self.training and self.training.forest):
            return self.scored
        unseen = TrainedForest(self.model, forest).out_of_sample(self.model, _MOST_ROWS)
        if unseen is None or not len(unseen.rows):
            return self.scored
        rows, scores = unseen.rows, unseen.scores
        return replace(
            self.scored,
            rows=rows,
            table=self.table.take(rows),
            targets=self.targets.take(rows),
            scores=scores,
            answers=self.predictor.link(scores),
        )

    def evaluation(self, scored: ScoredRows) -> Evaluation:
        dispersions = self.predictor.dispersions(scored.table, scored.scores)
        return evaluate_scores(self.estimator, scored.scores, scored.targets, dispersions)

    def row_labels(self, scored: ScoredRows) -> list[str]:
        return [f"{number:,}" for number in self.row_numbers[scored.rows].tolist()]


def read_inputs(
    estimator: Estimator, given: FitArguments, row_numbers: NDArray[np.int64] | None
) -> Inputs:
    rows, table, targets = read_truth(estimator, replace(given, sample_weight=None), needs_y=False)
    return Inputs(
        estimator, given, table, targets, rows + 1 if row_numbers is None else row_numbers
    )
