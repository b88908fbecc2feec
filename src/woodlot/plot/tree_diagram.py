"""A drawing of one tree."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

import numpy as np

from woodlot.estimators.base import Estimator, model_of
from woodlot.inspection.arguments import check_count
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.diagram import DiagramNode, diagram, leaf_meaning
from woodlot.plot import canvas
from woodlot.plot.canvas import INK, LITERAL, MAIN, OTHER, QUIET, Axes, Figure

_DEEPEST = 7
_FONT = 9.0
_LETTERS = 20
# In inches, at that size of font.
_LETTER, _LINE, _GAP, _DROP = 0.078, 0.16, 0.25, 0.55


@dataclass(frozen=True)
class _Box:
    node: DiagramNode
    lines: list[str]
    x: float
    depth: int
    children: list[_Box]


def tree(
    model: Estimator,
    index: int = 0,
    *,
    fold_model: int = 0,
    max_depth: int = 3,
    ax: Axes | None = None,
) -> Figure:
    """Draw one tree's questions and answers, in the user's columns and units.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    index
        The position of the tree, counted from 0.
    fold_model
        The position of the tree's fold model, counted from 0. Only boosting has several.
    max_depth
        The number of levels of questions to draw, at most 7. A dashed box stands for what is below.
    ax
        The axes to draw on. The default is a new figure that is as large as the tree needs.
    """
    fitted = model_of(model)
    canvas.check_position("fold_model", fold_model, len(fitted.fold_models))
    canvas.check_position("index", index, len(fitted.fold_models[fold_model].trees))
    check_count("max_depth", max_depth)
    if max_depth > _DEEPEST:
        raise ValueError(f"max_depth={max_depth} is too deep to draw. The limit is {_DEEPEST}.")

    boxes: list[_Box] = []
    top = diagram(fitted, index, max_depth, Conditions(fitted, fold_model), fold_model)
    width = _place(top, 0, 0.0, boxes)
    pitch = _LINE * max(len(box.lines) for box in boxes) + _DROP
    deepest = max(box.depth for box in boxes)
    margin, height = max(0.0, 4.4 - width) / 2, pitch * (deepest + 1) - _DROP / 2
    is_new = ax is None
    ax = canvas.axes(ax, width + 2 * margin + 0.1, height + 0.5)
    room = np.divide(ax.get_window_extent().size, ax.figure.dpi)
    font = _FONT * (1 if is_new else min(1, room[0] / (width + 2 * margin), room[1] / height))
    for box in boxes:
        _draw(ax, box, font)
    half = 0.5 - _DROP / pitch / 4
    ax.set(xlim=(-margin, width + margin), ylim=(deepest + half, -half), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    caption = textwrap.fill(leaf_meaning(fitted, index, fold_model), int(max(width, 4.4) / 0.066))
    figure = canvas.finish(ax)
    ax.set_xlabel(caption, fontsize=0.9 * font, color=canvas.SOFT, **LITERAL)
    return figure


def _place(node: DiagramNode, depth: int, left: float, boxes: list[_Box]) -> float:
    """Add the boxes of a subtree, its root last, and return the width that they take."""
    # A line never ends between a sign and its limit, or between an output and its value.
    joined = node.text.replace("≤ ", "≤\0").replace(": ", ":\0")
    wrapped = textwrap.wrap(joined, _LETTERS, max_lines=5, placeholder=" …")
    lines = [*(line.replace("\0", " ") for line in wrapped), node.rows]
    if node.leaves and not node.yes:
        lines.append(node.leaves)
    box_width = _LETTER * max(map(len, lines)) + _GAP
    width, children = 0.0, []
    for child in filter(None, (node.yes, node.no)):
        width += _place(child, depth + 1, left + width, boxes)
        children.append(boxes[-1])
    middle = (children[0].x + children[1].x) / 2 if children else left
    width = max(width, box_width)
    x = min(max(middle, left + box_width / 2), left + width - box_width / 2)
    boxes.append(_Box(node, lines, x, depth, children))
    return width


def _draw(ax: Axes, box: _Box, font: float) -> None:
    centred = {"ha": "center", "va": "center", **LITERAL}
    for child, answer in zip(box.children, ("yes", "no"), strict=False):
        fork = box.depth + 0.5
        ax.plot(
            [box.x, box.x, child.x, child.x],
            [box.depth, fork, fork, child.depth],
            color=QUIET,
            linewidth=1,
        )
        clear = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        middle = (box.x + child.x) / 2
        ax.text(middle, fork, answer, size=0.9 * font, color=canvas.SOFT, bbox=clear, **centred)

    node = box.node
    edge, face = (OTHER, canvas.OTHER_TINT) if node.negative else (MAIN, canvas.MAIN_TINT)
    frame = {
        "boxstyle": "round,pad=0.45",
        "edgecolor": QUIET if node.leaves else edge,
        "facecolor": "white" if node.leaves else face,
        "linestyle": "--" if node.leaves and not node.yes else "-",
    }
    ax.text(box.x, box.depth, "\n".join(box.lines), size=font, color=INK, bbox=frame, **centred)
