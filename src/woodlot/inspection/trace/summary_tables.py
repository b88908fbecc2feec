"""A trace's rounds side by side in one table, as a textbook would set them out."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from woodlot.inspection.explain.shapley import scale_of
from woodlot.inspection.printing.display import Block, Grid
from woodlot.inspection.printing.formatting import figure, listed
from woodlot.inspection.trace.results import TracedRound, headings_for
from woodlot.inspection.trees.nodes import Node
from woodlot.model.ensemble import Model

_MOST_GROUPS = 4
"""The most kinds of row in a table that is still a summary."""


def forest_overview(rounds: Sequence[TracedRound], has_draws: bool) -> list[Block]:
    if not has_draws:
        shapes = [[str(round_.number), _shape(round_.trees[0].root)] for round_ in rounds]
        return [Grid(["tree", "first split"], shapes, "rl")] if len(rounds) > 1 else []
    lines = []
    for round_ in rounds:
        rows, draws = round_.columns["row"], round_.columns["draws"]
        drawn, left_out = listed(np.repeat(rows, draws)), listed(rows[draws == 0])
        lines.append([str(round_.number), drawn, left_out, _shape(round_.trees[0].root)])
    return [Grid(["tree", "draw", "out of bag", "first split"], lines, "rlll")]


def adaboost_overview(rounds: Sequence[TracedRound]) -> list[Block]:
    rows, roots = rounds[0].columns["row"], [round_.trees[0].root for round_ in rounds]
    columns = {"round": [str(round_.number) for round_ in rounds]}
    if "draws" in rounds[0].columns:
        columns["draw"] = [listed(np.repeat(rows, round_.columns["draws"])) for round_ in rounds]
    if any(root.n_leaves > 2 for root in roots):
        columns["first split"] = list(map(_shape, roots))
    else:
        columns["stump"] = list(map(_shape, roots))
        columns["left, right"] = [", ".join(n.answer for n in r.children or [r]) for r in roots]
    if "wrong" in rounds[0].columns:
        columns["wrong rows"] = [listed(rows[round_.columns["wrong"]]) for round_ in rounds]
    columns["ε"] = [figure(round_.figures["error"]) for round_ in rounds]
    columns["α"] = [figure(round_.figures["say"]) for round_ in rounds]
    weights = np.array([round_.columns["new_weight"] for round_ in rounds])
    groups = _groups(map(tuple, weights.T.tolist()))
    if len(groups) <= _MOST_GROUPS:
        heading = "new weights: " + ", ".join(_row_set(rows[group]) for group in groups)
        columns[heading] = [", ".join(figure(line[g[0]]) for g in groups) for line in weights]
    return [Grid.of_columns(columns, "r" + "l" * (len(columns) - 1))]


def boosting_overview(
    model: Model, rounds: Sequence[TracedRound], is_refitted: bool
) -> list[Block]:
    start = listed(map(figure, model.first_score), 6)
    scale = "each class's score" if model.link == "softmax" else scale_of(model)
    title = f"Start: {start}, in {scale}" if model.link == "identity" else f"Start: {scale} {start}"
    title += f", plus the trend in {model.row_arguments['time']}" if model.trend else ""
    title += ", plus each row's offset" if model.has_offset else ""
    rates = {round_.figures["learning_rate"] for round_ in rounds}
    title += f". Each round adds {' or '.join(f'{rate:g}' for rate in sorted(rates))} × γ."
    if len(model.candidates) > 1:
        terms = (f"{c.weight:.3g} × {c.name!r}" for c in model.candidates if c.weight)
        title += f" The model's raw score is {' + '.join(terms)}."
    if is_refitted:
        title += (
            " The leaves are those that were fitted again on all the rows. The validation loss is "
            "from before that."
        )
    if "first_score" in model.measures and model.link != "exp":
        shifts = listed(map(figure, model.fold_models[0].base - model.first_score), 6)
        title += f" Calibration then adds {shifts}."
    elif "first_score" in model.measures:
        factor = figure(np.exp(model.fold_models[0].base - model.first_score)[0])
        title += f" The model is then multiplied by {factor}, to match the training rows' total."
    columns = {
        "round": [str(round_.number) for round_ in rounds],
        "candidate": [round_.candidate or "" for round_ in rounds],
        "first split": [_shape(round_.trees[0].root) for round_ in rounds],
        "loss": [figure(round_.figures["loss"]) for round_ in rounds],
        "validation loss": [figure(round_.figures["held_out_loss"]) for round_ in rounds],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    losses = Grid.of_columns(columns, "rllrr" if "candidate" in columns else "rlrr")
    by_leaf = [_leaf_lines(model, round_) for round_ in rounds]
    is_one_score = len(model.fold_models) == model.n_outputs == 1
    is_whole = is_one_score and len(rounds[0].columns["row"]) == model.n_rows
    if not is_whole or max(map(len, by_leaf)) > _MOST_GROUPS:
        return [title, losses]
    header = ["round", "leaf's rows", "r", "γ", *_results(model).values()]
    return [title, Grid(header, [line for lines in by_leaf for line in lines], "rlrrrr")]


def _results(model: Model) -> dict[str, str]:
    headings = headings_for(model)
    names = ["prediction"] if model.link == "identity" else ["score", "prediction"]
    return {f"new_{name}": headings[name] for name in names}


def _leaf_lines(model: Model, round_: TracedRound) -> list[list[str]]:
    """Return a line for each set of rows whose figures are all alike."""
    columns, names = round_.columns, ("residual", "gamma", *_results(model))
    figures = list(zip(*(map(figure, columns[name]) for name in names), strict=True))
    lines = []
    for group in _groups(figures):
        rows = columns["row"][group]
        sets = " and ".join(_row_set(rows[in_leaf]) for in_leaf in _groups(columns["leaf"][group]))
        lines.append([str(round_.number), sets, *figures[group[0]]])
    return lines


def _groups(keys: Iterable[Hashable]) -> list[list[int]]:
    """Return the positions of equal keys, in the order of their first appearance."""
    groups: dict[Any, list[int]] = {}
    for position, key in enumerate(keys):
        groups.setdefault(key, []).append(position)
    return list(groups.values())


def _row_set(numbers: Iterable[int]) -> str:
    return "{" + listed(numbers, 12, ",") + "}"


def _shape(root: Node) -> str:
    if not root.children:
        return "no split"
    size = f" ({root.n_leaves:,} leaves)" if root.n_leaves > 2 else ""
    return root.children[0].condition + size
