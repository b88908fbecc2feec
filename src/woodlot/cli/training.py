"""Fitting a model, and scoring it on rows that its trees did not see."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from sklearn.base import clone

from woodlot.backend.core_table import read_numbers
from woodlot.data.schema import TINY_TABLE, Schema
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.pieces import KeptRows
from woodlot.estimators.base import Estimator, fit_estimator, model_of
from woodlot.fit import FitResult, OneMachine
from woodlot.inspection.evaluate.cross_validation import (
    Fold,
    default_splitter,
    fit_trial,
    folds_of,
    score_trial,
)
from woodlot.inspection.evaluate.evaluation import Evaluation, evaluate_out_of_sample
from woodlot.streaming import PieceByPiece, TableInPieces

Kind = Literal[
    "out-of-bag", "out-of-fold", "held-out", "cross-validated", "later-rows", "new-rows", "labelled"
]

_FOLDS = 5
_MOST_CROSS_VALIDATED = 2_000
"""The most rows for which one fold is too small for a steady score, and more fits cost little."""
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
class Flagged:
    """How many of the training rows have an anomaly score above the threshold."""

    n_rows: int
    n_flagged: int
    threshold: float


@dataclass(frozen=True)
class Scores:
    main: Score | None
    recurring: Score | None = None
    """The score for all rows, if many may be copies. The main score is then for new rows."""
    latest: Score | None = None
    """The score for the latest rows, if the table has a date that training did not go by."""
    flagged: Flagged | None = None


def fit_and_score(
    estimator: Estimator, given: FitArguments, checkpoint: Path | None = None
) -> Scores:
    """Fit the estimator on all the rows, and score it on rows that its trees did not see."""
    machine = PieceByPiece(given) if isinstance(given.X, TableInPieces) else OneMachine(given)
    result = fit_estimator(estimator, machine, n_out_of_sample=None, checkpoint=checkpoint)
    rows = machine.encoded[0] if isinstance(machine, OneMachine) else machine.kept
    unseen, folds = result.out_of_sample, []
    if result.trained and (unseen is None or not len(unseen.rows)):
        folds = _folds_for_trials(estimator, result.trained.data)
    # The scores and the trials need the memory that the bins and the training's state have.
    result = replace(result, trained=None)
    scores = scores_of(estimator, result)
    if folds:
        scores = Scores(_cross_validate(estimator, given, rows, folds))
    # No trial can score effects, since a row's effect is never seen.
    if given.time is not None or given.treatment is not None:
        return scores
    return replace(scores, latest=_score_on_latest_rows(estimator, given, rows))


def scores_of(estimator: Estimator, result: FitResult) -> Scores:
    """Score the rows that the training itself kept from some of the trees, if there are any."""
    unseen = result.out_of_sample
    if unseen is None or not len(unseen.rows):
        return Scores(None)
    if result.beside_copies is None:
        return Scores(_held_out_score(estimator, unseen))
    how = "each from trial trees that saw no copy of it, since many rows look like copies"
    recurring = _held_out_score(estimator, result.beside_copies)
    proviso = f"which holds only if rows will recur as they do in this table, {recurring.how}"
    return Scores(Score.of("new-rows", how, estimator, unseen), replace(recurring, how=proviso))


def _held_out_score(estimator: Estimator, unseen: OutOfSample) -> Score:
    model = model_of(estimator)
    is_forest, has_groups = model.family == "forest", "groups" in model.row_arguments
    also = " (they also chose when to stop)" if estimator.params_.get("n_iter_no_change") else ""
    if "time" in model.row_arguments:
        others = " of other groups" if has_groups else ""
        how = f"in overlapping windows, each from a trial model of earlier rows{others}{also}"
        return Score.of("later-rows", how, estimator, unseen)
    unit = f"its {model.task.wording.group}" if has_groups else "it"
    if is_forest:
        how = f"each from the trees that never drew {unit}"
        if model.n_classes:
            how += " (fewer trees are more often sure and wrong, which overstates the log loss)"
        return Score.of("out-of-bag", how, estimator, unseen)
    if len(model.fold_models) < estimator.params_["n_folds"]:
        how = f"each from a trial model that held {unit} out{also}"
        return Score.of("out-of-fold", how, estimator, unseen)
    if len(model.fold_models) == 1:
        return Score.of("held-out", f"which no tree was grown on{also}", estimator, unseen)
    how = f"each from the fold model that held {unit} out{also}"
    return Score.of("out-of-fold", f"{how}. Together they tend to do better", estimator, unseen)


def _folds_for_trials(estimator: Estimator, data: Dataset) -> list[Fold]:
    n_rows, seed = len(data.targets), estimator.params_["random_state"]
    try:
        folds = folds_of(data, default_splitter(data, min(_FOLDS, n_rows)), seed)
    except ValueError:  # Too few groups or times.
        return []
    if n_rows < 2:
        return []
    return folds[:1] if n_rows > _MOST_CROSS_VALIDATED and data.targets.time is None else folds


def _cross_validate(
    estimator: Estimator, given: FitArguments, rows: KeptRows, folds: Sequence[Fold]
) -> Score | None:
    kind: Kind = "cross-validated"
    how = f"from trial models in {len(folds)} folds"
    if given.time is not None:
        kind, how = "later-rows", f"from trial models in {len(folds)} windows"
    elif len(folds) == 1:
        kind, how = "held-out", "from a trial model that was fitted without them"
    return _score_trials(kind, how, estimator, given, rows, folds)


def _score_on_latest_rows(
    estimator: Estimator, given: FitArguments, rows: KeptRows
) -> Score | None:
    """Score a trial on the latest rows, by the date column that the model relies on most."""
    model = model_of(estimator)
    dates = [j for j, column in enumerate(model.schema.columns) if column.kind == "datetime"]
    if not dates or model.n_rows <= TINY_TABLE:
        return None
    column = max(dates, key=model.gain_by_column().__getitem__)
    name, schema = model.schema.names[column], Schema([model.schema.columns[column]], named=True)
    dated = schema.encode(given.X[[name]])
    time = read_numbers(dated if rows.rows is None else dated.take(rows.rows), 0, schema)
    is_latest = time > np.nanquantile(time, 1 - _LATEST_SHARE)
    fold = np.flatnonzero(~is_latest), np.flatnonzero(is_latest)
    if not is_latest.any():
        return None
    how = f"the latest by {name!r}, from a trial model of the rest (see --time)"
    return _score_trials("later-rows", how, estimator, given, rows, [fold])


def _score_trials(
    kind: Kind,
    how: str,
    estimator: Estimator,
    given: FitArguments,
    rows: KeptRows,
    folds: Sequence[Fold],
) -> Score | None:
    """Score a trial for each fold, or return None if the settings do not suit fewer rows."""
    like = clone(estimator).set_params(verbose=len(folds) == 1 and estimator.params_["verbose"])
    parts = []
    with warnings.catch_warnings(action="ignore"):
        for train, validation in folds:
            try:
                trial = fit_trial(like, given, rows, train)
            except ValueError:
                return None
            parts.append(score_trial(trial, given, rows, validation))
    # A lone trial's baseline is that of its own rows, which matters on later ones.
    evaluated = trial if len(folds) == 1 else estimator
    return Score.of(kind, how, evaluated, OutOfSample.concatenate(parts))
