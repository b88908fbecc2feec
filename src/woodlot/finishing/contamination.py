"""The anomaly score above which an isolation forest flags a row."""

from dataclasses import replace
from functools import partial

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.keys import sample_rows
from woodlot.backend.predictor import Predictor
from woodlot.dataset.dataset import Place
from woodlot.dataset.pieces import Piece, Pieces
from woodlot.dataset.survey import Survey
from woodlot.model.ensemble import Model
from woodlot.tuning.method import Trained

_MOST_ROWS = 10_000_000
"""A longer table is sampled."""


def with_threshold(model: Model, threshold: float) -> Model:
    return replace(model, measures={**model.measures, "threshold": np.array([threshold])})


def flag_short_paths(model: Model, trained: Trained) -> Model:
    """Flag the rows whose paths are shorter than the average, whose score is a half."""
    return with_threshold(model, 0.5)


def flag_share(model: Model, pieces: Pieces, table: Survey, share: float) -> Model:
    """Flag this share of the training rows, or of their weight."""
    predictor = Predictor(model, table.n_threads)

    def score(place: Place, piece: Piece) -> tuple[Floats, Floats]:
        encoded = table.encode(place, piece)
        rows = sample_rows(_MOST_ROWS, table.shape.n_rows, place.first_row, place.n_rows)
        weights = encoded.targets.sample_weight
        scores = predictor.link(predictor.scores(encoded.table.take(rows)))[:, 0]
        return scores, np.ones(len(rows)) if weights is None else weights[rows]

    parts = pieces.map({i: partial(score, at) for i, at in table.places.items()}, list)
    scores, weights = map(np.concatenate, zip(*parts, strict=True))
    if np.ptp(weights):
        threshold = np.quantile(scores, 1 - share, weights=weights, method="inverted_cdf")
    else:
        threshold = -np.quantile(-scores, share)
    return with_threshold(model, float(threshold))
