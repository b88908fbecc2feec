"""Names and figures, short enough to take in at a glance."""

import math
from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import numpy as np

from woodlot.data.column import Column
from woodlot.inspection.printing.display import printable
from woodlot.inspection.printing.formatting import category_text, cell_text, places_for

_CELL = 32


def short(name: str, most: int = 60) -> str:
    name = printable(name)
    return name if len(name) <= most else name[: most - 1] + "…"


def short_labels(names: Sequence[str], most: int = 60) -> list[str]:
    """Shorten names. Those that would then look alike lose their middle, up to a difference."""
    labels = {name: short(name, most) for name in names}
    for alike in _alike(labels):
        labels |= _from_difference(alike, most)
    # Some differ in too many places for that.
    for alike in _alike(labels):
        for number, name in enumerate(sorted(alike), 1):
            labels[name] = f"{labels[name][: most - len(str(number)) - 4]}… ({number})"
    return [labels[name] for name in names]


def _alike(labels: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return [names for names in groups.values() if len(names) > 1]


def _from_difference(names: list[str], most: int) -> dict[str, str]:
    texts, head = list(map(printable, names)), most // 3
    room = most - head - 1
    # A little of what they share leads into the difference, and fills any room that is spare.
    n_shared = len(commonprefix(texts))  # noqa: RUF071  # They are no paths.
    start = min(n_shared - room // 3, max(map(len, texts)) - room)
    labels = (f"{texts[0][:head]}…{short(text[max(head, start) :], room)}" for text in texts)
    return dict(zip(names, labels, strict=True))


def percent(share: float) -> str:
    """Write a share as a percentage. Only exactly 0 is 0%, and only exactly 1 is 100%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}".replace(".0%", "%")


def rounded(number: float, *, signed: bool = False, like: float | None = None) -> str:
    """Write three significant digits and all before the point, or the places that `like` needs."""
    if not math.isfinite(number):
        return "–"
    size, sign = abs(like or number), "+" if signed and number else ""
    if size and not 1e-5 <= size < 1e15:
        return f"{number:{sign}.3g}".replace("-", "−")
    places = max(0, 2 - math.floor(math.log10(size))) if size else 0
    return f"{number:{sign}z,.{places}f}".replace("-", "−")


def brief_cell(column: Column, number: float) -> str:
    """Write a cell briefly. A number keeps six significant digits, and at least two places."""
    number = float(number)
    if number and math.isfinite(number):
        number = round(number, places_for(number))
    text = cell_text(column, number)
    if column.kind != "category" or len(text) <= _CELL or not number >= 0:
        return short(text, _CELL)
    names = map(category_text, column.categories)
    alike = [name for name in names if name.startswith(text[: _CELL // 3])]
    return short_labels([text, *alike], _CELL)[0]


def spread_of(values: Any) -> float:
    """Return a typical difference between these values, to pass to `rounded` as `like`."""
    return float(np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
