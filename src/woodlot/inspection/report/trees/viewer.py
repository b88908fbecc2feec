"""The tree viewer, which also holds the trees that the stepper shows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.outputs import score_names
from woodlot.inspection.printing.abbreviation import short_labels
from woodlot.inspection.printing.display import printable
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import packed, tag
from woodlot.inspection.report.trees.round_tables import MOST_OUTPUTS
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.diagram import diagram, leaf_meaning
from woodlot.model.ensemble import Model

_COST_LIMIT = 30_000
"""The most leaves that are put in words, which takes time."""
_COST_LIMIT_OF_THE_FIRST = 100_000
_CATEGORIES_LIKE_A_LEAF = 100
_DEPTHS = (12, 9, 6, 3)

_Lister = Callable[[int, int | None], dict[str, Any]]
"""A function that lists a tree's nodes, down to any depth that it is given."""


def tree_viewer(inputs: Inputs, rounds: list[int], room: int) -> Iterator[Element]:
    """Yield a viewer of the trees that fit in `room` bytes.

    The trees wanted most are round 1's and the first of each of these rounds, and then the others.
    """
    model = inputs.model
    trees, step = model.fold_models[0].trees, model.trees_per_round
    wanted = [(number - 1) * step + k for number in rounds for k in range(min(step, MOST_OUTPUTS))]
    wanted.sort(key=lambda tree: tree >= step and tree % step > 0)
    has_draws = not model.imported_from and inputs.estimator.params_.get("bootstrap")
    listing_of = partial(_listing, model, Conditions(model), "draws" if has_draws else "rows")
    held, limit = _whole_trees(model, wanted, listing_of, room), ", each with all its leaves."
    if not held:
        top, depth = _top_of_first_tree(model, listing_of, room)
        if top is None:
            yield tag(
                "p", "The trees are left out: even the top of one is too large for this file."
            )
            return
        held = {0: top}
        limit = f", and only its first {depth} levels, since all of it is too large for this file."
    outputs = short_labels(score_names(model), 30)

    def name(tree: int) -> str:
        if step == 1:
            return f"Tree {tree + 1:,}"
        return f"Round {tree // step + 1:,}, for {outputs[trees.output[tree]]}"

    yield tag("p", "A tree asks questions about a row, from the top down, until it reaches a leaf.")
    options = (tag("option", name(tree), value=str(tree)) for tree in sorted(held))
    yield tag("div.controls", tag("label", "Show ", tag("select", *options, id="tree-choice")))
    yield tag("div", id="tree-view", data_trees=packed(held))
    n_trees = len(trees) * len(model.fold_models)
    some = f"{len(held):,} of the {n_trees:,} trees" if len(held) < n_trees else "every tree"
    folds = " They are from the first of the sums (fold models)." * (len(model.fold_models) > 1)
    yield tag("p.note", f"This page holds {some}{limit}{folds}")


def _whole_trees(
    model: Model, wanted: list[int], listing_of: _Lister, room: int
) -> dict[int, dict[str, Any]]:
    held: dict[int, dict[str, Any]] = {}
    cost = 0.0
    for tree in wanted:
        cost += _cost_by_split(model, tree).sum()
        if cost > (_COST_LIMIT if held else _COST_LIMIT_OF_THE_FIRST):
            break
        listing = listing_of(tree, None)
        if (room := room - len(packed(listing))) < 0:
            break
        held[tree] = listing
    return held


def _top_of_first_tree(
    model: Model, listing_of: _Lister, room: int
) -> tuple[dict[str, Any] | None, int]:
    dearest = _cost_by_split(model, 0).max(initial=1)
    for depth in _DEPTHS:
        if 2**depth * dearest <= _COST_LIMIT_OF_THE_FIRST:
            listing = listing_of(0, depth)
            if len(packed(listing)) <= room:
                return listing, depth
    return None, 0


def _cost_by_split(model: Model, tree: int) -> Floats:
    """Return each split's cost in leaves. A split on categories may list them all."""
    fold_model, columns = model.fold_models[0], model.schema.columns
    features = fold_model.trees.feature[fold_model.trees.splits_of(tree)].tolist()
    n_codes = np.array([columns[fold_model.features[k].column].n_codes for k in features])
    return 1 + n_codes / _CATEGORIES_LIKE_A_LEAF


def _listing(
    model: Model, conditions: Conditions, unit: str, tree: int, depth: int | None
) -> dict[str, Any]:
    """List the nodes in preorder for trees.js to link, as a tree may be too deep for JSON."""
    trees, features = model.fold_models[0].trees, model.fold_models[0].features
    first = trees.splits_of(tree).start
    nodes, waiting = [], [(diagram(model, tree, depth, conditions, 0, unit), first)]
    while waiting:
        node, split = waiting.pop()
        text, kind, categories = node.text, "leaf negative" if node.negative else "leaf", []
        if node.yes and node.no:
            kind, categories = "split", list(map(printable, node.categories))
            left, right = trees.children[split].tolist()
            waiting += [(node.no, first + right), (node.yes, first + left)]
            if features[trees.feature[split]].reading == "word":
                # Its left side lacks the word, and "does not contain? No" is hard to read.
                text, kind = conditions.of(split, False, brief=True) + "?", "split turned"
        elif node.leaves:
            text, kind = f"{node.leaves}, left out", "cut"
        nodes.append((kind, printable(text), node.rows, categories))
    fields = zip(("kinds", "texts", "rows", "categories"), zip(*nodes, strict=True), strict=True)
    return {"meaning": leaf_meaning(model, tree, 0), **dict(fields)}
