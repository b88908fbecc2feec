"""An additive model's scorecard: a panel for each column, and a shaded table for each pair."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.printing.abbreviation import percent, rounded, short, short_labels
from woodlot.inspection.printing.formatting import counted, listed
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import (
    MOST_CHOICES,
    Tone,
    matrix,
    one_at_a_time,
    shaded,
    tag,
)
from woodlot.inspection.scorecard.building import scorecard
from woodlot.inspection.scorecard.labels import Label
from woodlot.inspection.scorecard.results import Term

_MOST_CELLS = 4000
"""The limit on lines times the raw scores in the menu."""
_MOST_CATEGORIES = 12


def scorecard_section(inputs: Inputs) -> Iterator[Element]:
    try:
        card = scorecard(inputs.estimator)
    except ValueError as refusal:
        yield tag("p", str(refusal))
        return
    is_risk = inputs.model.has_survival_curves
    n_outputs = min(len(card.base), MOST_CHOICES)
    sizes = np.cumsum([term.shares.size * n_outputs for term in card.terms])
    shown = card.terms[: sizes.searchsorted(_MOST_CELLS, "right")]

    def view(output: int) -> Iterator[Element]:
        largest = max((np.abs(term.points[..., output]).max() for term in shown), default=0.0)
        base = rounded(card.base[output], like=largest)
        yield tag("p.lead", f"Every row starts with {base} points. {card.meaning}")
        singles = (
            _single(term, output, largest, is_risk) for term in shown if len(term.columns) == 1
        )
        yield tag("div.points", *singles)
        for pair in (term for term in shown if len(term.columns) == 2):
            yield _pair(pair, output, largest, is_risk)

    if card.outputs:
        yield from one_at_a_time(inputs.model.task.wording.output, short_labels(card.outputs), view)
    else:
        yield from view(0)
    note = (
        "Each row gets the points of one line from each table. All the bars have the same scale. "
        "The shares are of the training rows. The points are rounded here, and woodlot.scorecard "
        "gives them exactly."
    )
    if len(shown) < len(card.terms):
        note += f" It also has {counted(len(card.terms) - len(shown), 'more table')}."
    yield tag("p.note", note)


def _text(label: Label) -> str:
    return listed(map(short, label), _MOST_CATEGORIES)


def _points_text(points: float, largest: float) -> str:
    size = rounded(abs(points), like=largest)
    return ("−" if points < 0 else "+") + size if size.strip("0.") else size


def _tone(points: float, is_risk: bool) -> Tone:
    """Return green for a gain of points and orange for a loss, unless the points are a risk."""
    return "safe" if (points < 0) == is_risk else "risky"


def _single(term: Term, output: int, largest: float, is_risk: bool) -> Element:
    lines = []
    for [cell] in term._cells():
        points, share = term.points[cell, output], term.shares[cell]
        width = abs(points) / (2 * largest or 1.0)
        start = 0.5 - width if points < 0 else 0.5
        bar = tag("rect", x=f"{start:.1%}", width=f"{width:.1%}", height="100%")
        lines.append(
            tag(
                "tr",
                tag("th", _text(term._labels[0][cell]), scope="row"),
                tag("td", tag(f"svg.{_tone(points, is_risk)}", bar, aria_hidden="true")),
                tag("td.figure", _points_text(points, largest)),
                tag("td.figure", "" if np.isnan(share) else percent(share)),
            )
        )
    titles = (tag("th.figure", title, scope="col") for title in ("Points", "Rows"))
    head = tag("thead", tag("tr", tag("th", "Values", scope="col"), tag("td"), *titles))
    return tag("div", tag("h3", short(term.name)), tag("table", head, tag("tbody", *lines)))


def _pair(term: Term, output: int, largest: float, is_risk: bool) -> Element:
    points, names, labels = term.points[..., output], list(map(short, term.columns)), term._labels
    if len(labels[0]) < len(labels[1]):
        points, names, labels = points.T, names[::-1], labels[::-1]
    down, across = _listed_cells(labels[0], points), _listed_cells(labels[1], points.T)
    darkest = np.abs(points).max() or 1.0
    cells = (
        [shaded(_points_text(p, largest), _tone(p, is_risk), abs(p) / darkest) for p in row]
        for row in points[np.ix_(down, across)].tolist()
    )
    headings = [_text(labels[1][k]) for k in across], [_text(labels[0][k]) for k in down]
    note = f"The lines are for {names[0]}, and the columns for {names[1]}. Any other row gets 0."
    title = " × ".join(names)
    return tag(
        "div.pair-points", tag("h3", title), tag("p.note", note), matrix(*headings, cells, title)
    )


def _listed_cells(labels: Sequence[Label], points: Floats) -> list[int]:
    return [k for k in [*range(1, len(labels)), 0] if labels[k] and (k or points[k].any())]
