"""Which classes a classifier confuses, and whether its chances come true."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import percent, short_labels
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.page.markup import (
    axis,
    chart,
    mark,
    matrix,
    panel,
    shaded,
    table,
    tag,
)

_MOST_CLASSES = 8
_MOST_PAIRS = 10


def class_errors(scored: ScoredRows) -> Iterator[Element]:
    wrong = scored.errors > 0
    lead = "It gets none of these rows wrong."
    if wrong.any():
        pairs = np.column_stack([scored.truth, scored.predicted])[wrong]
        pairs, counts = np.unique(pairs, axis=0, return_counts=True)
        actual, said = map(scored.text_of, pairs[counts.argmax()])
        lead = (
            f"It gets {wrong.sum():,} of {counted(len(wrong), 'row')} wrong. Its commonest mistake "
            f"is to answer “{said}” where the truth is “{actual}” ({counted(counts.max(), 'row')})."
        )
    yield tag("p.lead", lead)
    if len(scored.classes) > _MOST_CLASSES and wrong.any():
        yield from _confused_pairs(scored)
    stated, observed, counts = scored.calibration(10)
    titles = [
        f"{counted(n, 'row')}: stated {percent(a)}, came true {percent(b)}"
        for a, b, n in zip(stated, observed, counts, strict=True)
    ]
    calibration = chart(
        "; ".join(titles),
        axis(f"Stated chance of {scored.calibrated_event}", percent=True),
        axis("How often it came true", percent=True),
        mark("line", [0, 1], [0, 1], "quiet"),
        mark("line", stated, observed),
        mark("dot", stated, observed, titles=titles),
    )
    yield tag(
        "div.pair" if len(scored.classes) <= 3 else "div",
        panel(
            "Answers against the truth (confusion matrix)",
            "Green is right and orange is wrong."
            + " The classes that it confuses least are pooled."
            * (len(scored.classes) > _MOST_CLASSES),
            _matrix(scored),
        ),
        panel(
            "Can its chances be trusted? (calibration)",
            "They can where the dots are near the line.",
            calibration,
        ),
    )


def _confused_pairs(scored: ScoredRows) -> Iterator[Element]:
    pairs = scored.confused_pairs(_MOST_PAIRS)
    lines = [
        (scored.text_of(a), scored.text_of(b), *(f"{n:,}" for n in (m + k, m, k)))
        for a, b, m, k in pairs
    ]
    n_shown, n_wrong = sum(m + k for _, _, m, k in pairs), int(scored.errors.sum())
    yield tag("h3", "The classes that it confuses most")
    yield tag("p.note", f"These pairs hold {n_shown:,} of its {counted(n_wrong, 'mistake')}.")
    header = ("First", "Second", "Both ways", "First taken for second", "Second taken for first")
    yield table(Grid(header, lines, "llrrr"), "The most confused pairs")


def _matrix(scored: ScoredRows) -> Element:
    names, counts = scored.confusion(_MOST_CLASSES)
    labels = short_labels(names, 24)
    # Where the pooled classes meet each other, an answer may be right or wrong.
    pooled = len(names) - 1 if len(names) < len(scored.classes) else None

    def cell(i: int, j: int) -> Element:
        share = 0 if i == j == pooled else (counts[i, j] / max(1, counts[i].sum())) ** 0.5
        return shaded(f"{counts[i, j]:,}", "main" if i == j else "other", share)

    return matrix(
        [f"Answered {label}" for label in labels],
        [f"Truly {label}" for label in labels],
        ([cell(i, j) for j in range(len(names))] for i in range(len(names))),
        "Answers against the truth",
    )
