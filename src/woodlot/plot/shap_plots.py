"""Plots of SHAP values."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from woodlot.arrays import Floats
from woodlot.backend.keys import sample_rows
from woodlot.data.column import Column
from woodlot.inspection.arguments import check_count
from woodlot.inspection.explain.shap_results import ShapInteractions, ShapValues
from woodlot.inspection.printing.abbreviation import (
    brief_cell,
    capital,
    rounded,
    short,
    short_labels,
)
from woodlot.plot import canvas
from woodlot.plot.canvas import INK, MAIN, OTHER, QUIET, SOFT, Axes, Figure

_MOST_POINTS = 2000


def shap_summary(result: ShapValues, *, max_columns: int = 15, ax: Axes | None = None) -> Figure:
    """Plot a dot at the SHAP value of each row and column, for a sample of up to 2,000 rows.

    A dot's colour is the rank of the row's value in that column. Categories and missing values are
    grey, and the categories at a column's two ends are named.

    Parameters
    ----------
    result
        The result of `woodlot.shap_values`, for one raw score: see `for_class` and `for_output`.
    max_columns
        The most columns to show, by their values' mean size.
    """
    result = _of_one_score(result)
    check_count("max_columns", max_columns)
    order = np.argsort(-np.abs(result.values).mean(axis=0), kind="stable")[:max_columns]
    rows = sample_rows(_MOST_POINTS, len(result.values), 0, len(result.values))
    width = np.ptp(result.values[rows][:, order]) or 1.0
    shades = canvas.LOW_TO_HIGH.with_extremes(bad=QUIET)
    ax = canvas.axes(ax, 7.2, max(2.6, 1 + 0.42 * len(order)))
    ax.axvline(0, color=QUIET, linewidth=1, zorder=0)
    for line, j in enumerate(order):
        values = result.values[rows, j]
        column, cells = result._schema.columns[j], result.data[rows, j]
        ranks = rankdata(cells, "dense", nan_policy="omit") - 1.0
        ranks /= np.nanmax(ranks, initial=1)
        if column.kind in ("category", "text"):
            ranks[:] = np.nan
        if column.kind == "category":
            _name_extreme_categories(ax, line, column, cells, values, width)
        dots = ax.scatter(
            values,
            line + _swarm(values / width),
            s=10,
            c=ranks,
            cmap=shades,
            vmin=0,
            vmax=1,
            linewidths=0,
            plotnonfinite=True,
        )
    canvas.name_rows(ax, [result.feature_names[j] for j in order])
    key = ax.figure.colorbar(dots, ax=ax, aspect=40, label="Value (grey: a category, or missing)")
    key.set_ticks([0, 1], labels=["low", "high"])
    return canvas.finish(ax, f"SHAP value, in {result.scale}")


def shap_waterfall(
    result: ShapValues, row: int = 0, *, max_columns: int = 10, ax: Axes | None = None
) -> Figure:
    """Plot how each column moves one row's raw score away from the mean of the training rows.

    Any offset is the last step.

    Parameters
    ----------
    result
        The result of `woodlot.shap_values`, for one raw score: see `for_class` and `for_output`.
    row
        The position of the row in `result`, counted from 0.
    max_columns
        The most columns to show apart. The rest are added up in one bar.
    """
    result = _of_one_score(result)
    canvas.check_position("row", row, len(result.values))
    check_count("max_columns", max_columns)
    values = result.values[row]
    cells = result._cells(row, brief_cell)
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = order[:max_columns], order[max_columns:]
    titles = short_labels(result.feature_names, 24)
    names = [f"{titles[j]} = {cells[j]}" for j in shown]
    steps = values[shown]
    if len(rest):
        names, steps = [*names, f"{len(rest):,} more"], np.append(steps, values[rest].sum())
    if result.offset is not None:
        names, steps = [*names, "(offset)"], np.append(steps, result.offset[row])
    totals = result.base_values[row] + np.cumsum([0, *steps])
    lines, like = np.arange(len(totals)), float(np.abs(steps).max())

    ax = canvas.axes(ax, 7.2, 1.6 + 0.34 * len(steps))
    ax.use_sticky_edges = False
    ax.margins(x=0.16)
    ax.vlines(totals, lines, lines + 1, color=QUIET, linewidth=1, zorder=0)
    colours = [OTHER if step < 0 else MAIN for step in steps]
    bars = ax.barh(lines[1:], steps, 0.65, totals[:-1], color=colours)
    ax.bar_label(bars, [rounded(step, signed=True, like=like) for step in steps], padding=4)
    for total, line in ((totals[0], 0), (totals[-1], len(totals))):
        ax.plot(total, line, "o", color=SOFT)
        text = rounded(total, like=like)
        ax.annotate(text, (total, line), (7, 0), textcoords="offset points", va="center")
    start = "Mean in training" if result.offset is None else "Mean in training, without offsets"
    canvas.name_rows(ax, [start, *names, "This row"])
    return canvas.finish(ax, capital(result.scale))


def shap_interactions(
    result: ShapInteractions, *, max_pairs: int = 10, ax: Axes | None = None
) -> Figure:
    """Plot a bar for each pair of columns, at its interaction's mean size, the strongest first.

    Parameters
    ----------
    result
        The result of `woodlot.shap_values` with `interactions=True`.
    max_pairs
        The most pairs to show.
    """
    canvas.check_result(result, ShapInteractions, "shap_values(model, X, interactions=True)")
    check_count("max_pairs", max_pairs)
    pairs = result.strongest_pairs(max_pairs)
    if not pairs:
        raise ValueError("No two columns interact in these rows, so there is nothing to plot.")
    titles = dict(zip(result.feature_names, short_labels(result.feature_names, 20), strict=True))
    ax = canvas.axes(ax, 7, 1 + 0.3 * len(pairs))
    ax.barh(range(len(pairs)), [pair.strength for pair in pairs], 0.65, color=MAIN)
    canvas.name_rows(ax, [f"{titles[pair.first]} × {titles[pair.second]}" for pair in pairs])
    return canvas.finish(ax, f"Mean size of the interaction, in {result.scale}")


def _of_one_score(result: Any) -> ShapValues:
    canvas.check_result(result, ShapValues, "shap_values(model, X)")
    if not len(result.values):
        raise ValueError("These SHAP values are of no rows, so there is nothing to plot.")
    if result.outputs:
        raise ValueError(
            "These SHAP values are of several outputs. Choose one, as in "
            f"values.for_output({result.outputs[0]!r:.60})."
        )
    if result.classes is not None and len(result.classes) > 2:
        raise ValueError(
            "These SHAP values are of several classes. Choose one, as in "
            f"values.for_class({result.classes.tolist()[0]!r:.60})."
        )
    return result if result.classes is None else result.for_class(result.classes[-1])


def _swarm(values: Floats) -> Floats:
    """Return vertical shifts that spread dots most where they crowd. `values` span a width of 1."""
    _, bands, counts = np.unique(np.round(values * 80), return_inverse=True, return_counts=True)
    reach = 0.3 * np.sqrt((counts[bands] - 1) / max(counts.max(), 20))
    return reach * np.random.default_rng(0).uniform(-1, 1, len(values))


def _name_extreme_categories(
    ax: Axes, line: int, column: Column, cells: Floats, values: Floats, width: float
) -> None:
    """Name the categories with the lowest and the highest mean, if there is room between them."""
    codes, groups, counts = np.unique(cells, return_inverse=True, return_counts=True)
    means = np.bincount(groups, values) / counts
    if np.ptp(means) > width / 4:
        for i, side in ((means.argmin(), "left"), (means.argmax(), "right")):
            name = short(brief_cell(column, codes[i]), 14)
            ax.text(means[i], line - 0.3, name, size=8, ha=side, color=INK, **canvas.LITERAL)
