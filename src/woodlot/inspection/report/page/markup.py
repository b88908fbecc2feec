"""The page's elements. They are built as a tree, so that no text can become markup."""

import gzip
import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, Literal
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.printing.display import Grid, printable
from woodlot.inspection.printing.strict_json import plain

Tone = Literal[
    "main",
    "other",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "ink",
    "quiet",
    "pale",
    "safe",
    "fairly-safe",
    "fairly-risky",
    "risky",
]
Bar = tuple[str, float, str, Tone]
"""A bar's name, its size, the text of its figure, and its tone."""

MOST_CHOICES = 10
_PROSE = 50
"""A cell of more letters than this needs a wide column."""
_HYPHENATED_FIGURE = re.compile(r"(\d[\d.e]{0,20}(?:-\d\d){1,2})(?![-\d])")


def tag(name: str, /, *children: Element | str, **attributes: str) -> Element:
    """Make an element. `name` may end in a class, as "p.note". Attributes have - for each _."""
    name, _, classes = name.partition(".")
    element = Element(name, {key.replace("_", "-"): value for key, value in attributes.items()})
    if classes:
        element.set("class", classes)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element


def packed(data: Any) -> str:
    """Pack plain values for elements.js to unpack: JSON, compressed with gzip, in base 64."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def caution(point: str, rest: str) -> Element:
    return tag("p.caution", tag("strong", point), f" {rest}")


def fitted_box(content: Element, label: str) -> Element:
    """Wrap a table in a box. elements.js lays the table out again if the box is too narrow."""
    return tag("div.fit", content, role="region", aria_label=label)


def table(grid: Grid, label: str, notes: Sequence[Element | str] = ()) -> Element:
    """Make a table. A row's note goes under its first cell, which suits a narrow screen too."""

    def cell(name: str, j: int, text: str, *more: Element | str, **attributes: str) -> Element:
        look = ".figure" if not grid.is_left(j) else ".prose" if len(text) > _PROSE else ""
        return tag(name + look, *_whole(text), *more, **attributes)

    head = tag("tr", *(cell("th", j, text, scope="col") for j, text in enumerate(grid.header)))
    body = tag("tbody")
    for (first, *others), note in zip(grid.rows, notes or repeat(""), strict=False):
        under = tag("small", note) if isinstance(note, str) and note else note
        heading = cell("th", 0, first, under, scope="row")
        body.append(tag("tr", heading, *(cell("td", j, text) for j, text in enumerate(others, 1))))
    return fitted_box(tag("table", tag("thead", head), body), label)


def matrix(
    across: Sequence[str], down: Sequence[str], cells: Iterable[Iterable[Element]], label: str
) -> Element:
    head = tag("tr", tag("td"), *(tag("th", tag("span", *_whole(a)), scope="col") for a in across))
    lines = (
        tag("tr", tag("th", *_whole(name), scope="row"), *line)
        for name, line in zip(down, cells, strict=True)
    )
    return fitted_box(tag("table.matrix", tag("thead", head), tag("tbody", *lines)), label)


def shaded(text: str, tone: Tone, share: float) -> Element:
    """Make a cell of a matrix, from white at a share of 0 to its darkest at 1."""
    return tag(f"td.{tone}", text, style=f"--share: {share:.2f}")


def _whole(text: str) -> list[Element | str]:
    """Mark the dates and numbers in a text, so that a browser breaks no line at their hyphens."""
    parts = _HYPHENATED_FIGURE.split(text)
    return [tag("span.whole", part) if i % 2 else part for i, part in enumerate(parts)]


def one_at_a_time(
    noun: str, labels: Sequence[str], content: Callable[[int], Iterable[Element]]
) -> Iterator[Element]:
    """Yield a menu of the first few labels, and the content that it shows for each."""
    shown = labels[:MOST_CHOICES]
    options = (tag("option", label) for label in shown)
    menu = tag("label", f"Show the {noun} ", tag("select", *options))
    views = (tag("div.view", *content(k)) for k in range(len(shown)))
    yield tag("div.choice", tag("div.controls", menu), *views)
    if len(shown) < len(labels):
        yield tag("p.note", f"The menu has the first {len(shown)} of the {len(labels):,} {noun}s.")


def bars(
    rows: Sequence[Bar], full: float = 0, *, lowest: float = 0, large: bool = False
) -> Element:
    """Make bars that start from zero. The width runs from `lowest` to at least `full`.

    If `lowest` is negative, a line marks zero, and a negative bar grows to the left of it.
    """
    width = max(0, full, *(size for _, size, _, _ in rows)) - lowest or 1.0
    made = tag("div.bars large" if large else "div.bars")
    for name, size, text, tone in rows:
        start, end = sorted([-lowest / width, (max(size, lowest) - lowest) / width])
        bar = tag("rect", x=f"{start:z.2%}", width=f"{end - start:z.2%}", height="100%", rx="2")
        drawn = tag(f"svg.{tone}", bar, aria_hidden="true")
        if lowest < 0:
            zero = f"{-lowest / width:.2%}"
            drawn.append(tag("line", x1=zero, x2=zero, y2="100%"))
        made.extend([tag("span", *_whole(name)), drawn, tag("span.figure", text)])
    return made


def mark(
    shape: Literal["line", "dot", "cloud", "bar"], x: Any, y: Any, tone: Tone = "main", **more: Any
) -> dict[str, Any]:
    """Return one series of a chart, in the form that charts.js reads."""
    return {"shape": shape, "tone": tone, "x": np.asarray(x), "y": np.asarray(y), **more}


def axis(label: str, **options: Any) -> dict[str, Any]:
    """Return an axis. Options are `spans` (values to include), `percent`, `whole` and `ticks`."""
    return {"label": label, **options}


def chart(description: str, x: dict[str, Any], y: dict[str, Any], *marks: Any) -> Element:
    data = {"description": description, "x": x, "y": y, "marks": marks}
    return tag("div.chart", data_chart=packed(plain(data)))


def legend(*entries: tuple[str, Tone]) -> Element:
    return tag("p.legend", *(tag(f"span.{tone}", text) for text, tone in entries))


def panel(title: str, note: str, *content: Element) -> Element:
    return tag("div", tag("h3", title), tag("p.note", note), tag("div", *content))
