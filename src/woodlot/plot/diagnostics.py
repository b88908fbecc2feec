"""Plots of predictions against the truth."""

from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import check_count, chosen_output
from woodlot.inspection.evaluate.coverage import pit_histogram
from woodlot.inspection.evaluate.scored_rows import ScoredRows, score_rows
from woodlot.inspection.evaluate.survival_curves import risk_groups
from woodlot.inspection.printing.abbreviation import rounded, short_labels
from woodlot.metrics.deciles import deciles as by_decile
from woodlot.plot import canvas
from woodlot.plot.canvas import INK, MAIN, OTHER, QUIET, SOFT, Axes, Figure

_MOST_CLASSES = 30
_MOST_GROUPS = 10
_MOST_POINTS = 20_000


def calibration(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    n_bins: int = 10,
    output: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot how often a classifier's stated probabilities, or a distribution's, come true.

    For a classifier, it shows the probability of the second of two classes, or else of the
    predicted class. A point's area grows with its number of rows. For a distribution, it is a
    histogram of where each target falls in its own (the PIT), which is level if they are right.

    Parameters
    ----------
    model
        A fitted Woodlot classifier, or a model of a distribution.
    X, y
        Rows that the model was not trained on, and their true targets.
    n_bins
        The number of equally wide bands of probability.
    output
        The name or position of the label to show, if the model has several.
    """
    check_count("n_bins", n_bins)
    predictor = predictor_of(model)
    if predictor.model.dispersion:
        scored = _of_output(score_rows(predictor, X, y, offset), output)
        return _pit_histogram(pit_histogram(predictor, scored, n_bins), scored.target, ax)
    scored = _classified(model, X, y, output, offset, "calibration")
    stated, observed, counts = scored.calibration(n_bins)
    ax = canvas.axes(ax, 5, 4.8)
    ax.plot([0, 1], [0, 1], color=QUIET, linestyle="--", linewidth=1)
    ax.plot(stated, observed, color=MAIN)
    ax.scatter(stated, observed, s=12 + 130 * counts / counts.max(), color=MAIN, zorder=3)
    event = scored.calibrated_event
    return canvas.finish(ax, f"Stated probability of {event}", "Share of rows where it came true")


def _pit_histogram(shares: Floats, target: str, ax: Axes | None) -> Figure:
    ax, width = canvas.axes(ax), 1 / len(shares)
    bars = ax.bar(width * (np.arange(len(shares)) + 0.5), shares, 0.94 * width, color=MAIN)
    level = ax.axhline(width, color=OTHER, linestyle="--")
    ax.set(xlim=(0, 1), ylim=(0, 1.3 * shares.max()))
    canvas.legend(ax, [(bars[0], "Actual"), (level, "If calibrated")])
    return canvas.finish(ax, f"Stated chance of a lower value of {target} (PIT)", "Share of rows")


def confusion_matrix(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    output: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the number of rows by true and predicted class, shaded by share of the true class.

    Beyond thirty classes, the least confused are counted as one.

    Parameters
    ----------
    model
        A fitted Woodlot classifier.
    X, y
        Rows that the model was not trained on, and their true labels.
    output
        The name or position of the label to show, if the model has several.
    """
    scored = _classified(model, X, y, output, offset, "confusion_matrix")
    names, counts = scored.confusion(_MOST_CLASSES)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    side = max(4.4, 2 + 0.1 * len(names) * max(3, len(f"{counts.max():,}")))
    ax = canvas.axes(ax, side, side)
    ax.imshow(shares, cmap=canvas.SHADES, vmin=0, vmax=1)
    for (i, j), count in np.ndenumerate(counts):
        colour = "white" if shares[i, j] > 0.7 else INK if count else QUIET
        ax.text(j, i, f"{count:,}", ha="center", va="center", color=colour)
    names = short_labels(names, 24)
    canvas.name_columns(ax, names, side)
    canvas.name_ticks(ax.yaxis, names)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return canvas.finish(ax, "Predicted", "Actual")


def residuals(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    output: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot a regressor's residuals against its predictions, for a sample of up to 20,000 rows.

    Parameters
    ----------
    model
        A fitted Woodlot regressor.
    X, y
        Rows that the model was not trained on, and their true targets.
    output
        The name or position of the target or quantile to show, if the model has several.
    """
    scored = _regressed(model, X, y, output, offset, "residuals", _MOST_POINTS)
    ax = canvas.axes(ax)
    ax.axhline(0, color=QUIET, linestyle="--", linewidth=1)
    alpha = float(np.clip(12 / np.sqrt(len(scored.rows)), 0.15, 0.8))
    ax.scatter(scored.predicted, scored.residuals, 14, color=MAIN, alpha=alpha, linewidths=0)
    return canvas.finish(ax, f"Prediction of {scored.target}", "Residual (actual − predicted)")


def deciles(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    output: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot a regressor's mean prediction and the actual mean, in each tenth of the rows.

    Parameters
    ----------
    model
        A fitted Woodlot regressor.
    X, y
        Rows that the model was not trained on, and their true targets.
    output
        The name or position of the target or quantile to show, if the model has several.
    """
    scored = _regressed(model, X, y, output, offset, "deciles")
    result, ax = by_decile(scored.truth, scored.predicted), canvas.axes(ax)
    tenths = np.arange(len(result.actual)) + 1
    (actual,) = ax.plot(tenths, result.actual, "o-", color=MAIN)
    (predicted,) = ax.plot(tenths, result.predicted, "x--", color=OTHER)
    canvas.legend(
        ax,
        [
            (actual, f"Actual (total {rounded(result.total_actual)})"),
            (predicted, f"Predicted (total {rounded(result.total_predicted)})"),
        ],
    )
    ax.set_xticks(tenths)
    x_label = f"Tenth of the rows, by prediction (Gini {rounded(result.gini)})"
    return canvas.finish(ax, x_label, f"Mean of {scored.target}")


def survival_curves(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    n_groups: int = 4,
    offset: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the mean predicted survival curve beside Kaplan and Meier's, for groups by risk.

    Parameters
    ----------
    model
        A fitted Woodlot survival model.
    X, y
        Rows that the model was not trained on, and their true (event, time).
    n_groups
        The number of equally large groups of rows, at most 10.
    """
    predictor = predictor_of(model)
    canvas.check_task(
        predictor.model, "survival_curves", "a survival model", predictor.model.has_survival_curves
    )
    check_count("n_groups", n_groups)
    if n_groups > _MOST_GROUPS:
        raise ValueError(f"n_groups={n_groups} is too many to draw. The limit is {_MOST_GROUPS}.")
    groups = risk_groups(predictor, score_rows(predictor, X, y, offset), n_groups)
    ax, entries = canvas.axes(ax, 7.6), []
    for k, colour in enumerate(canvas.LOW_TO_HIGH(np.linspace(0, 1, len(groups.names)))):
        (line,) = ax.plot(groups.times, groups.predicted[k], color=colour)
        ax.step(groups.times, groups.observed[k], ":", where="post", color=colour)
        entries.append((line, f"{groups.names[k]} ({groups.n_rows[k]:,} rows)"))
    for style, name in (("-", "predicted"), (":", "Kaplan–Meier")):
        entries.append((ax.plot([], [], style, color=SOFT)[0], name))
    ax.set_ylim(0, 1.02)
    canvas.legend(ax, entries, beside=True)
    names = predictor.model.target_columns
    return canvas.finish(ax, names[-1] if names else "Time", "Chance of lasting beyond it")


def _classified(
    model: Estimator, X: Any, y: Any, output: Any, offset: Any, plot: str
) -> ScoredRows:
    predictor = predictor_of(model)
    canvas.check_task(predictor.model, plot, "a classifier", predictor.model.task.has_classes)
    return _of_output(score_rows(predictor, X, y, offset), output)


def _regressed(
    model: Estimator, X: Any, y: Any, output: Any, offset: Any, plot: str, most: int | None = None
) -> ScoredRows:
    predictor = predictor_of(model)
    task = predictor.model.task
    is_regressor = not (task.has_classes or task.predicts_order or task.estimates_effect)
    canvas.check_task(predictor.model, plot, "a regressor", is_regressor)
    return _of_output(score_rows(predictor, X, y, offset, most), output)


def _of_output(scored: ScoredRows, output: Any) -> ScoredRows:
    k = chosen_output(scored.outputs, output)
    return scored if k is None else scored.one_output(k)
