"""Trial models, each fitted on some of a table's rows and scored on others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from woodlot.arrays import Rows
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import (
    TRAIN,
    VALIDATE,
    CopyTrials,
    KFold,
    Splitter,
    TimeWindows,
)
from woodlot.dataset.targets import FitArguments
from woodlot.estimators.base import Estimator, fit_settings, predictor_of, set_model
from woodlot.estimators.fitting import EncodedRows, Fitting, prepare
from woodlot.training.plan import OutOfSample

Fold = tuple[Rows, Rows]
"""The training and the validation rows, as positions among those of positive weight."""


def default_splitter(fitting: Fitting, n_folds: int) -> Splitter:
    """Choose folds whose validation rows are new, even where the table has copies."""
    data = fitting.training.data
    if data.targets.time is not None:
        return TimeWindows(n_folds, refits=False)
    copies = find_copies(data)
    return CopyTrials(copies, n_folds, n_folds) if copies else KFold(n_folds, n_folds)


def folds_of(fitting: Fitting, splitter: Splitter) -> list[Fold]:
    splits = splitter.split(fitting.training.data, key_for(fitting.plan.seed, Purpose.TRIALS))
    folds = ((split.rows(TRAIN), split.rows(VALIDATE)) for split in splits)
    return [fold for fold in folds if len(fold[1])]


def fit_trial(estimator: Estimator, given: FitArguments, rows: EncodedRows, train: Rows) -> None:
    """A weight of 0 drops a row, copies no table, and keeps a class that only other rows have."""
    weights, own = np.zeros(rows.n_given), rows.targets.sample_weight
    weights[rows.as_given(train)] = 1.0 if own is None else own[train]
    fitting = prepare(fit_settings(estimator), replace(given, sample_weight=weights))
    set_model(estimator, fitting.run(), fitting.params)


def score_trial(
    estimator: Estimator, given: FitArguments, rows: EncodedRows, validation: Rows
) -> OutOfSample:
    predictor = replace(predictor_of(estimator), refuses_new_rows=False)
    positions = rows.as_given(validation)
    scores = predictor.scores(predictor.encode(given.X, given.offset).take(positions))
    return OutOfSample(positions, scores, rows.targets.take(validation))
