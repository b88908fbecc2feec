"""Training without a target. Any labels are kept from the model, and serve only to score it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.cli.training import Flagged, Score, Scores
from woodlot.data.reading.stored import StoredFrame
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.target_reader import read_like
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.model.ensemble import Model
from woodlot.streaming import in_pieces


@dataclass(frozen=True, eq=False)
class ScoredPiece:
    """The raw scores of some training rows, with any labels and weights."""

    scores: Floats
    labels: pl.Series | None
    weights: Any


def without_labels(given: FitArguments) -> FitArguments:
    X = given.X
    if isinstance(X, StoredFrame):
        X = replace(X, stored=[column for column in X.stored if column.name != given.y])
    return replace(given, X=X, y=None)


def fit_and_flag(estimator: Estimator, given: FitArguments, checkpoint: Path | None) -> Scores:
    estimator._fit(without_labels(given), checkpoint=checkpoint)
    predictor = predictor_of(estimator)
    pieces = [
        score_piece(predictor.model, piece, predictor.n_threads) for piece in in_pieces(given)
    ]
    return scores_of_pieces(estimator, pieces)


def score_piece(model: Model, given: FitArguments, n_threads: int, step: int = 1) -> ScoredPiece:
    """Score one in every `step` rows of a piece."""
    predictor = Predictor(model, n_threads)
    scores = predictor.scores(predictor.encode(given.X[::step]))
    labels, weights = (None if v is None else v[::step] for v in (given.y, given.sample_weight))
    return ScoredPiece(scores, labels, weights)


def scores_of_pieces(estimator: Estimator, pieces: Sequence[ScoredPiece]) -> Scores:
    """Count the flagged rows, and compare the scores with any labels."""
    predictor, scores = predictor_of(estimator), np.concatenate([p.scores for p in pieces])
    threshold = predictor.model.anomaly_threshold
    assert threshold is not None
    flagged = Flagged(len(scores), int((predictor.link(scores) > threshold).sum()), threshold)
    labels = [piece.labels.to_frame() for piece in pieces if piece.labels is not None]
    if not labels:
        return Scores(None, flagged=flagged)
    table = pl.concat(labels, how="vertical_relaxed")
    weights = None if pieces[0].weights is None else np.concatenate([p.weights for p in pieces])
    targets, kept = read_like(predictor.model, FitArguments(table, table.to_series(), weights))
    rows = np.arange(len(scores)) if kept is None else kept
    labelled = OutOfSample(rows, scores[rows], targets)
    how = "whose labels the trees did not see"
    return Scores(Score.of("labelled", how, estimator, labelled), flagged=flagged)
