"""The point from which a warm start goes on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from woodlot.algorithms.rounds import WarmStart
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Model


def warm_start(model: Model, data: Dataset, tables: Iterable[Table]) -> WarmStart:
    """Return the model to add to, with its scores for the tables that `data` was built from."""
    is_update = model.fingerprint != data.fingerprint
    if model.family != "boosting":
        return WarmStart(model, None, is_update)
    # A longer fit corrects its total afresh, and calibrated quantiles would not suit more trees.
    if "first_score" in model.measures and not (is_update and model.link == "exp"):
        fold_models = (replace(fold, base=model.first_score) for fold in model.fold_models)
        model = replace(model, fold_models=tuple(fold_models))
    predictor = Predictor(model, data.n_threads)
    return WarmStart(model, np.concatenate([predictor.scores(t) for t in tables]), is_update)
