"""Predicting the time until an event, from rows of which some have not yet had it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.targets.target_columns import read_survival
from woodlot.metrics.survival import (
    brier_scores,
    concordance_index,
    kaplan_meier,
    mean_over_time,
    usual_times,
)
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording

_BASELINE_CURVE = "and has these rows' Kaplan–Meier curve"


@dataclass(frozen=True)
class Survival(Task):
    name = "survival"
    objective = "cox"
    measures = ("event_times", "baseline_hazard")
    needs = ("event",)
    has_non_negative_y = True
    predicts_order = True
    wording = Wording(
        aim="It predicts the log risk of an event, and the chance of lasting without it.",
        headline=Headline(
            "concordance",
            "tells which of two rows has the event first in",
            "of pairs (concordance)",
            "does so in",
        ),
        importance="fall in the concordance index",
        title="survival analysis",
        report_title="Predicting the time to an event",
        prediction="log risk",
        y_value="time",
        y_axis="time",
        part="time",
        mean_of_parts="The Brier score is a mean over the times.",
        baseline=f"The baseline gives all rows one risk, {_BASELINE_CURVE}.",
        offset_baseline=f"The baseline takes the offset for the risk, {_BASELINE_CURVE}.",
        report_baseline="gives all rows the same risk",
        training_loss="minus Cox's partial log-likelihood",
        plots="survival_curves",
    )

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        names, event, time = read_survival(y, expected.n_rows)
        return TargetValues(y=time, event=event, column_names=names)

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        times = _times(truth)
        chances = (truth.survival(predictions, time)[:, 0] for time in times[:, None])
        return _figures(truth, predictions, times, chances)

    def baseline_metrics(self, truth: Truth, baseline: Floats) -> Figures:
        times = _times(truth)
        return _figures(truth, baseline, times, kaplan_meier(*_rows(truth), times))

    def importance_loss(self, truth: Truth, predictions: Floats) -> float:
        return -_concordance(truth, predictions)

    def part_title(self, name: str) -> str:
        return f"{float(name):.6g}"

    def explain_sum(self, terms: str, score: float) -> str:
        return f"Log risk: {terms}, so the hazard is {np.exp(score):.4g} times the baseline's."


SURVIVAL = Survival()


def _rows(truth: Truth) -> tuple[Floats, Floats, Floats]:
    """Return the rows' events, times and weights."""
    assert truth.event is not None
    return truth.event, truth.y, truth.weights


def _times(truth: Truth) -> Floats:
    return usual_times(*_rows(truth)) if truth.times is None else truth.times


def _concordance(truth: Truth, risks: Floats) -> float:
    event, time, weights = _rows(truth)
    return concordance_index(event, time, risks[:, 0], weights)


def _figures(truth: Truth, risks: Floats, times: Floats, chances: Iterable[Floats]) -> Figures:
    scores = brier_scores(*_rows(truth), times, chances)
    overall = {
        "concordance": _concordance(truth, risks),
        "brier_score": mean_over_time(times, scores),
    }
    names = [repr(time + 0.0).removesuffix(".0") for time in times.tolist()]
    pairs = zip(names, scores.tolist(), strict=True)
    return Figures(overall, {name: {"brier_score": score} for name, score in pairs})
