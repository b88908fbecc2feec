"""A threshold that the reader moves. threshold.js works out what it flags."""

from collections.abc import Iterator
from itertools import count, islice, pairwise
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.evaluate.thresholds import Thresholds, rounded_down
from woodlot.inspection.printing.abbreviation import short_labels
from woodlot.inspection.report.page.markup import legend, packed, panel, tag
from woodlot.metrics.standard import chances_to_flag

_MOST_IN_FULL = 35_000
"""The most rows times classes whose chances go into the page with all their digits."""
_LEAST_DIGITS = 6
_MOST_BYTES = 500_000
_MOST_CLASSES = 200
_RARE = 0.25


def threshold(scored: ScoredRows) -> Iterator[Element]:
    noun, choices = "label" if scored.outputs else "answer", _choices(scored)
    is_in_full = len(scored.rows) * len(choices) <= _MOST_IN_FULL
    curves, size = {}, 0
    for label, curve in islice(_curves(choices, is_in_full), _MOST_CLASSES):
        if (size := size + len(packed(curve))) > _MOST_BYTES:
            break
        curves[label] = curve
    if not curves:
        yield tag(
            "p", f"A threshold cannot be evaluated here: all these rows have the same {noun}."
        )
        return

    yield tag(
        "p",
        "The model states a chance for each row. You decide how high that must be for the row to "
        "be flagged (the threshold). A lower one catches more, with more false alarms.",
    )
    menu = tag("select", *(tag("option", label) for label in curves), id="threshold-class")
    limits = {"min": "0", "max": "1", "value": "0.5"}
    number = _number_box("threshold-value", "A number from 0 to 1", step="0.01", **limits)
    recall = _number_box("threshold-recall", "A number from 0 to 100", step="1", min="0", max="100")
    yield tag(
        "div.controls",
        tag("label", "Flag as ", menu),
        tag("label", "from a chance of ", number),
        tag(
            "input",
            id="threshold-slider",
            aria_label="Threshold",
            type="range",
            step="0.001",
            **limits,
        ),
        id="threshold",
        data_threshold=packed(list(curves.values())),
    )
    yield tag("div.controls", tag("label", "Or catch at least ", recall, " % (recall)"))
    yield tag("p.lead", id="threshold-story", aria_live="polite")
    yield tag(
        "div.pair",
        panel(
            "Flags against the truth (confusion matrix)",
            "Green is right and orange is wrong. A chance that equals the threshold is flagged"
            + _tie_rule(scored),
            tag("div.fit", id="threshold-matrix"),
        ),
        panel(
            "Other thresholds",
            "The dots mark the one that you chose.",
            tag("div.chart", id="threshold-chart"),
            legend(("Flags that are right (precision)", "main"), ("Caught (recall)", "third")),
        ),
    )
    yield from _costs()
    if not is_in_full:
        yield tag(
            "p.note",
            f"If you type a threshold of more than {_LEAST_DIGITS} significant digits, rows whose "
            "chances begin with the same digits may be counted on the wrong side of it.",
        )
    if len(curves) < len(choices):
        yield tag(
            "p.note",
            f"The menu has {len(curves):,} of the {len(choices):,} {noun}s. It leaves out any "
            "that none or all of these rows have, and those that the file has no room for.",
        )


def _number_box(name: str, hint: str, **limits: str) -> Element:
    """Make a box whose step is only for its arrows. A number between the steps is valid too."""
    return tag("input", id=name, type="number", title=hint, aria_invalid="false", **limits)


def _tie_rule(scored: ScoredRows) -> str:
    """End the sentence on a chance that equals the threshold."""
    first = (scored.one_output(0) if scored.outputs else scored).text_of(0)
    winner = "the first of the two classes" if len(scored.classes) > 2 else f"“{first}”"
    return f", but at 0.5 a tie goes to {winner}, as in the model's own answers."


def _costs() -> Iterator[Element]:
    def cost(text: str, name: str) -> Element:
        return tag("label", text, tag("input", id=name, type="number", min="0", step="any"))

    yield tag("h3", "What the errors cost")
    yield tag(
        "div.controls",
        cost("A false alarm costs ", "threshold-alarm-cost"),
        cost("A miss costs ", "threshold-miss-cost"),
        tag("button", "Go to the cheapest threshold", id="threshold-cheapest"),
    )
    yield tag("p", id="threshold-cost", aria_live="polite")


def _choices(scored: ScoredRows) -> list[tuple[str, ScoredRows, int]]:
    """Return what may be flagged, as a name, rows and a class. The page starts with the first."""
    if scored.outputs:
        labels = short_labels(scored.outputs)
        return [(label, scored.one_output(k), 1) for k, label in enumerate(labels)]
    order = list(range(len(scored.classes)))
    if len(order) == 2 and np.mean(scored.truth == 0) >= _RARE:
        order.reverse()
    return [(scored.text_of(k), scored, k) for k in order]


def _curves(
    choices: list[tuple[str, ScoredRows, int]], is_in_full: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each curve from its highest threshold down. Counts compress well as differences."""
    for label, scored, k in choices:
        is_positive = scored.truth == k
        if is_positive.any() and not is_positive.all():
            found = Thresholds.of(is_positive, chances_to_flag(scored.answers, k))
            chances = found.threshold.tolist()
            curve = {
                "thresholds": chances if is_in_full else _shortened(chances),
                "caught": _differences(found.true_positives),
                "alarms": _differences(found.false_positives),
            }
            yield label, curve


def _shortened(chances: list[float]) -> list[float]:
    """Round descending chances down, but leave each the digits that keep it above the next."""
    return [
        next(short for n in count(_LEAST_DIGITS) if (short := rounded_down(chance, n)) > lower)
        for chance, lower in pairwise([*chances, -1.0])
    ]


def _differences(values: Floats) -> list[int]:
    return np.diff(values, prepend=0).astype(np.int64).tolist()
