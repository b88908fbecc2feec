"""Trial models, each fitted on some of a table's rows and scored on others."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone

from woodlot.arrays import Rows
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.pieces import KeptRows
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import (
    TRAIN,
    VALIDATE,
    CopyTrials,
    KFold,
    Splitter,
    TimeWindows,
)
from woodlot.estimators.base import Estimator, fit_estimator, predictor_of
from woodlot.streaming import in_pieces, run_on_one_machine, with_weights

Fold = tuple[Rows, Rows]
"""The training and the validation rows, as positions among those of positive weight."""


def default_splitter(data: Dataset, n_folds: int) -> Splitter:
    """Choose folds whose validation rows are new, even where the table has copies."""
    if data.targets.time is not None:
        return TimeWindows(n_folds, refits=False)
    copies = find_copies(data)
    return CopyTrials(copies, n_folds, n_folds) if copies else KFold(n_folds, n_folds)


def folds_of(data: Dataset, splitter: Splitter, seed: int) -> list[Fold]:
    splits = splitter.split(data, key_for(seed, Purpose.TRIALS))
    folds = ((split.rows(TRAIN), split.rows(VALIDATE)) for split in splits)
    return [fold for fold in folds if len(fold[1])]


def fit_trial(like: Estimator, given: FitArguments, rows: KeptRows, train: Rows) -> Estimator:
    """Fit a clone of an estimator on these rows.

    The others get a weight of 0, which copies no table and keeps a class that only they have.
    """
    trial, weights, known = clone(like), np.zeros(rows.n_given), rows.targets.sample_weight
    weights[rows.as_given(train)] = 1.0 if known is None else known[train]
    given = with_weights(given, weights)
    del weights  # A large table has put them on disk.
    run_on_one_machine(partial(fit_estimator, trial), given)
    return trial


def score_trial(
    estimator: Estimator, given: FitArguments, rows: KeptRows, validation: Rows
) -> OutOfSample:
    predictor = replace(predictor_of(estimator), refuses_new_rows=False)
    positions, scores, first_row = rows.as_given(validation), [], 0
    dispersions = []
    for piece in in_pieces(given):
        table = predictor.encode(piece.X, piece.offset)
        in_piece = positions[(first_row <= positions) & (positions < first_row + table.n_rows)]
        chosen = table.take(in_piece - first_row)
        scores.append(predictor.scores(chosen))
        if (found := predictor.dispersions(chosen, scores[-1])) is not None:
            dispersions.append(found)
        first_row += table.n_rows
    joined = np.concatenate(dispersions) if dispersions else None
    return OutOfSample(positions, np.concatenate(scores), rows.targets.take(validation), joined)
