"""The pairs of columns whose effects depend most on each other."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.backend.predictor import Predictor
from woodlot.inspection.explain.interactions import Pair, strongest_pairs
from woodlot.inspection.printing.abbreviation import rounded, short_labels
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.effects.dependence import dependence_on, has_values, quantity
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import Bar, bars, matrix, panel, shaded, tag
from woodlot.model.ensemble import Model

_MOST_PAIRS = 5
_MOST_TABLES = 2
_VALUES_TRIED = 5
_FEWEST_ROWS, _MOST_ROWS = 30, 200
_COST_LIMIT = 1e7
"""The most rows times leaves that are measured, since every row visits every leaf."""


def column_pairs(inputs: Inputs) -> Iterator[Element]:
    yield tag("h3", "Columns that act together (interactions)")
    if inputs.model.combine not in ("sum", "mean"):
        yield tag("p.note", "They are left out: they cannot be measured in a median of trees.")
        return
    part = _affordable_part(inputs.model, min(_FEWEST_ROWS, inputs.n_given))
    if part is None:
        yield tag("p.note", "They are left out: the model is too large to measure them quickly.")
        return
    rows = inputs.scored.sample(min(_MOST_ROWS, int(_COST_LIMIT / _n_leaves(part)))).table
    rows = rows.take(np.arange(min(rows.n_rows, _MOST_ROWS)))  # One query may be long.
    pairs = strongest_pairs(Predictor(part, inputs.predictor.n_threads), rows, _MOST_PAIRS)
    if not pairs:
        yield tag("p.note", "There are none: no column's effect depends on another.")
        return

    labels = dict(zip(inputs.model.schema.names, inputs.column_labels, strict=True))
    lines: list[Bar] = [
        (f"{labels[p.first]} and {labels[p.second]}", p.strength, rounded(p.strength), "main")
        for p in pairs
    ]
    n_trees = sum(len(fold_model.trees) for fold_model in part.fold_models)
    some = f" and {counted(n_trees, 'tree')}" * (part is not inputs.model)
    if part.n_outputs > 2 or part.has_several_outputs:
        some += f", and over every {part.task.wording.output}"
    yield tag(
        "p.note",
        "The effect of one column may depend on another. A bar is how far a pair moves the model's "
        "score beyond what its two columns do apart, on average over "
        f"{counted(rows.n_rows, 'row')}{some} (SHAP interaction values).",
    )
    yield bars(lines)
    yield tag("div.pair", *(box for pair in pairs[:_MOST_TABLES] for box in _table(inputs, pair)))


def _n_leaves(model: Model) -> int:
    return sum(len(fold_model.trees.cover) for fold_model in model.fold_models)


def _affordable_part(model: Model, n_rows: int) -> Model | None:
    """Return the model or, if that costs too much, its first fold model or its first trees."""
    first, most = model.fold_models[0], _COST_LIMIT / n_rows
    if _n_leaves(model) <= most:
        return model
    n_trees = int(np.count_nonzero(np.cumsum(np.diff(first.trees.split_start) + 1) <= most))
    if n_trees < (1 if model.combine == "mean" else len(first.trees)):
        return None
    return replace(model, fold_models=(replace(first, trees=first.trees.between(0, n_trees)),))


def _table(inputs: Inputs, pair: Pair) -> Iterator[Element]:
    names = pair.first, pair.second
    positions = [inputs.model.schema.names.index(name) for name in names]
    if not all(has_values(inputs, j) for j in positions):
        return
    result = dependence_on(inputs, names, _VALUES_TRIED)
    by_output = result.average.reshape(*result.average.shape[:2], -1)
    shown = quantity(inputs, by_output)
    means = shown.of(by_output)
    low, size = means.min(), np.ptp(means) or 1.0

    def cell(mean: float) -> Element:
        if shown.is_risk:
            share = abs(mean) / (np.abs(means).max() or 1.0)
            return shaded(shown.text_of(mean), shown.tone(mean), share)
        return shaded(shown.text_of(mean), "main", (mean - low) / size)

    cells = (map(cell, line) for line in means)
    down, across = map(_headings, result.grid, result.labels)
    first, second = (inputs.column_labels[j] for j in positions)
    title = f"{first} and {second}"
    key = "Orange is riskier and green is safer" if shown.is_risk else "Darker is higher"
    note = f"{shown.name}, by {first} (down) and {second} (across). {key}."
    yield panel(title, note, matrix(across, down, cells, title))


def _headings(values: list[Any], labels: list[str]) -> list[str]:
    """Return short labels. Measurements are rounded, if that still tells them apart."""
    brief = [
        rounded(value) if isinstance(value, float) and value % 1 else label
        for value, label in zip(values, labels, strict=True)
    ]
    return short_labels(brief if len(set(brief)) == len(brief) else labels, 32)
