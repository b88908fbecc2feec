"""A model's answers for the rows of an encoded table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.data.table import Table
from woodlot.engine.source import core_features, core_source
from woodlot.model.ensemble import Member, Model

Floats = NDArray[np.float64]

_CELLS_AT_ONCE = 1 << 21
_LINKS = {
    "exp": (_core.Link.exponential, 1.0),
    "logistic": (_core.Link.logistic, 1.0),
    "softmax": (_core.Link.softmax, 1.0),
    "softmax_of_twice": (_core.Link.softmax, 2.0),
}


class Predictor:
    """Holds the tables that the core derives from a model. Threads may share one."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._n_trees = len(model.members[0].trees)
        self._n_outputs = model.n_outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.model,)

    def scores(self, table: Table, n_threads: int) -> Floats:
        """The raw scores: a row for each row, a column for each output."""
        model = self.model
        if model.combine not in ("sum", "mean"):
            return self._by_block(
                table, n_threads, lambda leaves: self._median(self._values(leaves))
            )
        scores = _mean_score(self._members, self._n_trees, self._n_outputs, table, n_threads)
        if model.combine == "mean":
            scores /= self._n_trees
        return scores

    def staged_scores(self, table: Table, n_threads: int) -> Iterator[Floats]:
        """The raw scores after each round."""
        model, step = self.model, self.model.trees_per_round
        if model.combine not in ("sum", "mean"):
            values = self._values(self.leaves(table, n_threads))
            yield from (self._median(values[:, :end]) for end in range(1, self._n_trees + 1))
            return
        source = core_source(table)
        sums = np.empty((len(model.members), table.n_rows, self._n_outputs))
        for first in range(0, self._n_trees, step):
            for member, own in zip(self._members, sums, strict=True):
                member.add(source, first, first + step, n_threads, first == 0, None, own)
            yield sum(sums[1:], sums[0]) / (first + step if model.combine == "mean" else len(sums))

    def scores_among(self, table: Table, voters: NDArray[np.bool_], n_threads: int) -> Floats:
        """A forest's scores from only the trees marked in voters[tree, row]; NaN with none."""
        n_voters = voters.sum(axis=0)[:, None]
        if self.model.combine == "median":
            values = self._values(self.leaves(table, n_threads))
            ordered = np.sort(np.where(voters.T, values, np.nan), axis=1)
            middle = np.hstack([(n_voters - 1) // 2, n_voters // 2])
            return np.take_along_axis(ordered, middle, axis=1).mean(axis=1, keepdims=True)
        sums = np.empty((table.n_rows, self._n_outputs))
        bits = np.ascontiguousarray(np.packbits(voters, axis=1, bitorder="little"))
        self._members[0].add(core_source(table), 0, self._n_trees, n_threads, True, bits, sums)
        return sums / np.where(n_voters > 0, n_voters, np.nan)

    def link(self, scores: Floats, n_threads: int = 1) -> Floats:
        """The classes' probabilities, or one column of predictions."""
        link = self.model.link
        if link == "identity":
            return scores
        answers = np.empty((len(scores), 2) if link == "logistic" else scores.shape)
        _core.link(*_LINKS[link], scores, n_threads, answers)
        return answers

    def leaves(self, table: Table, n_threads: int) -> NDArray[np.int32]:
        """The leaf that each row reaches in each tree, member after member."""
        source = core_source(table)
        leaves = np.empty((len(self._members), table.n_rows, self._n_trees), np.int32)
        for member, own in zip(self._members, leaves, strict=True):
            member.apply(source, 0, self._n_trees, n_threads, own)
        return leaves[0] if len(leaves) == 1 else np.hstack(tuple(leaves))

    def quantiles(self, table: Table, levels: Floats, n_threads: int) -> Floats:
        """Of the targets in a regression forest's leaves, of which each tree gives one."""
        trees = self.model.members[0].trees

        def of_block(leaves: NDArray[np.int32]) -> Floats:
            targets = self._values(leaves) + trees.deviation[leaves + trees.first_leaf]
            return np.quantile(targets, levels, axis=1, method="median_unbiased").T

        return self._by_block(table, n_threads, of_block, len(levels))

    def spreads(self, table: Table, predictions: Floats, n_threads: int) -> Floats:
        """The unit of each row's interval, in a calibrated regressor."""
        calibration = self.model.calibration
        assert calibration is not None
        spreads = np.interp(predictions, calibration.knots, calibration.spreads)
        if not calibration.members:
            return spreads
        n_trees = len(calibration.members[0].trees)
        scores = _mean_score(self._spread_members, n_trees, 1, table, n_threads)
        return spreads * np.exp(scores[:, 0])

    def shap_values(self, table: Table, n_threads: int) -> Floats:
        """By row, column and output, for a model whose raw score is a sum or a mean."""
        model, source = self.model, core_source(table)
        values = np.zeros((table.n_rows, len(model.schema.columns), self._n_outputs))
        for member in self._members:
            member.add_shap(source, n_threads, values)
        values /= self._n_trees if model.combine == "mean" else len(model.members)
        return values

    @cached_property
    def _members(self) -> list[_core.Predictor]:
        return self._compile(self.model.members)

    @cached_property
    def _spread_members(self) -> list[_core.Predictor]:
        return self._compile(self.model.calibration.members if self.model.calibration else ())

    def _compile(self, members: Sequence[Member]) -> list[_core.Predictor]:
        schema = self.model.schema
        return [
            _core.Predictor(m.trees, core_features(m.features, schema), m.base) for m in members
        ]

    def _values(self, leaves: NDArray[np.int32]) -> Floats:
        trees = self.model.members[0].trees
        return trees.values[:, 0].take(trees.value_row.take(leaves + trees.first_leaf))

    def _median(self, values: Floats) -> Floats:
        """By weight, it is the lowest value that brings the weight so far to half of all."""
        if self.model.combine == "median":
            return np.median(values, axis=1, keepdims=True)
        order = np.argsort(values, axis=1, kind="stable")
        so_far = np.cumsum(self.model.members[0].trees.weight[order], axis=1)
        middle = (so_far >= so_far[:, -1:] / 2).argmax(axis=1, keepdims=True)
        return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)

    def _by_block(
        self,
        table: Table,
        n_threads: int,
        answer: Callable[[NDArray[np.int32]], Floats],
        width: int = 1,
    ) -> Floats:
        """answer(leaves), for few enough rows at a time that their leaves take little memory."""
        answers = np.empty((table.n_rows, width))
        step = max(1, _CELLS_AT_ONCE // self._n_trees)
        for start in range(0, table.n_rows, step):
            rows = np.arange(start, min(start + step, table.n_rows))
            answers[rows] = answer(self.leaves(table.take(rows), n_threads))
        return answers


def _mean_score(
    members: list[_core.Predictor], n_trees: int, n_outputs: int, table: Table, n_threads: int
) -> Floats:
    source = core_source(table)
    total = np.empty((table.n_rows, n_outputs))
    members[0].add(source, 0, n_trees, n_threads, True, None, total)
    if len(members) > 1:
        own = np.empty_like(total)
        for member in members[1:]:
            member.add(source, 0, n_trees, n_threads, True, None, own)
            total += own
        total /= len(members)
    return total
