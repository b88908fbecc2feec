"""How the model read each column, and the settings that it was trained with."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from woodlot.inspection.description import ColumnDescription, Description
from woodlot.inspection.display import Grid
from woodlot.inspection.reporting.markup import table, tag
from woodlot.inspection.reporting.phrases import capital, percent, short
from woodlot.inspection.strict_json import plain
from woodlot.inspection.words import counted

_SHOWN_AT_ONCE = 25
_MOST_LINES = 1000
_KINDS = {
    "number": "Number",
    "boolean": "Yes or no",
    "category": "Category",
    "datetime": "Date",
    "time": "Time of day",
    "duration": "Duration",
    "ignored": "Left out",
}


def columns(description: Description) -> Iterator[Element]:
    everything = description.columns
    n_ignored = sum(column.kind == "ignored" for column in everything)
    n_unused = sum(column.importance == 0 for column in everything) - n_ignored
    lead = f"It was given {counted(len(everything), 'column')}"
    lead += f", left out {n_ignored:,}" if n_ignored else ""
    yield tag("p.lead", f"{lead} and uses {len(everything) - n_ignored - n_unused:,}.")

    def line(column: ColumnDescription) -> tuple[str, ...]:
        gaps = "" if column.n_gaps is None else percent(column.n_gaps / description.n_rows)
        is_unused = column.importance == 0 and column.kind != "ignored"
        note = "; ".join(filter(None, ["never used" * is_unused, column.note]))
        return short(column.name), _KINDS[column.kind], gaps, capital(note)

    lines = list(map(line, everything[:_MOST_LINES]))
    header = ("Column", "Read as", "Missing", "Notes")
    yield table(Grid(header, lines[:_SHOWN_AT_ONCE], "llrl"), "Columns")
    if rest := lines[_SHOWN_AT_ONCE:]:
        title = f"The next {len(rest):,} of {counted(len(everything), 'column')}"
        yield tag("details", tag("summary", title), table(Grid(header, rest, "llrl"), title))

    settings = [(name, short(str(plain(value)))) for name, value in description.params.items()]
    yield tag(
        "details",
        tag("summary", f"The settings of this {description.estimator}"),
        table(Grid(("Setting", "Value"), settings, "ll"), "Settings"),
    )
