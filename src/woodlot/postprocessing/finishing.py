"""From a training's rounds to the finished model, on one machine or on each worker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from woodlot.algorithms.boosting import BoostingTraining
from woodlot.blending.blend import BlendTraining
from woodlot.engine.keys import Purpose, key_for
from woodlot.engine.predictor import apply_link
from woodlot.model.ensemble import ConformalIntervals, Model
from woodlot.postprocessing.baseline_hazard import with_baseline_hazard
from woodlot.postprocessing.date_leakage import rewarded_date, warn_of_date
from woodlot.postprocessing.intervals import MOST_ROWS, calibrate, telling_features
from woodlot.postprocessing.later_intervals import later_intervals
from woodlot.postprocessing.totals import with_matching_total
from woodlot.training.plan import Round, Training, ValidatedTraining


def finish(training: Training, rounds: Sequence[Round], seed: int) -> Model:
    model, warns_of_dates = training.finish(rounds), False
    boosting = training.boosting if isinstance(training, BlendTraining) else training
    if isinstance(boosting, BoostingTraining):
        warns_of_dates = boosting.plan.warns_of_dates
        if boosting.plan.matches_total:
            model = with_matching_total(model, boosting)
        if model.task == "survival":
            model = with_baseline_hazard(model, boosting)
    key = key_for(seed, Purpose.CALIBRATION)
    if model.task in ("regression", "multioutput"):
        model = replace(model, intervals=_intervals(model, training, key))
    if "time" in model.row_arguments or not (model.intervals or warns_of_dates):
        return model
    assert isinstance(training, ValidatedTraining)
    if (date := rewarded_date(model, training)) is None:
        return model
    if warns_of_dates:
        warn_of_date(model.schema.names[training.data.matrix.features[date].column])
    if not model.intervals:
        return model
    return replace(model, later_intervals=later_intervals(model, training, date, key))


def _intervals(model: Model, training: Training, key: int) -> tuple[ConformalIntervals, ...]:
    """Calibrate on out-of-bag or validation rows, if there are any."""
    data, unseen = training.data, training.out_of_sample(model, MOST_ROWS)
    if unseen is None:
        return ()
    predictions = data.communicator.concatenate(apply_link(model.link, unseen.scores))
    if not len(predictions):
        return ()
    matrix = data.gather(unseen.rows, telling_features(model, data.matrix.features))
    return calibrate(matrix, predictions, data.gather_targets(unseen.rows), key, data.n_threads)
