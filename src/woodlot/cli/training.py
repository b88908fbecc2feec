"""Fitting a model, and scoring it on rows that its trees did not see."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.base import clone

from woodlot.data.schema import TINY_TABLE
from woodlot.dataset.targets import FitArguments
from woodlot.estimators.base import Estimator, fit_settings, model_of, set_model
from woodlot.estimators.fitting import EncodedRows, Fitting, prepare
from woodlot.inspection.arguments import read_columns
from woodlot.inspection.evaluate.cross_validation import (
    Fold,
    default_splitter,
    fit_trial,
    folds_of,
    score_trial,
)
from woodlot.inspection.evaluate.evaluation import Evaluation, evaluate_out_of_sample
from woodlot.inspection.evaluate.expected_loss import with_expected_loss
from woodlot.metrics.metric import metric_label
from woodlot.model.ensemble import Model
from woodlot.training.plan import OutOfSample

Kind = Literal["out-of-bag", "out-of-fold", "held-out", "cross-validated", "later-rows", "new-rows"]

_FOLDS = 5
_MOST_CROSS_VALIDATED = 2_000
"""Up to here, one fold has too few rows for a steady score, and more fits cost little."""
_LATEST_SHARE = 0.15


@dataclass(frozen=True)
class Score:
    kind: Kind
    how: str
    evaluation: Evaluation
    rows: OutOfSample

    @classmethod
    def of(cls, kind: Kind, how: str, estimator: Estimator, rows: OutOfSample) -> Score:
        return cls(kind, how, evaluate_out_of_sample(estimator, rows), rows)


@dataclass(frozen=True)
class Scores:
    main: Score | None
    recurring: Score | None = None
    """If many rows may be copies, the main score is for new rows, and this one is for all."""
    latest: Score | None = None
    """For the latest rows, if the table has a date that training did not go by."""


def fit_and_score(estimator: Estimator, given: FitArguments) -> Scores:
    """Fit the estimator on all the rows, and score it on rows that its trees did not see."""
    fitting = prepare(fit_settings(estimator), given)
    model = fitting.run()
    set_model(estimator, model, fitting.params)
    unseen = fitting.out_of_sample(model)
    recurring = None
    if unseen is None or not len(unseen.rows):
        score = _cross_validate(estimator, given, fitting)
    elif beside_copies := fitting.beside_copies(model):
        how = "each from trial trees that saw no copy of it, since many rows look like copies"
        score = Score.of("new-rows", how, estimator, unseen)
        recurring = _expected_score(estimator, fitting, beside_copies)
        how = f"which holds only if rows will recur as they do in this table, {recurring.how}"
        recurring = replace(recurring, how=how)
    else:
        score = _expected_score(estimator, fitting, unseen)
    if given.time is not None:
        return Scores(score, recurring)
    return Scores(score, recurring, _score_on_latest_rows(estimator, given, fitting.encoded))


def _expected_score(estimator: Estimator, fitting: Fitting, unseen: OutOfSample) -> Score:
    score = own_score(estimator, unseen)
    expected = with_expected_loss(estimator, fitting, unseen, score.evaluation)
    if expected is None:
        return score
    how = (
        f"{_by_fold_models(model_of(estimator))}. The {metric_label(expected.loss)} allows for "
        "their averaging, and for choosing the rounds and weights on these rows"
    )
    return replace(score, how=how, evaluation=expected)


def own_score(estimator: Estimator, unseen: OutOfSample) -> Score:
    """From the rows that the training itself kept from some of the trees."""
    model = model_of(estimator)
    is_forest, has_groups = model.family == "forest", "groups" in model.row_arguments
    also = " (they also chose when to stop)" if estimator.params_.get("n_iter_no_change") else ""
    if "time" in model.row_arguments:
        others = " of other groups" if has_groups else ""
        how = f"in overlapping windows, each from a trial model of earlier rows{others}{also}"
        return Score.of("later-rows", how, estimator, unseen)
    if is_forest:
        how = f"each from the trees that never drew {_unit(model)}"
        if model.n_classes:
            how += " (fewer trees are more often sure and wrong, which overstates the log loss)"
        return Score.of("out-of-bag", how, estimator, unseen)
    if len(model.fold_models) == 1:
        return Score.of("held-out", f"which no tree was grown on{also}", estimator, unseen)
    how = f"{_by_fold_models(model)}{also}. Together they tend to do better"
    return Score.of("out-of-fold", how, estimator, unseen)


def _by_fold_models(model: Model) -> str:
    return f"each from the fold model that held {_unit(model)} out"


def _unit(model: Model) -> str:
    """What is held out with a row."""
    if "groups" not in model.row_arguments:
        return "it"
    return f"its {model.task.wording.group}"


def _cross_validate(estimator: Estimator, given: FitArguments, fitting: Fitting) -> Score | None:
    n_rows = len(fitting.encoded.targets)
    try:
        folds = folds_of(fitting, default_splitter(fitting, min(_FOLDS, n_rows)))
    except ValueError:  # Too few groups or times.
        return None
    kind: Kind = "cross-validated"
    how = f"from trial models in {len(folds)} folds"
    if given.time is not None:
        kind, how = "later-rows", f"from trial models in {len(folds)} windows"
    elif n_rows > _MOST_CROSS_VALIDATED or len(folds) == 1:
        kind, how, folds = "held-out", "from a trial model that was fitted without them", folds[:1]
    if n_rows < 2:
        return None
    return _score_trials(kind, how, estimator, given, fitting.encoded, folds)


def _score_on_latest_rows(
    estimator: Estimator, given: FitArguments, rows: EncodedRows
) -> Score | None:
    """By the date column that the model relies on most."""
    model = model_of(estimator)
    dates = [j for j, column in enumerate(model.schema.columns) if column.kind == "datetime"]
    if not dates or model.n_rows <= TINY_TABLE:
        return None
    column = max(dates, key=model.gain_by_column().__getitem__)
    time = read_columns(model, rows.table, [column])[column]
    is_latest = time > np.nanquantile(time, 1 - _LATEST_SHARE)
    fold = np.flatnonzero(~is_latest), np.flatnonzero(is_latest)
    if not is_latest.any():
        return None
    name = model.schema.names[column]
    how = f"the latest by {name!r}, from a trial model of the rest (see --time)"
    return _score_trials("later-rows", how, estimator, given, rows, [fold])


def _score_trials(
    kind: Kind,
    how: str,
    estimator: Estimator,
    given: FitArguments,
    rows: EncodedRows,
    folds: Sequence[Fold],
) -> Score | None:
    """None where settings that suit all the rows do not suit a part of them."""
    trial = clone(estimator).set_params(verbose=len(folds) == 1 and estimator.params_["verbose"])
    parts = []
    with warnings.catch_warnings(action="ignore"):
        for train, validation in folds:
            try:
                fit_trial(trial, given, rows, train)
            except ValueError:
                return None
            parts.append(score_trial(trial, given, rows, validation))
    # A lone trial's baseline is that of its own rows, which matters on later ones.
    judged = trial if len(folds) == 1 else estimator
    return Score.of(kind, how, judged, OutOfSample.concatenate(parts))
