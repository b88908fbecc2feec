"""The figures of each group, as printed tables and as a data frame."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from woodlot.inspection.evaluate.group_figures import Group
from woodlot.inspection.evaluate.uncertainty import Estimate
from woodlot.inspection.printing.abbreviation import short, short_labels
from woodlot.inspection.printing.display import Block, Grid
from woodlot.inspection.printing.formatting import counted
from woodlot.metrics.metric import metric_label

if TYPE_CHECKING:
    import polars

_FIGURES_IN_A_TABLE = 3
_MOST_FIGURES = 15
"""The most rates, and the most figures of calibration, that are printed for several outputs."""
_FEW_ROWS = 30


def group_blocks(
    title: str, groups: Mapping[str, Group], about_calibration: str
) -> Iterator[Block]:
    """Yield the tables of the metrics, the rates and the calibration, with notes on them."""
    yield (
        f"By {short(title)}, in {counted(len(groups), 'group')}. A range in brackets is a 95% "
        "confidence interval. A dash, or no range, means that the rows cannot tell."
    )
    first = next(iter(groups.values()))
    yield from _grids(title, groups, list(first.metrics))
    yield from _grids(title, groups, list(first.rates)[:_MOST_FIGURES])
    if first.calibration:
        yield about_calibration
        yield from _grids(title, groups, list(first.calibration)[:_MOST_FIGURES])
    if len(first.calibration) > _MOST_FIGURES:
        yield "The figures of the other outputs are in to_frame()."
    if n_small := sum(group.n_rows < _FEW_ROWS for group in groups.values()):
        yield (
            f"{counted(n_small, 'group has', 'groups have')} fewer than {_FEW_ROWS} rows, which is "
            "too few to rely on."
        )


def group_frame(groups: Mapping[str, Group]) -> polars.DataFrame:
    import polars as pl

    rows = [
        {"group": name, "n_rows": group.n_rows}
        | {
            figure + ending: number
            for figure, estimate in _figures(group).items()
            for ending, number in zip(("", "_low", "_high"), vars(estimate).values(), strict=True)
        }
        for name, group in groups.items()
    ]
    return pl.DataFrame(rows)


def _figures(group: Group) -> dict[str, Estimate]:
    return group.metrics | group.rates | group.calibration


def _grids(title: str, groups: Mapping[str, Group], figures: list[str]) -> Iterator[Grid]:
    named = list(zip(short_labels(list(groups), 44), groups.values(), strict=True))
    for start in range(0, len(figures), _FIGURES_IN_A_TABLE):
        shown = figures[start : start + _FIGURES_IN_A_TABLE]
        lines = [
            [name, f"{group.n_rows:,}", *(_text(_figures(group)[figure]) for figure in shown)]
            for name, group in named
        ]
        header = [short(title, 44), "rows", *(short(metric_label(name), 44) for name in shown)]
        yield Grid(header, lines, "lr" + "l" * len(shown))


def _text(estimate: Estimate) -> str:
    """Write a figure and its interval, with three places or about three digits."""
    numbers = [number for number in vars(estimate).values() if math.isfinite(number)]
    if not math.isfinite(estimate.value):
        return "-"
    size = max(map(abs, numbers)) or 1.0
    places = 3 if 0.01 <= size <= 1 else max(0, 2 - math.floor(math.log10(size)))
    value, *ends = (f"{n:z,.{places}f}" if 1e-6 < size < 1e15 else f"{n:.3g}" for n in numbers)
    return f"{value} ({' to '.join(ends)})" if ends else value
