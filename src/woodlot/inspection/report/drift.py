"""Whether the report's rows are like those that the model was trained on."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from woodlot.inspection.drift.comparison import compare_with
from woodlot.inspection.drift.results import ColumnDrift, headline, remarks
from woodlot.inspection.printing.abbreviation import capital, percent, short_labels
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import Bar, bars, legend, panel, table, tag

_MOST_LINES, _MOST_PANELS = 12, 4


def drift_section(inputs: Inputs) -> Iterator[Element]:
    model = inputs.model
    if model.summary is None:
        origin = "was imported" if model.imported_from else "comes from an earlier Woodlot"
        yield tag("p.lead", f"The model {origin}, so it has no summary of its training rows.")
        yield tag("p.note", "Given those rows as its reference, woodlot.drift compares with them.")
        return
    result = compare_with(model.summary, model, inputs.given.X, inputs.table)
    yield tag("p.lead", headline(result))
    shown = result.columns[: min(len(result.drifted), _MOST_LINES)]
    if shown:
        names = short_labels([column.name for column in shown])
        columns = {
            "Column and likely cause": names,
            "Distance": [f"{column.distance:.2f}" for column in shown],
        }
        if model.task.learns_from_y:
            columns["Importance"] = [percent(column.importance) for column in shown]
        causes = [capital(f"{column.cause}: {column.detail}") for column in shown]
        yield table(Grid.of_columns(columns), "Columns that stand out", causes)
        yield tag("div.pair", *map(_panel, names[:_MOST_PANELS], shown))
    method = (
        "Each column is compared with a summary that the model keeps of its training rows. It "
        "stands out if its change is too large for chance, and large enough to matter. Later dates "
        "are no change."
    )
    figures = "The distance, from 0 to 1, is the largest change in a share of the rows."
    if model.task.learns_from_y:
        figures += " The importance is the column's share of what the splits gained."
    yield tag("p.note", " ".join([*remarks(result, len(shown)), method, *[figures] * bool(shown)]))


def _panel(name: str, column: ColumnDrift) -> Element:
    lines: list[Bar] = []
    for label, before, now in column._groups:
        lines += [(label, before, percent(before), "main"), ("", now, percent(now), "other")]
    key = legend(("In training", "main"), ("In these rows", "other"))
    return panel(name, "The share of the rows, by value.", key, tag("div.paired", bars(lines)))
