"""A scorecard's points: bars for one column, and a heat map for a pair."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from woodlot.inspection.arguments import chosen_output
from woodlot.inspection.printing.abbreviation import short
from woodlot.inspection.printing.formatting import listed
from woodlot.inspection.scorecard.labels import Label
from woodlot.inspection.scorecard.results import Scorecard, Term
from woodlot.plot import canvas
from woodlot.plot.canvas import Axes, Figure

_MOST_PANELS, _MOST_TICKS = 12, 20


def scorecard(
    card: Scorecard, term: Any = None, *, output: Any = None, ax: Axes | None = None
) -> Figure:
    """Draw the points of a `woodlot.scorecard`.

    `term` is a column's name, or a pair of names. Without it, a new figure has a panel for each of
    the first 12 single columns, on one scale. `output` chooses among several classes or targets.
    """
    canvas.check_result(card, Scorecard, "scorecard")
    k = chosen_output(card.outputs, output) or 0
    shades = canvas.BOTH_SIGNS
    if card._predictor.model.has_survival_curves:
        shades = shades.reversed()  # Orange is for a higher risk.
    singles = [each for each in card.terms if len(each.columns) == 1][:_MOST_PANELS]
    if term is not None:
        chosen = _find(card, term)
        return (_bars if len(chosen.columns) == 1 else _heat_map)(
            chosen, k, shades, canvas.axes(ax)
        )
    if not singles:
        raise ValueError("This scorecard has only its base, so there is nothing to draw.")
    if ax is not None:
        raise ValueError(f"One ax holds one term. Choose it, as in term={singles[0].name!r:.60}.")
    n_across = min(3, len(singles))
    n_down = math.ceil(len(singles) / n_across)
    figure = canvas.pyplot.figure(figsize=(4.8 * n_across, 3.6 * n_down), layout="constrained")
    panels = figure.subplots(n_down, n_across, sharex=True, squeeze=False).ravel()
    for single, panel in zip(singles, panels, strict=False):
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelbottom=True, labelsize="small")
        _bars(single, k, shades, panel)
    for panel in panels[len(singles) :]:
        panel.remove()
    return figure


def _find(card: Scorecard, wanted: Any) -> Term:
    names = set(map(str, wanted if isinstance(wanted, tuple | list) else [wanted]))
    for term in card.terms:
        if set(term.columns) == names or {term.name} == names:
            return term
    known = [term.name for term in card.terms]
    raise ValueError(f"The scorecard has no term {wanted!r:.80}. It has {known!r:.300}.")


def _bars(term: Term, output: int, shades: Any, ax: Axes) -> Figure:
    cells = [cell for [cell] in term._cells()]
    points = term.points[cells, output]
    ax.barh(range(len(cells)), points, color=shades((points > 0).astype(float)))
    ax.axvline(0, color=canvas.SOFT, linewidth=0.8)
    _name_cells(ax.yaxis, [term._labels[0][cell] for cell in cells])
    ax.set_ylim(len(cells) - 0.4, -0.6)
    ax.set_title(short(term.name), **canvas.LITERAL)
    return canvas.finish(ax, "Points")


def _heat_map(term: Term, output: int, shades: Any, ax: Axes) -> Figure:
    down, across = (list(dict.fromkeys(cells)) for cells in zip(*term._cells(), strict=True))
    points = term.points[..., output][np.ix_(down, across)]
    largest = np.abs(points).max() or 1.0
    image = ax.imshow(points, shades, vmin=-largest, vmax=largest, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Points")
    _name_cells(ax.yaxis, [term._labels[0][cell] for cell in down])
    _name_cells(ax.xaxis, [term._labels[1][cell] for cell in across], rotation=90)
    return canvas.finish(ax, term.columns[1], term.columns[0])


def _name_cells(axis: Any, labels: Sequence[Label], **style: Any) -> None:
    """Name the cells, or as many as fit, counting back from the last."""
    at = range(len(labels) - 1, -1, -math.ceil(len(labels) / _MOST_TICKS))[::-1]
    canvas.name_ticks(axis, [listed(labels[k], 5) for k in at], at, **style)
