"""The methods that turn raw scores into a classifier's or a regressor's predictions.

Every method that predicts takes an `offset`, which only a boosted model can have been fitted with.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import learn_bins
from woodlot.backend.growing import TreeSettings
from woodlot.backend.keys import sample_rows
from woodlot.backend.predictor import Predictor
from woodlot.backend.training_rows import are_training_rows
from woodlot.data.features import plain_features
from woodlot.data.reading.alignment import check_aligned
from woodlot.data.warning import warn
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.target_reader import read_like, targets_for
from woodlot.estimators.base import Estimator, set_model
from woodlot.finishing.bounds import check_coverage, interval_bounds, time_ahead
from woodlot.finishing.dispersion import calibrate_dispersion
from woodlot.finishing.intervals import MOST_ROWS, calibrate, informative_features
from woodlot.finishing.probabilities import MOST_SCORES, calibrate_probabilities
from woodlot.finishing.quantiles import calibrate_quantiles
from woodlot.model.ensemble import Model
from woodlot.model.updates import without_calibration
from woodlot.tasks import CLASSIFICATION, REGRESSION


class Classifier(ClassifierMixin, Estimator):
    _task = CLASSIFICATION

    @property
    def classes_(self) -> Any:
        """The labels, sorted, in their own type. For a y of several columns, a list of those."""
        model = self._model
        if model.has_several_outputs:
            return [model.classes.copy() for _ in range(model.n_outputs)]
        return model.classes.copy()

    @property
    def n_classes_(self) -> Any:
        """The number of classes. For a y of several columns, a list with a 2 for each."""
        model = self._model
        return [2] * model.n_outputs if model.has_several_outputs else len(model.classes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_several_targets
        return tags

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Return the likeliest class of each row. A tie goes to the first.

        `offset` is for a boosted model that was fitted with one, here and in the other methods.
        By default, it is read from the column that `fit` was given the name of.
        """
        predictor = self._predictor
        return predictor.labels(predictor.scores(predictor.encode(X, offset, checks_batch=True)))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Return each row's probability of each class, in the order of `classes_`.

        For a y of several columns, a list with such an array for each.
        """
        predictor = self._predictor
        return _probabilities(
            predictor, predictor.scores(predictor.encode(X, offset, checks_batch=True))
        )

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Return the natural logarithms of `predict_proba`."""
        chances = self.predict_proba(X, **offset_option(offset))
        with np.errstate(divide="ignore"):
            return list(np.log(chances)) if isinstance(chances, list) else np.log(chances)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return the accuracy on these rows. With several labels, a row must have all right."""
        check_aligned({"X": X, "y": y, "sample_weight": sample_weight})
        from sklearn.metrics import accuracy_score

        predicted = self.predict(X, **offset_option(offset))
        if self._model.has_several_outputs:
            y = targets_for(self._model, FitArguments(X, y)).y
            predicted = predicted == self._model.classes[1]
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Make the probabilities agree with rows that the model was not trained on.

        The log-odds get a slope, and an intercept for each class. With few rows, they change only
        as far as the rows give evidence. `predict` follows the new probabilities. A later call
        replaces the calibration, and `class_weight` does not apply to these rows.
        """
        predictor = replace(self._predictor, model=without_calibration(self._model))
        model, table = predictor.model, predictor.encode(X, offset)
        if not table.n_rows:
            raise ValueError("X has no rows, so there is nothing to calibrate on.")
        truth, kept = read_like(model, FitArguments(X, y, sample_weight))
        table = table if kept is None else table.take(kept)
        if are_training_rows(model, table):
            warn(
                "These look like the training rows, so calibrating on them will make the model too "
                "sure of itself. Use rows that it was not trained on."
            )
        rows = sample_rows(MOST_SCORES // model.n_outputs, len(truth), 0, len(truth))
        truth, table = truth.take(rows), table.take(rows)
        scores = predictor.scores(replace(table, offset=None))
        set_model(self, calibrate_probabilities(model, scores, replace(truth, offset=table.offset)))
        return self


class Regressor(RegressorMixin, Estimator):
    _task = REGRESSION

    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """Return each row's prediction, with a column for each of several targets or quantiles.

        `offset` is for a boosted model that was fitted with one, here and in the other methods.
        By default, it is read from the column that `fit` was given the name of.
        """
        return one_column_flat(self._model, self._predictor.predict(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return R² on these rows, or its mean over several targets."""
        check_aligned({"X": X, "y": y, "sample_weight": sample_weight})
        from sklearn.metrics import r2_score

        if not self._model.task.estimates_y:
            raise ValueError("R² is not for several quantiles. Use woodlot.evaluate.")
        if self._model.task.has_several_targets:
            y = targets_for(self._model, FitArguments(X, y)).y
        predicted = self.predict(X, **offset_option(offset))
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Floats:
        """Return a lower and an upper bound for each row, wider where rows are harder to predict.

        Of new rows like the training rows, about `coverage` have their target between the bounds,
        and the others fall equally on both sides. If no target was negative, no bound is.
        If the model leans on a date, rows later than training get wider intervals.
        With several targets, the result is by row, target and bound. For a model of a
        distribution, the bounds are those of `predict_distribution(X).interval(coverage)`.
        """
        check_coverage(coverage)
        predictor = self._predictor
        model = predictor.model
        if not model.task.estimates_y:
            raise ValueError(
                "A model of several quantiles has no other intervals. Use two columns of predict."
            )
        if not model.has_intervals:
            cause = "was imported" if model.imported_from else "held no rows out"
            cause = "was updated" if model.updated_at else cause
            raise ValueError(
                f"This model {cause}, so it does not know how large its errors are. Call "
                "calibrate(X, y) with rows that it was not trained on."
            )
        table = predictor.encode(X, offset, checks_batch=True)
        scores, targets = predictor.scores(table), range(model.n_outputs)
        bounds = [interval_bounds(predictor, table, scores, k, coverage) for k in targets]
        return one_column_flat(model, np.stack(bounds, axis=1))

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Learn `predict_interval`'s widths from rows that the model was not trained on.

        A model of several quantiles instead shifts each of its predictions by a constant, so that
        the right share of these rows is below each quantile. A model of a distribution multiplies
        every row's dispersion by one factor, which these rows' log score decides.
        """
        predictor = self._predictor
        model, table, n_threads = predictor.model, predictor.encode(X, offset), predictor.n_threads
        if not table.n_rows:
            raise ValueError("X has no rows, so there is nothing to calibrate on.")
        truth, kept = read_like(model, FitArguments(X, y, sample_weight))
        rows = sample_rows(MOST_ROWS, len(truth), 0, len(truth))
        truth, table = truth.take(rows), table.take(rows if kept is None else kept[rows])
        scores = predictor.scores(table)
        if not model.task.estimates_y:
            set_model(self, calibrate_quantiles(model, scores, truth))
            return self
        if model.dispersion:
            set_model(self, calibrate_dispersion(predictor, table, scores, truth))
            return self

        plain = plain_features(model.schema)
        features = [plain[j] for j in informative_features(model, plain)]
        bins = learn_bins(table, features, model.schema, 255, n_threads)
        matrix = BinMatrix(model.schema, features, bins, table.n_rows)
        matrix.fill(table, 0, n_threads)
        seed, negative = self.params_["random_state"], _were_negative(model)
        intervals = calibrate(matrix, predictor.link(scores), truth, negative, seed, n_threads)
        # Rows from among the training dates say nothing new about later ones.
        later = model.later_intervals
        if later and np.mean(time_ahead(later, table, model.schema) > 0) > 0.5:
            later = None
        set_model(self, replace(model, intervals=intervals, later_intervals=later))
        return self


def _probabilities(predictor: Predictor, scores: Floats) -> Any:
    return as_predicted(predictor.model, predictor.link(scores))


def as_predicted(model: Model, answers: Floats) -> Any:
    """Shape the link's answers like those of `predict_proba`, or of a regressor's `predict`."""
    if not model.task.has_classes:
        return one_column_flat(model, answers)
    return (
        [np.column_stack([1 - p, p]) for p in answers.T] if model.has_several_outputs else answers
    )


def one_column_flat(model: Model, by_output: Floats) -> Floats:
    return by_output if model.has_several_outputs else by_output[:, 0]


def _were_negative(model: Model) -> list[bool]:
    """Tell for each target whether the model knows that it can be negative."""
    if not model.intervals:
        return [mean < 0 for mean in model.prior]
    return [known.has_signs and known.zero_shares is None for known in model.intervals]


def offset_option(offset: Any) -> dict[str, Any]:
    """Return `offset` as a keyword only if it is given, since a subclass may take X alone."""
    return {} if offset is None else {"offset": offset}


class FeatureDrawer(Estimator):
    @property
    def max_features_(self) -> int:
        """The number of features that are drawn at each node."""
        features = self._model.fold_models[0].features
        if "max_features" not in self.params_:
            raise AttributeError("max_features_ is not known for an imported model.")
        settings = TreeSettings(criterion="gini", max_features=self.params_["max_features"])
        return settings.features_offered(len(features))


class Staged(Estimator):
    """An estimator in which each round builds on the rounds before it."""

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that the model kept; in a blend, of all its candidates in turn."""
        return self._model.n_rounds

    def _staged_scores(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        predictor = self._predictor
        return predictor.staged_scores(predictor.encode(X, offset))


def _has_one_label(estimator: Estimator) -> bool:
    """Tell whether y had one column. Otherwise, scikit-learn expects no `decision_function`."""
    return not estimator.__sklearn_is_fitted__() or not estimator._model.has_several_outputs


class StagedClassifier(Classifier, Staged):
    @available_if(_has_one_label)
    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Return a score for each row and class, or with two classes, one for the second."""
        return self._decision(self._scores(X, offset))

    @available_if(_has_one_label)
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `decision_function` after each round."""
        return map(self._decision, self._staged_scores(X, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[NDArray[Any]]:
        """Yield `predict` after each round."""
        return map(self._predictor.labels, self._staged_scores(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `predict_proba` after each round."""
        return map(partial(_probabilities, self._predictor), self._staged_scores(X, offset))

    def _decision(self, scores: Floats) -> Floats:
        return scores[:, 0] if self._model.link == "logistic" else scores


class StagedRegressor(Regressor, Staged):
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `predict` after each round."""
        stages = map(self._predictor.link, self._staged_scores(X, offset))
        return (one_column_flat(self._model, stage) for stage in stages)


class ScorePredictor(Staged):
    """An estimator whose prediction is the raw score itself."""

    _takes_several_targets = False

    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """Return each row's score. A higher one means a better rank, or a greater log risk."""
        return self._scores(X, offset)[:, 0]

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `predict` after each round."""
        return (scores[:, 0] for scores in self._staged_scores(X, offset))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
