"""Plots of how much, and how, each column matters."""

from typing import Any

import numpy as np

from woodlot.inspection.arguments import check_count, chosen_output, class_position, output_position
from woodlot.inspection.explain.dependence import (
    PairDependence,
    PartialDependence,
    output_labels,
    positions_of,
    spaced_labels,
)
from woodlot.inspection.explain.importances import Importance
from woodlot.inspection.printing.abbreviation import capital, rounded, short, short_labels
from woodlot.plot import canvas
from woodlot.plot.canvas import INK, MAIN, Axes, Figure

_MOST_CURVES = 10


def importance(result: Importance, *, max_columns: int = 20, ax: Axes | None = None) -> Figure:
    """Plot a bar for each column, the most important first, with the spread over any repeats.

    Parameters
    ----------
    result
        The result of `woodlot.importance`.
    max_columns
        The most columns to show.
    """
    canvas.check_result(result, Importance, "importance(model, X, y)")
    check_count("max_columns", max_columns)
    order = np.argsort(-result.values, kind="stable")[:max_columns]
    spread = None if result.spread is None else result.spread[order]
    ax = canvas.axes(ax, 7, 1 + 0.3 * len(order))
    ax.barh(range(len(order)), result.values[order], 0.65, xerr=spread, color=MAIN, ecolor=INK)
    canvas.name_rows(ax, [result.feature_names[j] for j in order])
    return canvas.finish(ax, capital(result.measure))


def partial_dependence(
    result: PartialDependence | PairDependence, *, output: Any = None, ax: Axes | None = None
) -> Figure:
    """Plot the mean prediction at each value of a column: a line, or a dot for each category.

    A pair of columns gives a heat map.

    Parameters
    ----------
    result
        The result of `woodlot.partial_dependence`.
    output
        The class, target, label or quantile to show. By default the second of two classes, and
        otherwise the ten that change most, or for a pair the one. Several targets have different
        units, so a line plot needs one named.
    """
    canvas.check_result(
        result, (PartialDependence, PairDependence), "partial_dependence(model, X, column)"
    )
    chosen = _chosen(result, output)
    if isinstance(result, PairDependence):
        return _heat_map(result, chosen, ax)
    means = result.average.reshape(len(result.grid), -1)
    at_missing = None if result.at_missing is None else np.ravel(result.at_missing)
    names, what = output_labels(result), f"Mean {result.measure}"
    if not result._has_one_unit:
        chosen = chosen_output(names, output)
    if chosen is None and result.classes is not None and len(names) == 2:
        chosen = 1
    if chosen is None:
        shown = sorted(np.argsort(-np.ptp(means, axis=0))[:_MOST_CURVES].tolist())
    else:
        shown, what = [chosen], f"{what} of “{names[chosen]}”"
    colours = canvas.colours(len(shown))

    entries = []
    if result.kind in ("category", "text", "boolean"):
        labels = result.labels + ["missing"] * (at_missing is not None)
        means = means if at_missing is None else np.vstack([means, at_missing])
        order = np.argsort(-means[:, shown[0]], kind="stable")
        ax = canvas.axes(ax, 6.4, 1.2 + 0.3 * len(labels))
        for k, colour in zip(shown, colours, strict=True):
            entries += ax.plot(means[order, k], range(len(order)), "o", color=colour)
        canvas.name_rows(ax, [labels[i] for i in order])
        ax.grid(axis="y", alpha=0.4)
        figure = canvas.finish(ax, what, result.column)
    else:
        ax, x = canvas.axes(ax), positions_of(result)
        for k, colour in zip(shown, colours, strict=True):
            entries += ax.plot(x, means[:, k], marker=".", color=colour)
            if at_missing is not None:
                ax.axhline(at_missing[k], color=colour, linestyle=":", linewidth=1)
        if result.kind != "number":
            at, texts = zip(*spaced_labels(result, 4), strict=True)
            canvas.name_ticks(ax.xaxis, texts, at)
        note = "" if at_missing is None else " (dotted: missing)"
        figure = canvas.finish(ax, result.column + note, what)
    if len(entries) > 1:
        canvas.legend(ax, list(zip(entries, [names[k] for k in shown], strict=True)), beside=True)
    return figure


def _chosen(result: PartialDependence | PairDependence, output: Any) -> int | None:
    if output is None:
        return None
    if result.classes is not None:
        return class_position(result.classes, output)
    if result.outputs is None:
        raise ValueError("output is for a classifier, or for several targets or quantiles.")
    return output_position(result.outputs, output)


def _heat_map(result: PairDependence, output: int | None, ax: Axes | None) -> Figure:
    """Draw a cell for each pair of values. Those are quantiles, so the axes are not to scale."""
    what, means = result._shown(output)
    across, up = map(_axis_labels, result.kinds, result.grid, result.labels)
    width = max(5.0, 2.6 + 0.42 * len(across))
    ax = canvas.axes(ax, width + 0.07 * max(map(len, up)), max(3.4, 1.6 + 0.3 * len(up)))
    cells = ax.imshow(means.T, cmap=canvas.SHADES, origin="lower", aspect="auto")
    canvas.name_columns(ax, across, width - 1.5)
    canvas.name_ticks(ax.yaxis, up)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.figure.colorbar(cells, ax=ax).set_label(short(f"Mean {what}"), **canvas.LITERAL)
    return canvas.finish(ax, *result.columns)


def _axis_labels(kind: str, grid: list[Any], labels: list[str]) -> list[str]:
    """Return short labels, in which numbers have as few digits as tell them apart."""
    if kind == "number":
        like = min(np.diff([value for value in grid if value is not None]), default=0.0) * 10
        brief = ["missing" if v is None else rounded(v, like=like or None) for v in grid]
        labels = min(labels, brief, key=lambda texts: max(map(len, texts)))
    return short_labels(labels, 24)
