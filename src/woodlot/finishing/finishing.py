"""From a training's rounds to the finished model, on one machine or on each worker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from woodlot.algorithms.boosting import BoostingTraining
from woodlot.backend.keys import Purpose, key_for
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.finishing.baseline_hazard import with_baseline_hazard
from woodlot.finishing.date_leakage import rewarded_date, warn_of_date
from woodlot.finishing.intervals import MOST_ROWS, calibrate, telling_features
from woodlot.finishing.later_intervals import later_intervals
from woodlot.finishing.totals import with_matching_total
from woodlot.model.ensemble import ConformalIntervals, Model
from woodlot.training.plan import Round, Training, ValidatedTraining
from woodlot.tuning.blend import BlendTraining


def finish(training: Training, rounds: Sequence[Round], seed: int) -> Model:
    model, data, warns_of_dates = training.finish(rounds), training.data, False
    boosting = training.boosting if isinstance(training, BlendTraining) else training
    if isinstance(boosting, BoostingTraining):
        data, warns_of_dates = boosting.folds.limited, boosting.plan.warns_of_dates
        if boosting.plan.matches_total:
            model = with_matching_total(model, boosting)
        if "baseline_hazard" in model.task.measures:
            model = with_baseline_hazard(model, boosting)
    key = key_for(seed, Purpose.CALIBRATION)
    if model.task.estimates_y:
        model = replace(model, intervals=_intervals(model, training, key))
    if not (isinstance(training, ValidatedTraining) and (model.intervals or warns_of_dates)):
        return model
    if "time" in model.row_arguments:
        date = _time_feature(model, data)
    else:
        date = rewarded_date(model, training, data)
    if date is not None and warns_of_dates:
        warn_of_date(model.schema.names[data.matrix.features[date].column])
    if date is None or not model.intervals:
        return model
    return replace(model, later_intervals=later_intervals(model, training, data, date, key))


def _time_feature(model: Model, data: Dataset) -> int | None:
    """Return the feature of the column that `time` names, if it holds dates or numbers."""
    name, names = model.row_arguments["time"], model.schema.names
    features = enumerate(data.matrix.features)
    return next((j for j, f in features if f.reading == "number" and names[f.column] == name), None)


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
