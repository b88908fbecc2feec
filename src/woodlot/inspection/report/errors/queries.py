"""The queries that a ranker orders well, and those that it orders badly."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.printing.abbreviation import percent
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import axis, chart, mark, panel, table, tag
from woodlot.metrics.ranking import ranking_metrics

_MOST_QUERIES = 2000
_MOST_LINES = 5
_N_BANDS = 20


def query_errors(inputs: Inputs) -> Iterator[Element]:
    scored = inputs.evaluated
    keys, relevance, scores = scored.targets.groups, scored.truth, scored.scores[:, 0]
    assert keys is not None
    order = np.argsort(keys, kind="stable")
    every = np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1)
    varied = sorted((rows for rows in every if np.ptp(relevance[rows])), key=lambda rows: rows[0])
    if not varied:
        yield tag("p.lead", "No order can be wrong here: each query's rows are equally relevant.")
        return
    queries = varied[:_MOST_QUERIES]
    ndcg = np.array([ranking_metrics(relevance[q], scores[q], keys[q])["ndcg"] for q in queries])
    is_led_well = [relevance[q][scores[q].argmax()] == relevance[q].max() for q in queries]
    whose = (
        f"{'the first ' * (len(queries) < len(varied))}{counted(len(queries), 'query', 'queries')}"
    )
    yield tag(
        "p.lead",
        f"Of {whose} whose rows differ in relevance, it puts a most relevant row first in "
        f"{percent(float(np.mean(is_led_well)))}.",
    )

    counts, edges = np.histogram(ndcg.clip(0, 1), _N_BANDS, (0, 1))
    histogram = chart(
        "The number of queries by their NDCG@10.",
        axis("NDCG@10", spans=[0, 1]),
        axis("Queries", spans=[0], whole=True),
        mark("bar", (edges[1:] + edges[:-1]) / 2, counts, width=1 / _N_BANDS),
    )
    rows = inputs.row_labels(scored)
    lines = [
        (rows[queries[i][0]], f"{len(queries[i]):,}", f"{ndcg[i]:.3f}")
        for i in np.argsort(ndcg, kind="stable")[:_MOST_LINES]
    ]
    yield tag(
        "div.pair",
        panel("How well each query is ordered", "At 1, no order would be better.", histogram),
        panel(
            "Its worst queries",
            "Each is named by its first row, counted from 1.",
            table(Grid(("First row", "Rows", "NDCG@10"), lines), "The worst queries"),
        ),
    )
    yield tag("p.note", "A row has no error apart from its query, so no rows or groups are named.")
