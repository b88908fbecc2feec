"""The plot of what a causal forest's order of the rows gains."""

from typing import Any

from woodlot.data.warning import warn
from woodlot.estimators.base import Estimator, model_of
from woodlot.inspection.evaluate.evaluation import evaluate
from woodlot.inspection.printing.abbreviation import rounded
from woodlot.plot import canvas
from woodlot.plot.canvas import MAIN, QUIET, Axes, Figure


def qini_curve(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    treatment: Any = None,
    groups: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot how the mean outcome rises as more rows are treated, the highest predicted effect first.

    The legend has the Qini coefficient, which is the area above the line of a random order.

    Parameters
    ----------
    model
        A fitted `CausalForest`.
    X, y
        Rows that the model was not trained on, and their outcomes.
    treatment, groups
        A column's name, or a value for each row. By default, the column that `fit` was given.
    """
    fitted = model_of(model)
    canvas.check_task(fitted, "qini_curve", "a causal forest", fitted.task.estimates_effect)
    result = evaluate(model, X, y, treatment=treatment, groups=groups)
    if result.like_training:
        warn("These look like the training rows. If so, the curve flatters the model.")
    curve, ax = result.qini_curve, canvas.axes(ax)
    assert curve is not None
    percents = [100 * share for share in curve.share_treated]
    (line,) = ax.plot(percents, curve.gain, color=MAIN)
    (chance,) = ax.plot(percents, curve.random_gain, color=QUIET, linestyle="--", linewidth=1)
    area, error = (rounded(figures["qini"]) for figures in (result.metrics, result.standard_errors))
    canvas.legend(ax, [(line, f"Qini {area} (standard error {error})"), (chance, "Random order")])
    outcome = fitted.target_name or "outcome"
    x_label = "Rows treated, the highest predicted effect first (%)"
    return canvas.finish(ax, x_label, f"Rise in the mean {outcome}")
