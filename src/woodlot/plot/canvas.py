"""What every plot shares: its axes, its colours, and text that is never read as mathematics."""

from collections.abc import Sequence
from typing import Any

from woodlot.extras import needing
from woodlot.inspection.arguments import check_count
from woodlot.inspection.printing.abbreviation import short, short_labels
from woodlot.model.ensemble import Model

with needing("plot"):
    from matplotlib import pyplot
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure

__all__ = ["Axes", "Figure", "pyplot"]

MAIN, OTHER, QUIET, SOFT, INK = "#22705c", "#b9531b", "#a4ada9", "#55625f", "#1f2a28"
MAIN_TINT, OTHER_TINT = "#e3f0eb", "#fbeee2"
SHADES = LinearSegmentedColormap.from_list("shades", ["white", MAIN])
BOTH_SIGNS = LinearSegmentedColormap.from_list("both_signs", [OTHER, "white", MAIN])
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low_to_high", ["#2b7bd0", "#8a4a9c", "#e8801a"])

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The style that keeps a user's text from being read as mathematics."""


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    """Return the caller's axes, or else new ones of this size in inches."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def finish(ax: Axes, x_label: str = "", y_label: str = "") -> Figure:
    ax.set_xlabel(short(x_label, 80), **LITERAL)
    ax.set_ylabel(short(y_label), **LITERAL)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure


def name_ticks(axis: Axis, names: Sequence[str], at: Any = None, **style: Any) -> None:
    positions = range(len(names)) if at is None else at
    axis.set_ticks(positions, short_labels(names, 44), **LITERAL, **style)


def name_columns(ax: Axes, names: Sequence[str], width: float) -> None:
    """Name the x ticks 0, 1 and so on. The names slant if `width` inches are too few."""
    is_crowded = len(names) * max(map(len, names)) > 8 * width
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    name_ticks(ax.xaxis, names, **slant)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the y ticks 0, 1 and so on, from the top down."""
    name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], *, beside: bool = False) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    # Given its names outright, a legend may drop those that begin with an underscore.
    made = ax.legend([artist for artist, _ in entries], [""] * len(entries), frameon=False, **place)
    names = short_labels([name for _, name in entries])
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)


def colours(n_curves: int) -> list[str]:
    return [MAIN] if n_curves == 1 else [f"C{i}" for i in range(n_curves)]


def check_task(model: Model, plot: str, needed: str, suits: bool) -> None:
    if not suits:
        raise ValueError(
            f"{plot} needs {needed}, but this model's task is {model.task}. "
            f"Use {model.task.wording.plots}."
        )


def check_position(name: str, value: Any, length: int) -> None:
    check_count(name, value, 0)
    if value >= length:
        raise ValueError(f"{name}={value} is out of range. There are {length:,}, counted from 0.")


def check_result(result: Any, kind: type | tuple[type, ...], call: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(f"This plots the result of woodlot.{call}, not a {type(result).__name__}.")
