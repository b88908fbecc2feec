"""The metrics, the share flagged and the calibration of each group of rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from woodlot.arrays import Floats, Mask, Rows
from woodlot.inspection.evaluate.group_labels import Grouping
from woodlot.inspection.evaluate.task_metrics import Evaluator
from woodlot.inspection.evaluate.uncertainty import Estimate, jackknife, mean, share, with_error
from woodlot.metrics.standard import classes_at, label_chances_to_flag
from woodlot.metrics.survival import usual_times
from woodlot.model.ensemble import baseline_hazard_at

Estimates = dict[str, Estimate]


@dataclass(frozen=True)
class Group:
    """The figures of one group of rows, each with its confidence interval.

    Attributes
    ----------
    n_rows
        The number of the group's rows that have a positive weight.
    metrics
        The same metrics as in `Evaluation`, by name.
    rates
        If a class or an anomaly is flagged, "share_flagged" and "false_positive_rate".
    calibration
        "predicted" and "actual" are means over the rows, and "gap" is the second less the first.
        A quantile has "share_below" in their place, and ranks, anomalies and effects have nothing.
        With several
        outputs, the names here and in `rates` end in the output's name, as in "gap_price".
    """

    n_rows: int
    metrics: dict[str, Estimate]
    rates: dict[str, Estimate]
    calibration: dict[str, Estimate]


def evaluate_groups(
    evaluator: Evaluator, predictions: Floats, grouping: Grouping
) -> dict[str, Group]:
    """Evaluate each group's predictions, which have been through the link."""
    truth = evaluator.truth
    if evaluator.targets.task.has_queries:
        _check_whole_queries(evaluator, grouping)
    if truth.event is not None and evaluator.times is None:
        # Brier scores can be compared only if they are taken at the same times.
        evaluator = replace(evaluator, times=usual_times(truth.event, truth.y, truth.weights))
    groups = {}
    for name, rows in grouping.rows.items():
        # Rows that are in order are quicker to sort again, for each block of the jackknife.
        rows = rows[np.argsort(predictions[rows, -1], kind="stable")]
        groups[name] = _group(_of_rows(evaluator, rows), predictions[rows])
    return groups


def _check_whole_queries(evaluator: Evaluator, grouping: Grouping) -> None:
    queries = evaluator.targets.groups
    assert queries is not None
    by_group = [np.unique(queries[rows]) for rows in grouping.rows.values()]
    if n_divided := np.count_nonzero(np.unique(np.hstack(by_group), return_counts=True)[1] > 1):
        raise ValueError(
            f"A ranker is scored on whole queries, but {grouping.title!r} differs within "
            f"{n_divided:,} of them. Group by a column that is the same in all of a query's rows."
        )


def _of_rows(evaluator: Evaluator, rows: Rows) -> Evaluator:
    dispersions = None if evaluator.dispersions is None else evaluator.dispersions[rows]
    return replace(evaluator, targets=evaluator.targets.take(rows), dispersions=dispersions)


def _group(evaluator: Evaluator, predictions: Floats) -> Group:
    model, truth = evaluator.predictor.model, evaluator.truth
    units = np.arange(len(predictions)) if truth.groups is None else truth.groups
    if errors := model.task.standard_errors(truth, predictions):
        values, n_units = evaluator.metrics(predictions).overall, len(np.unique(units))
        metrics = {name: with_error(values[name], errors[name], n_units) for name in values}
        return Group(len(predictions), metrics, {}, {})
    metrics = jackknife(
        lambda rows: _of_rows(evaluator, rows).metrics(predictions[rows]).overall, units
    )
    rates: Estimates = {}
    calibration: Estimates = {}
    if model.n_classes:
        shares, rates, calibration = _of_classes(evaluator, predictions)
        # A class that is never flagged keeps the precision of 0 that `evaluate` gives it.
        metrics |= {name: found for name, found in shares.items() if not math.isnan(found.value)}
    elif model.task.flags_rows:
        flags = truth.y == 1, truth.is_flagged(predictions[:, 0]), truth.weights
        metrics, rates = metrics | _precision_and_recall(*flags), _rates(*flags)
    elif truth.event is not None:
        calibration = _of_survival(evaluator, predictions)
        if not _is_followed_long_enough(evaluator):
            metrics["brier_score"] = Estimate(math.nan)
    elif not model.task.predicts_order:
        endings = [f"_{name}" for name in model.output_names] if model.has_several_outputs else [""]
        for k, ending in enumerate(endings):
            more_rates, more_calibration = _of_output(evaluator, predictions, k)
            rates |= {name + ending: found for name, found in more_rates.items()}
            calibration |= {name + ending: found for name, found in more_calibration.items()}
    return Group(len(predictions), metrics, rates, calibration)


def _of_classes(evaluator: Evaluator, chances: Floats) -> tuple[Estimates, Estimates, Estimates]:
    """Return the metrics that are shares of rows, the rates and the calibration."""
    y, weights, positive = evaluator.truth.y, evaluator.truth.weights, evaluator.positive
    predicted = chances.argmax(axis=1)
    if evaluator.threshold is not None and positive is not None:
        predicted = classes_at(chances, evaluator.threshold, positive)
    shares = {"accuracy": share(predicted == y, weights)}
    if positive is None:
        return shares, {}, _of_chances(predicted == y, chances.max(axis=1), weights)
    is_actual, is_flagged = y == positive, predicted == positive
    shares |= _precision_and_recall(is_actual, is_flagged, weights)
    calibration = _of_chances(is_actual, chances[:, positive], weights)
    return shares, _rates(is_actual, is_flagged, weights), calibration


def _of_output(evaluator: Evaluator, predictions: Floats, k: int) -> tuple[Estimates, Estimates]:
    """Return the rates and the calibration of one target, label or quantile."""
    truth, task, predicted = evaluator.truth, evaluator.predictor.model.task, predictions[:, k]
    y, weights = truth.y if truth.y.ndim == 1 else truth.y[:, k], truth.weights
    if task.has_classes:
        threshold = 0.5 if evaluator.threshold is None else evaluator.threshold
        is_flagged = label_chances_to_flag(predicted) >= threshold
        return _rates(y > 0, is_flagged, weights), _of_chances(y > 0, predicted, weights)
    if not task.estimates_y or evaluator.params.get("loss") == "quantile":
        return {}, {"share_below": share(y <= predicted, weights)}
    means = {"predicted": predicted, "actual": y, "gap": y - predicted}
    return {}, {name: mean(values, weights) for name, values in means.items()}


def _precision_and_recall(is_actual: Mask, is_flagged: Mask, weights: Floats) -> Estimates:
    return {
        "precision": share(is_actual[is_flagged], weights[is_flagged]),
        "recall": share(is_flagged[is_actual], weights[is_actual]),
    }


def _rates(is_actual: Mask, is_flagged: Mask, weights: Floats) -> Estimates:
    return {
        "share_flagged": share(is_flagged, weights),
        "false_positive_rate": share(is_flagged[~is_actual], weights[~is_actual]),
    }


def _of_chances(came_true: Mask, chances: Floats, weights: Floats) -> Estimates:
    return {
        "predicted": _within(mean(chances, weights), 0, 1),
        "actual": share(came_true, weights),
        "gap": _within(mean(came_true - chances, weights, chances * (1 - chances)), -1, 1),
    }


def _of_survival(evaluator: Evaluator, risks: Floats) -> Estimates:
    """Compare the events with each row's cumulative hazard for as long as it was followed."""
    truth = evaluator.truth
    assert truth.event is not None
    expected = baseline_hazard_at(truth.measures, truth.y) * np.exp(risks[:, 0])
    return {
        "predicted": _within(mean(expected, truth.weights), 0, math.inf),
        "actual": share(truth.event > 0, truth.weights),
        "gap": mean(truth.event - expected, truth.weights, expected),
    }


def _is_followed_long_enough(evaluator: Evaluator) -> bool:
    """Tell whether some row outlasts the Brier score's times, or else the last had its event."""
    truth, times = evaluator.truth, evaluator.times
    assert truth.event is not None
    assert times is not None
    last = truth.y.max()
    return bool((times < last).all() or truth.event[truth.y == last].all())


def _within(estimate: Estimate, least: float, most: float) -> Estimate:
    low, high = np.clip([estimate.low, estimate.high], least, most).tolist()
    return Estimate(estimate.value, low, high)
