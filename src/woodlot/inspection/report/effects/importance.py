"""Which columns the model relies on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.explain.column_trees import ColumnTrees
from woodlot.inspection.explain.importances import importance
from woodlot.inspection.printing.abbreviation import percent
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.effects.dependence import dependence
from woodlot.inspection.report.effects.pairs import column_pairs
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.outliers import find_outliers
from woodlot.inspection.report.page.markup import Bar, bars, caution, tag

_MOST_BARS = 12
_FEWEST_REPEATS, _MOST_REPEATS = 3, 10
_LIKELY_RISE, _CLEAR_RISE = 2, 4
"""Multiples of a rise's spread over the shuffles. Even the best of many columns is seldom so lucky
as to reach the second."""
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 200, 5000
_COST_LIMIT = 1.5e9
"""The most that the shuffles may cost, in the units of `ColumnTrees.cost`."""
_FEWEST_EXPLAINED, _MOST_EXPLAINED = 30, 1000
_SHAP_COST_LIMIT = 2e7
"""The most rows times leaves whose SHAP values are found."""
_GAIN_FLATTERS = (
    "These bars are from training.",
    "A column that the model only memorised there looks important too.",
)
_MEMORISED = (
    "These look like the training rows.",
    "If they are, a column that the model only memorised looks important too.",
)
_NONE_IS_CLEAR = (
    "No column clearly helps on these rows.",
    "Shuffling any of them did no more harm than luck might, so the bars may mean nothing.",
)


@dataclass(frozen=True, eq=False)
class Shares:
    by_column: Floats
    method: str
    doubt: tuple[str, str] | None = None
    """A reason not to trust the shares: its point, and then the rest."""

    @property
    def ranked(self) -> list[int]:
        """The columns that matter, the most important first."""
        order = np.argsort(-self.by_column, kind="stable")
        return order[: np.count_nonzero(self.by_column > 0)].tolist()


def importance_shares(inputs: Inputs) -> Shares:
    fitted, given = inputs.model, inputs.given
    by_gain = Shares(
        fitted.gain_by_column(),
        "A bar is the column's share of what the splits gained in training (gain importance).",
        _GAIN_FLATTERS,
    )
    affordable = int(_COST_LIMIT / max(1.0, ColumnTrees(inputs.predictor).cost))
    if affordable < _FEWEST_REPEATS * min(inputs.n_given, _FEWEST_SHUFFLED):
        return by_gain
    n_scored = min(affordable, _FEWEST_REPEATS * _MOST_SHUFFLED)
    weights, n_outliers = _without_outliers(inputs)
    n_rows = min(inputs.n_given - n_outliers, n_scored // _FEWEST_REPEATS)
    result = importance(
        inputs.estimator,
        given.X,
        given.y,
        weights,
        n_repeats=min(n_scored // n_rows, _MOST_REPEATS),
        max_rows=n_rows,
        offset=given.offset,
        groups=given.groups,
    )
    rises, spread = result.values.clip(0), result.spread
    assert spread is not None
    if not rises.any():
        return replace(by_gain, doubt=_NONE_IS_CLEAR)
    rows = "about " * fitted.task.has_queries + counted(n_rows, "row")
    rows += ", which were predicted out of bag" * result.out_of_bag
    method = (
        f"Each column in turn was shuffled among {rows}. A bar is its share of the harm that this "
        "did to the predictions (permutation importance)."
    )
    if n_outliers:
        method += f" That leaves out {counted(n_outliers, 'row')} with an outlying target."
    if not result.out_of_bag and (inputs.training or result.like_training):
        return Shares(rises / rises.sum(), method, _MEMORISED)
    # A column that tells nothing does no better in its true order than in any other.
    if not (rises > _CLEAR_RISE * spread).any():
        return Shares(rises / rises.sum(), method, _NONE_IS_CLEAR)
    is_luck = (rises > 0) & (rises < _LIKELY_RISE * spread)
    method += " A column has no bar if its harm may be luck." * bool(is_luck.any())
    rises[is_luck] = 0
    return Shares(rises / rises.sum(), method)


def shap_shares(inputs: Inputs, doubt: tuple[str, str] | None = None) -> Shares:
    """Return the columns' shares of the SHAP values, which need no target to be measured."""
    n_leaves = sum(len(fold_model.trees.cover) for fold_model in inputs.model.fold_models)
    affordable = int(np.clip(_SHAP_COST_LIMIT / n_leaves, _FEWEST_EXPLAINED, _MOST_EXPLAINED))
    n_rows = min(inputs.n_given, affordable)
    sizes = importance(inputs.estimator, inputs.given.X, method="shap", max_rows=n_rows).values
    method = (
        f"A bar is the column's share of how far the columns move a row's "
        f"{inputs.model.task.wording.prediction}, over {counted(n_rows, 'row')} (SHAP values)."
    )
    return Shares(sizes / (sizes.sum() or 1.0), method, doubt)


def _without_outliers(inputs: Inputs) -> tuple[Floats | None, int]:
    """Return weights that leave out outliers, and their number. Their squared errors would rule."""
    scored = inputs.scored
    if not inputs.model.task.estimates_y or not (is_outlier := find_outliers(scored)).any():
        return None, 0
    weights = np.zeros(inputs.n_given)
    weights[scored.rows[~is_outlier]] = 1
    return weights, int(is_outlier.sum())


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
    if measured.doubt:
        yield caution(*measured.doubt)
    lines: list[Bar] = [
        (name, shares[j], percent(shares[j]), "main") for name, j in zip(names, order, strict=True)
    ]
    if len(order) > _MOST_BARS:
        rest = shares[order[_MOST_BARS - 1 :]]
        lines[_MOST_BARS - 1 :] = [
            (f"{len(rest):,} others", rest.sum(), percent(rest.sum()), "quiet")
        ]
    yield bars(lines)
    yield tag("p.note", f"{measured.method} {inputs.model.task.wording.importance_caveat}")
    yield from dependence(inputs, order)
    # Trees of random cuts join every column to every other.
    if inputs.model.task.learns_from_y:
        yield from column_pairs(inputs)
