"""Plots of what a classifier flags as its threshold moves."""

from typing import Any

import numpy as np

from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.evaluate.scored_rows import score_rows
from woodlot.inspection.evaluate.thresholds import (
    Thresholds,
    flagged_output,
    floored_threshold,
    output_chances,
    thresholds,
)
from woodlot.inspection.outputs import score_names
from woodlot.inspection.printing.abbreviation import percent, short_labels
from woodlot.metrics.curves import Curve
from woodlot.plot import canvas
from woodlot.plot.canvas import QUIET, SOFT, Axes, Figure

_MOST_CURVES = 10
_CHANCE: dict[str, Any] = {"color": QUIET, "linestyle": "--", "linewidth": 1}


def roc(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    pos_label: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot a classifier's ROC curve, with its area. Each class is set against the rest.

    Parameters
    ----------
    model
        A fitted Woodlot classifier, or an isolation forest.
    X, y
        Rows that the model was not trained on, and their true labels.
    pos_label
        The class, or one of several labels, to show. By default the second of two classes, and
        otherwise each of the ten commonest.
    """
    curves = _curves(model, X, y, pos_label, offset, "roc")
    ax, entries = canvas.axes(ax, 5, 4.8), []
    ax.plot([0, 1], [0, 1], **_CHANCE)
    for curve, colour in zip(curves, canvas.colours(len(curves)), strict=True):
        (line,) = ax.plot(np.r_[0, curve.false_positive_rate], np.r_[0, curve.recall], color=colour)
        entries.append((line, f"{curve.label} (area {_counts(curve).roc_auc():.3f})"))
    canvas.legend(ax, entries)
    return canvas.finish(ax, "False positive rate", "True positive rate")


def precision_recall(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    pos_label: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot precision against recall, with the average precision and the threshold of best F1.

    Parameters
    ----------
    model
        A fitted Woodlot classifier, or an isolation forest.
    X, y
        Rows that the model was not trained on, and their true labels.
    pos_label
        The class, or one of several labels, to show. By default the second of two classes, and
        otherwise each of the ten commonest.
    """
    curves = _curves(model, X, y, pos_label, offset, "precision_recall")
    ax, entries = canvas.axes(ax, 5.6, 4.8), []
    for curve, colour in zip(curves, canvas.colours(len(curves)), strict=True):
        # These steps have the average precision for their area.
        x, heights = np.r_[0, curve.recall], np.r_[curve.precision[0], curve.precision]
        (line,) = ax.step(x, heights, where="pre", color=colour)
        area = _counts(curve).average_precision()
        entries.append((line, f"{curve.label} (average precision {area:.3f})"))
    if len(curves) == 1:
        best, share = curves[0].best(), curves[0].precision[-1]
        (dot,) = ax.plot(best.recall, best.precision, "o", color=canvas.OTHER)
        threshold = floored_threshold(best.threshold)
        entries.append((dot, f"Highest F1, at a threshold of {threshold:.15g}"))
        entries.append((ax.axhline(share, **_CHANCE), f"Chance ({percent(share)})"))
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
    canvas.legend(ax, entries)
    return canvas.finish(ax, "Recall", "Precision")


def lift(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    pos_label: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot how many times commoner a class is among the flagged rows than among all rows.

    Parameters
    ----------
    model
        A fitted Woodlot classifier, or an isolation forest.
    X, y
        Rows that the model was not trained on, and their true labels.
    pos_label
        The class, or one of several labels, to show. By default the second of two classes, and
        otherwise each of the ten commonest.
    """
    curves = _curves(model, X, y, pos_label, offset, "lift")
    ax, entries = canvas.axes(ax), []
    ax.axhline(1, **_CHANCE)
    ax.annotate("chance", (0, 1), (4, -11), textcoords="offset points", color=SOFT)
    for curve, colour in zip(curves, canvas.colours(len(curves)), strict=True):
        shares = 100 * curve.flagged / curve.flagged[-1]
        # The first few rows' lift is mostly luck, and would set the scale.
        shown = shares >= 1
        (line,) = ax.plot(
            shares[shown], curve.lift[shown], color=colour, marker="o" if shown.sum() <= 10 else ""
        )
        entries.append((line, curve.label))
    ax.set(xlim=(0, 101), ylim=(0, None))
    canvas.legend(ax, entries)
    return canvas.finish(ax, "Rows flagged, the likeliest first (%)", "Lift")


def _curves(
    model: Estimator, X: Any, y: Any, pos_label: Any, offset: Any, plot: str
) -> list[Thresholds]:
    predictor = predictor_of(model)
    fitted = predictor.model
    if fitted.task.flags_rows:
        return [thresholds(model, X, y, pos_label=pos_label, offset=offset)]
    canvas.check_task(fitted, plot, "a classifier", fitted.task.has_classes)
    scored, names = score_rows(predictor, X, y, offset), score_names(fitted)
    truth = scored.truth > 0 if scored.outputs else scored.truth[:, None] == np.arange(len(names))
    counts = truth.sum(axis=0)
    possible = np.flatnonzero((counts > 0) & (counts < len(truth)))
    if not len(possible):
        held = "no label varies" if scored.outputs else f"y holds only {names[counts.argmax()]!r}"
        raise ValueError(f"This curve needs rows of two classes, but {held}.")
    if pos_label is not None or len(scored.classes) == 2:
        shown = [flagged_output(fitted, pos_label)[0]]
    else:
        shown = sorted(possible[np.argsort(-counts[possible], kind="stable")[:_MOST_CURVES]])
    labels = short_labels(names, 30)
    return [
        Thresholds.of(truth[:, k], output_chances(fitted, scored.answers, k), label=labels[k])
        for k in shown
    ]


def _counts(curve: Thresholds) -> Curve:
    return Curve(curve.threshold, curve.true_positives, curve.false_positives)
