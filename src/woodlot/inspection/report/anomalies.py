"""The sections of an isolation forest's report: the scores, the oddest rows and known anomalies."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.evaluate.scored_rows import score_table
from woodlot.inspection.evaluate.thresholds import thresholds_from_scores
from woodlot.inspection.printing.abbreviation import percent, short
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.report.cells import shown_columns
from woodlot.inspection.report.evaluation.performance import performance
from woodlot.inspection.report.histogram import histogram
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import axis, chart, legend, mark, panel, table, tag

_MOST_LINES = 10
_MOST_REASONS = 3
_LEAST_REASON = 0.25
"""A column is named only if it does this share of what the row's main column does."""
_MOST_POINTS = 300


def flagged_rows(inputs: Inputs) -> Iterator[Element]:
    scores, threshold = inputs.scored.predicted, float(inputs.model.measures["threshold"][0])
    n_flagged = int(np.count_nonzero(scores > threshold))
    yield tag(
        "p.lead",
        "The model flags ",
        tag("strong", percent(n_flagged / len(scores))),
        f" of these rows as anomalies: {n_flagged:,} of {len(scores):,}.",
    )
    advice = ""
    if inputs.estimator.params_.get("contamination") == "auto" and threshold == 0.5:
        advice = (
            " That is the default, which often flags many. Set contamination to choose a share."
        )
    yield tag(
        "p",
        "Each row has an anomaly score from 0 to 1, which is higher the less it is like the "
        f"training rows. A row is flagged if it scores above {threshold:.3f}.{advice}",
    )
    yield panel(
        "The scores",
        f"Half of the rows score at most {np.median(scores):.3f}, and the highest score is "
        f"{scores.max():.3f}.",
        histogram(scores, "Anomaly score", threshold, ("main", "other")),
        legend(("Ordinary", "main"), ("Flagged", "other")),
    )


def oddest_rows(inputs: Inputs) -> Iterator[Element]:
    """Yield a table of the highest scores of all the rows, since a sample would miss them."""
    scored = score_table(inputs.predictor, inputs.table, inputs.targets, None)
    oddest = scored.take(np.sort(np.argsort(-scored.predicted, kind="stable")[:_MOST_LINES]))
    reasons = []
    for values in inputs.predictor.shap_values(oddest.table)[:, :, 0]:
        main = np.argsort(-values, kind="stable")[:_MOST_REASONS]
        reasons.append(main[values[main] > max(0, _LEAST_REASON * values.max())].tolist())
    wanted = sorted({j for columns in reasons for j in columns})
    cells = {column.position: column for column in shown_columns(inputs, oddest, wanted)}
    columns = {
        "Row": inputs.row_labels(oddest),
        "Score": [f"{score:.3f}" for score in oddest.predicted],
    }
    if inputs.given.y is not None:
        columns["Label"] = [short(str(inputs.targets.classes[int(k)]), 32) for k in oddest.truth]
    columns["What makes it odd"] = [
        "; ".join(f"{cells[j].label}: {cells[j].row_text(i)}" for j in main) or "no column"
        for i, main in enumerate(reasons)
    ]
    lines = list(zip(*columns.values(), strict=True))
    lines = [lines[i] for i in np.argsort(-oddest.predicted, kind="stable")]
    yield table(Grid(list(columns), lines, "l" * len(columns)), "The oddest rows")
    yield tag(
        "p.note",
        "These are the highest scores of all the rows given, which are counted from 1. The columns "
        "are those that most raised the score, the strongest first (SHAP values). A value "
        "may be odd only beside the row's others.",
    )


def known_anomalies(inputs: Inputs) -> Iterator[Element]:
    scored = inputs.scored
    yield from performance(inputs, inputs.evaluation(scored))
    if not np.ptp(scored.truth):
        return  # The sample has missed every anomaly.
    curve = thresholds_from_scores(inputs.predictor, scored.scores, scored.targets)
    # The first few thresholds matter most, so the points thin out as more rows are flagged.
    shown = np.unique(np.geomspace(1, len(curve.threshold), _MOST_POINTS).round().astype(int)) - 1
    yield panel(
        "Other thresholds",
        "A lower one catches more, with more false alarms.",
        chart(
            "Precision and recall at each threshold.",
            axis("Threshold on the anomaly score"),
            axis("", percent=True, spans=[0, 1]),
            mark("line", curve.threshold[shown], curve.precision[shown]),
            mark("line", curve.threshold[shown], curve.recall[shown], "third"),
        ),
        legend(("Flags that are right (precision)", "main"), ("Caught (recall)", "third")),
    )
