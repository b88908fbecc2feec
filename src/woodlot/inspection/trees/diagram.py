"""The top of a tree, in the few words that a drawing has room for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.outputs import score_names
from woodlot.inspection.printing.abbreviation import (
    percent,
    rounded,
    short,
    short_labels,
    spread_of,
)
from woodlot.inspection.printing.formatting import listed
from woodlot.inspection.trees.conditions import Conditions
from woodlot.model.ensemble import Model

_MOST_OUTPUTS = 4


@dataclass(frozen=True)
class DiagramNode:
    text: str
    """A split's question, or a leaf's answer."""
    rows: str
    """The share of the tree's training rows that came here, by any sample weights."""
    leaves: str = ""
    """The number of leaves below a split, in words."""
    negative: bool = False
    """True for a leaf that lowers a score, or that picks the first of two classes."""
    yes: DiagramNode | None = None
    no: DiagramNode | None = None
    categories: tuple[str, ...] = ()
    """All the categories of a question whose list is cut short."""


def diagram(
    model: Model,
    tree: int,
    max_depth: int | None,
    conditions: Conditions,
    fold_model: int,
    unit: str = "rows",
) -> DiagramNode:
    """Return a tree's root, cut at `max_depth`. It uses no recursion, as a tree may be deep.

    A node's share is said to be of `unit`.
    """
    trees = model.fold_models[fold_model].trees
    splits, leaves = trees.splits_of(tree), trees.leaves_of(tree)
    children, values = trees.children[splits], trees.values[trees.value_row[leaves]]
    cover = trees.cover[leaves].astype(np.float64)
    so_far = np.r_[0.0, np.cumsum(cover)] / (cover.sum() or 1.0)
    is_added = model.updated_at and tree >= model.updated_at[0] * model.trees_per_round
    unit = "the hessians" if model.imported_from == "XGBoost" and not is_added else unit
    answer = _answers(model, values)

    # Each node, with its depth and its range of leaves, comes after its parent.
    found = [(0 if len(children) else ~0, 0, 0, len(cover))]
    for node, depth, first, end in found:
        if node >= 0 and depth != max_depth:
            left, right = children[node].tolist()
            middle = end - 1 if right < 0 else first + right - node
            found += [(left, depth + 1, first, middle), (right, depth + 1, middle, end)]

    made: dict[int, DiagramNode] = {}
    for node, _, first, end in reversed(found):
        share = 1.0 if end - first == len(cover) else float(so_far[end] - so_far[first])
        rows = f"{percent(share)} of {unit}"
        if node < 0:
            text, negative = answer(values[~node])
            made[node] = DiagramNode(text, rows, negative=negative)
            continue
        split, (yes, no) = splits.start + node, (made.get(k) for k in children[node].tolist())
        question = conditions.of(split, True, brief=True) + "?"
        below, categories = f"{end - first:,} leaves below", conditions.categories(split, True)
        made[node] = DiagramNode(question, rows, below, False, yes, no, categories)
    return made[found[0][0]]


def leaf_meaning(model: Model, tree: int, fold_model: int) -> str:
    trees, names = model.fold_models[fold_model].trees, score_names(model)
    noun = model.task.wording.output
    if model.family != "boosting":
        if model.has_several_outputs:
            return f"Each leaf has a {model.task.wording.prediction} for each {noun}."
        if not model.n_classes:
            return model.task.wording.leaf.format(target=short(model.target_name or "the target"))
        if model.family == "adaboost":
            return f"Each leaf votes for a class, with a say of {trees.weight[tree]:.4f}."
        return "Each leaf names its commonest class and, in brackets, any share below 1."
    is_rate = not (model.candidates or model.imported_from or model.calibration)
    rate = f"times {'the learning rate' if is_rate else 'a weight'} of {trees.weight[tree]:g}"
    n_fold_models = len(model.fold_models)
    mean = f" The model is the mean of {n_fold_models} such sums." if n_fold_models > 1 else ""
    if trees.values.shape[1] > 1:
        shown = "; the largest rise is shown" if model.n_classes else ""
        return f"Each leaf adds to each {noun}'s score, {rate}{shown}.{mean}"
    if model.link == "logistic":
        score = f"the log-odds of “{short(names[1])}”"
    elif noun:
        score = f"the score of “{short(names[trees.output[tree]])}”"
    else:
        is_log, prediction = model.link == "exp", model.task.wording.prediction
        score = "the prediction's logarithm" if is_log else f"the {prediction}"
    return f"Each leaf's value, {rate}, is added to {score}.{mean}"


def _answers(model: Model, values: Floats) -> Callable[[Floats], tuple[str, bool]]:
    """Return a function from a leaf's values to its text, and whether it is negative."""
    is_step = model.family == "boosting"
    names = short_labels(score_names(model), 60 if model.n_classes else 20)
    # A target far from zero needs as many places as tell its leaves apart.
    is_plain = is_step or model.n_classes
    likes = [None if is_plain else spread_of(column) for column in values.T]

    def answer(value: Floats) -> tuple[str, bool]:
        if len(value) == 1 and (is_step or not model.n_classes):
            return rounded(value[0], signed=is_step, like=likes[0]), is_step and bool(value[0] < 0)
        if not model.n_classes:
            texts = [
                rounded(v, signed=is_step, like=like) for v, like in zip(value, likes, strict=True)
            ]
            return listed(map(": ".join, zip(names, texts, strict=True)), _MOST_OUTPUTS), False
        best = int(value.argmax())
        if is_step:
            return f"{names[best]} {rounded(value[best], signed=True)}", False
        share = "" if value[best] == 1 else f" ({value[best]:.2f})"
        return names[best] + share, len(value) == 2 and best == 0

    return answer
