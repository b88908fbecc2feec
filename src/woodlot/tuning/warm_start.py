"""The point from which a warm start goes on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from woodlot.algorithms.rounds import WarmStart
from woodlot.backend.batch_check import (
    FEWEST_ROWS,
    HARM_OF_UPDATE,
    broken_columns,
    warn_of_broken_columns,
)
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Model


def warm_start(model: Model, data: Dataset, tables: Iterable[Table]) -> WarmStart:
    """Return the model to add to, with its scores for the tables that `data` was built from.

    An update on rows with a broken column gets a warning.
    """
    is_update, is_boosted = model.fingerprint != data.fingerprint, model.family == "boosting"
    # A longer fit corrects its total afresh, and calibrated quantiles would not suit more trees.
    if "first_score" in model.measures and not (is_update and model.link == "exp"):
        fold_models = (replace(fold, base=model.first_score) for fold in model.fold_models)
        model = replace(model, fold_models=tuple(fold_models))
    predictor, scores, faults = Predictor(model, data.n_threads), [], []
    for table in tables if is_update or is_boosted else ():
        if is_boosted:
            scores.append(predictor.scores(table))
        if is_update and table.n_rows >= FEWEST_ROWS:
            faults.append(broken_columns(model, table))
    if faults:
        # A piece of a sorted table may look broken by itself.
        in_all = {j: fault for j, fault in faults[0].items() if all(j in f for f in faults)}
        warn_of_broken_columns(model, in_all, HARM_OF_UPDATE)
    return WarmStart(model, np.concatenate(scores) if is_boosted else None, is_update)
