"""How the model read each column, and the settings that it was trained with."""

from collections.abc import Container, Iterator, Sequence
from xml.etree.ElementTree import Element

from woodlot.inspection.description import (
    ColumnDescription,
    Description,
    row_argument_sentences,
    setting_text,
)
from woodlot.inspection.printing.abbreviation import capital, percent, short, short_labels
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import category_text, counted
from woodlot.inspection.report.page.markup import table, tag

_SHOWN_AT_ONCE = 25
_MOST_LINES = 500
_FEW_CATEGORIES = 4
"""The number of categories that a column's note names."""
_MOST_LETTERS = 40_000
_KINDS = {
    "number": "Number",
    "boolean": "Yes or no",
    "category": "Category",
    "text": "Free text",
    "datetime": "Date",
    "time": "Time of day",
    "duration": "Duration",
    "ignored": "Left out",
}


def column_table(description: Description) -> Iterator[Element]:
    everything = description.columns
    n_used = sum(column.importance > 0 for column in everything)
    used = "them all" if n_used == len(everything) > 1 else f"{n_used:,}"
    yield tag("p.lead", f"It was given {counted(len(everything), 'column')} and uses {used}.")
    sentences = row_argument_sentences(description)
    yield from (tag("p", text) for text in sentences)
    labelled = list(
        zip(short_labels([column.name for column in everything]), everything, strict=True)
    )
    in_full = _listed_in_full(labelled[:_MOST_LINES])
    yield _table(labelled[:_SHOWN_AT_ONCE], description.n_rows, "Columns", in_full)
    if rest := labelled[_SHOWN_AT_ONCE:_MOST_LINES]:
        title = f"The next {len(rest):,} of {counted(len(everything), 'column')}"
        yield tag(
            "details", tag("summary", title), _table(rest, description.n_rows, title, in_full)
        )

    settings = [
        (name, short(str(value) if description.imported_from else setting_text(name, value)))
        for name, value in description.params.items()
    ]
    yield tag(
        "details",
        tag("summary", f"The settings of this {description.estimator}"),
        table(Grid(("Setting", "Value"), settings, "ll"), "Settings"),
    )


def _table(
    some: Sequence[tuple[str, ColumnDescription]],
    n_rows: int | None,
    label: str,
    in_full: Container[str],
) -> Element:
    lines = []
    notes: list[Element | str] = []
    for name, column in some:
        missing = "not counted"
        if n_rows and column.n_missing is not None:
            missing = percent(column.n_missing / n_rows)
        lines.append((name, _KINDS[column.kind], missing))
        is_unused = column.importance == 0 and column.kind != "ignored"
        note = capital("; ".join(filter(None, ["never used" * is_unused, column.note])))
        notes.append(note if name not in in_full else _with_categories(note, column))
    return table(Grid(("Column", "Read as", "Missing in training"), lines, "llr"), label, notes)


def _listed_in_full(labelled: Sequence[tuple[str, ColumnDescription]]) -> set[str]:
    """Choose the columns whose categories the page has room for, the most important first."""
    chosen, room = set(), _MOST_LETTERS
    for name, column in sorted(labelled, key=lambda pair: -pair[1].importance):
        size = sum(len(str(category)) + 2 for category in column.categories)
        if len(column.categories) > _FEW_CATEGORIES and size <= room:
            chosen.add(name)
            room -= size
    return chosen


def _with_categories(note: str, column: ColumnDescription) -> Element:
    names = ", ".join(map(category_text, column.categories))
    return tag("details", tag("summary", note), names)
