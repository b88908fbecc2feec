"""How a regressor's errors are spread."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import rounded
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.outliers import find_outliers
from woodlot.inspection.report.page.markup import axis, chart, mark, panel, tag

_MOST_POINTS = 1500


def number_errors(scored: ScoredRows) -> Iterator[Element]:
    half = float(np.median(scored.errors))
    most = np.quantile(scored.errors, 0.9, method="inverted_cdf")
    lead = f"Half of its errors are within {rounded(half)}, and nine in ten within {rounded(most)}."
    yield tag("p.lead", lead)
    sample = scored.sample(_MOST_POINTS)
    # One outlier would press all the other dots into a line.
    is_near = ~find_outliers(sample)
    predicted, truth = sample.predicted[is_near], sample.truth[is_near]
    ends = [predicted.min(), predicted.max()]
    scatter = chart(
        f"Actual against predicted values. {lead}",
        axis("Predicted"),
        axis("Actual"),
        mark("cloud" if len(truth) > 60 else "dot", predicted, truth),
        mark("line", ends, ends, "quiet"),
    )
    reach = np.quantile(scored.errors, 0.99, method="inverted_cdf") or 1.0
    counts, edges = np.histogram(scored.residuals, 31, (-reach, reach))
    middles, n_beyond = (edges[1:] + edges[:-1]) / 2, len(scored.rows) - counts.sum()
    histogram = chart(
        f"The number of rows by the size of the error. {lead}",
        axis("Actual less predicted", spans=[-reach, reach]),
        axis("Rows", spans=[0]),
        mark("bar", middles, counts, width=edges[1] - edges[0]),
    )
    yield tag(
        "div.pair",
        panel(
            "Predictions against the truth",
            f"A dot for each of {counted(len(truth), 'row')}. On the line, it is exact."
            + _off_the_chart(len(is_near) - len(truth)),
            scatter,
        ),
        panel(
            "The errors (residuals)",
            f"Above zero, the prediction was too low.{_off_the_chart(n_beyond)}",
            histogram,
        ),
    )


def _off_the_chart(n_rows: int) -> str:
    return f" Off the chart: {counted(n_rows, 'row')}." if n_rows else ""
