"""Which columns the model relies on."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.estimators.base import predictor_of
from woodlot.inspection.explain.column_trees import ColumnTrees
from woodlot.inspection.explain.importances import importance
from woodlot.inspection.printing.abbreviation import percent
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.effects.dependence import dependence
from woodlot.inspection.report.effects.pairs import column_pairs
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import Bar, bars, tag

_MOST_BARS = 12
_REPEATS = 3
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 200, 5000
_COST_LIMIT = 1.5e9
"""The most that the shuffles may cost, in the units of `ColumnTrees.cost`."""


@dataclass(frozen=True, eq=False)
class Shares:
    by_column: Floats
    method: str

    @property
    def ranked(self) -> list[int]:
        """The columns that matter, the most important first."""
        order = np.argsort(-self.by_column, kind="stable")
        return order[: np.count_nonzero(self.by_column > 0)].tolist()


def importance_shares(inputs: Inputs) -> Shares:
    fitted, given, n_rows = inputs.model, inputs.given, inputs.n_given
    cost = ColumnTrees(predictor_of(inputs.estimator)).cost
    affordable = int(_COST_LIMIT / (_REPEATS * max(1.0, cost)))
    if affordable >= min(n_rows, _FEWEST_SHUFFLED):
        n_rows = min(n_rows, affordable, _MOST_SHUFFLED)
        rises = importance(
            inputs.estimator,
            given.X,
            given.y,
            n_repeats=_REPEATS,
            max_rows=n_rows,
            offset=given.offset,
            groups=given.groups,
        ).values.clip(0)
        if rises.any():
            rows = "about " * fitted.task.has_queries + counted(n_rows, "row")
            return Shares(
                rises / rises.sum(),
                f"Each column in turn was shuffled among {rows}. A bar is its share of the harm "
                "that this did to the predictions (permutation importance).",
            )
    return Shares(
        fitted.gain_by_column(),
        "A bar is the column's share of what the splits gained in training (gain importance).",
    )


def feature_importance(inputs: Inputs, measured: Shares) -> Iterator[Element]:
    shares, order = measured.by_column, measured.ranked
    if not order:
        answers = "it gives every row the same answer"
        if inputs.model.has_offset:
            answers = "its answers differ only by the rows' offsets"
        yield tag("p.lead", f"The model uses no column: {answers}.")
        return
    names = [inputs.column_labels[j] for j in order]
    then = f", then on {' and '.join(names[1:3])}" if len(order) > 1 else ""
    yield tag("p.lead", "It relies most on ", tag("strong", names[0]), f"{then}.")
    lines: list[Bar] = [
        (name, shares[j], percent(shares[j]), "main") for name, j in zip(names, order, strict=True)
    ]
    if len(order) > _MOST_BARS:
        rest = shares[order[_MOST_BARS - 1 :]]
        lines[_MOST_BARS - 1 :] = [
            (f"{len(rest):,} others", rest.sum(), percent(rest.sum()), "quiet")
        ]
    yield bars(lines)
    limit = "That shows what the model uses, not what causes the outcome."
    yield tag("p.note", f"{measured.method} {limit}")
    yield from dependence(inputs, order)
    yield from column_pairs(inputs)
