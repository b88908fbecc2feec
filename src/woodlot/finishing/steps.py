"""The finishing steps that any family may have. Each takes a model, and returns the next."""

from dataclasses import replace

from woodlot.backend.keys import Purpose, key_for
from woodlot.backend.predictor import apply_link
from woodlot.finishing.date_leakage import date_warning, rewarded_date
from woodlot.finishing.intervals import MOST_ROWS, calibrate, informative_features, negative_targets
from woodlot.finishing.later_intervals import later_intervals
from woodlot.model.ensemble import Model
from woodlot.tuning.method import Trained, Validated


def add_intervals(model: Model, trained: Trained) -> Model:
    """Calibrate a regressor's intervals on out-of-bag or validation rows, if there are any."""
    data = trained.data
    unseen = trained.out_of_sample(model, MOST_ROWS) if model.task.estimates_y else None
    if unseen is None:
        return model
    predictions = data.communicator.concatenate(apply_link(model.link, unseen.scores))
    if not len(predictions):
        return model
    matrix = data.gather(unseen.rows, informative_features(model, data.matrix.features))
    truth, key = data.gather_targets(unseen.rows), key_for(trained.seed, Purpose.CALIBRATION)
    intervals = calibrate(matrix, predictions, truth, negative_targets(data), key, data.n_threads)
    return replace(model, intervals=intervals)


def check_dates(model: Model, trained: Validated, warns: bool = False) -> Model:
    """Add intervals for later rows, and perhaps a warning, if the model depends on a date."""
    if not (model.intervals or warns):
        return model
    features, names = trained.data.matrix.features, model.schema.names
    if "time" in model.row_arguments:
        numbers = (j for j, feature in enumerate(features) if feature.reading == "number")
        time = model.row_arguments["time"]
        date = next((j for j in numbers if names[features[j].column] == time), None)
    else:
        date = rewarded_date(model, trained)
    if date is not None and warns:
        trained.warnings.append(date_warning(names[features[date].column]))
    if date is None or not model.intervals:
        return model
    return replace(model, later_intervals=later_intervals(model, trained, date))
