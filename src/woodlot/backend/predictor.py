"""A model's answers for the rows of a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.arrays import Floats
from woodlot.backend.batch_check import FEWEST_ROWS, broken_columns, warn_of_broken_columns
from woodlot.backend.core_table import core_features, core_source, read_numbers
from woodlot.backend.foreign_input import as_source_reads
from woodlot.backend.threads import count_threads
from woodlot.data.row_numbers import refuse_new_rows
from woodlot.data.table import Table
from woodlot.data.targets.row_arguments import column_name, read_offset, without_columns
from woodlot.model.calibration import log_scale
from woodlot.model.ensemble import ConformalIntervals, FoldModel, Model, baseline_hazard_at
from woodlot.model.parts import with_used_features

_CELLS_AT_ONCE = 1 << 21
_FEW_FEATURES, _CELLS_TO_REPAY_COMPILING = 100, 100_000
_LINKS = {
    "exp": (_core.Link.exponential, 1.0),
    "logistic": (_core.Link.logistic, 1.0),
    "sigmoid": (_core.Link.sigmoid, 1.0),
    "softmax": (_core.Link.softmax, 1.0),
    "softmax_of_twice": (_core.Link.softmax, 2.0),
}
_COMPILED: WeakKeyDictionary[FoldModel, _core.Predictor] = WeakKeyDictionary()
"""The tables that the core derives from trees, kept as long as those. Threads may share them."""


def apply_link(link: str, scores: Floats, n_threads: int = 1) -> Floats:
    """The classes' probabilities, or a column of predictions for each output."""
    if link == "identity":
        return scores
    if link == "sorted":
        return np.sort(scores, axis=1)
    kind, factor = _LINKS[link]
    answers = np.empty((len(scores), 2) if link == "logistic" else scores.shape)
    _core.link(kind, factor, scores, n_threads, answers)
    return answers


@dataclass(slots=True, eq=False)
class Predictor:
    """A model, and the threads to run it on. One costs nothing to make.

    One row takes so little time that counting the threads would show, so that is left until needed.
    """

    model: Model
    n_jobs: int | None = 1
    name: str = "the model"
    """The name by which messages call the model."""
    refuses_new_rows: bool = True
    """False for the training table, whose rows of weight 0 may have any row number."""

    @property
    def n_threads(self) -> int:
        return count_threads(self.n_jobs)

    def encode(self, X: Any, offset: Any = None, *, checks_batch: bool = False) -> Table:
        """X as the trees read it, with the offset if the model has one.

        `checks_batch` is for rows that a user wants predicted. It warns of a broken column.
        """
        model = self.model
        if not model.has_offset:
            if offset is not None:
                raise ValueError(f"{self.name} was fitted without an offset, so it takes none.")
            table = self.encode_features(X)
        else:
            table = self._encode_with_offset(X, offset)
        if table.n_rows >= FEWEST_ROWS and checks_batch:
            faults = broken_columns(model, table, X)
            warn_of_broken_columns(model, faults, "these predictions may be poor")
        return table

    def _encode_with_offset(self, X: Any, offset: Any) -> Table:
        model = self.model
        offset = model.offset_column if offset is None else offset
        if offset is None:
            raise ValueError(
                f"{self.name} was fitted with an offset, so it needs one for these rows too. Pass "
                "offset= (zeros for none), or fit with the name of an offset column."
            )
        table = self.encode_features(X, column_name(offset))
        return replace(table, offset=read_offset(X, offset, model.offset_width))

    def encode_features(self, X: Any, *other_columns: str | None) -> Table:
        """Enough to find a row's leaves."""
        model = self.model
        schema = model.schema
        if model.imported_from:
            X = as_source_reads(model, X)
        table = None if type(X) is np.ndarray else schema.encode_small_frame(X)
        if table is None:
            if model.row_arguments or other_columns:
                others = {*model.row_arguments.values(), *other_columns}
                X = without_columns(X, others.difference(schema.names))
            table = schema.encode(X, self.name)
        if schema.row_number_columns and self.refuses_new_rows:
            for j in schema.row_number_columns:
                refuse_new_rows(schema.columns[j], table.stored_numbers(j))
        return table

    def predict(self, X: Any, offset: Any = None) -> Floats:
        return self.link(self.scores(self.encode(X, offset, checks_batch=True)))

    def scores(self, table: Table) -> Floats:
        """The raw scores, any trend and offset included: a row a row, a column an output."""
        model = self.model
        if model.combine not in ("sum", "mean"):
            return self._by_block(table, lambda leaves: self._median(self._values(leaves)))
        scores = self._mean_score(model.fold_models, table)
        if model.combine == "mean":
            scores /= model.n_rounds
        if model.trend:
            scores += self.trend_scores(table)
        return scores if table.offset is None else scores + table.offset

    def trend_scores(self, table: Table) -> Floats:
        """Return what the trend adds to the raw scores, which is 0 if the model has none."""
        trend, schema = self.model.trend, self.model.schema
        if trend is None:
            return np.zeros((table.n_rows, self.model.n_outputs))
        return trend.at(read_numbers(table, trend.column, schema))

    def staged_scores(self, table: Table) -> Iterator[Floats]:
        """The raw scores after each round."""
        model, step = self.model, self.model.trees_per_round
        if model.combine not in ("sum", "mean"):
            values = self._values(self.leaves(table))
            yield from (self._median(values[:, :end]) for end in range(1, self._n_trees + 1))
            return
        source, compiled = core_source(table), self._compiled(model.fold_models)
        sums = np.empty((len(compiled), table.n_rows, model.n_outputs))
        # Compiled trees read every feature that any of them uses, so a wide model's rounds are
        # each compiled alone.
        n_used = len(np.unique(model.fold_models[0].trees.feature))
        is_wide = n_used > _FEW_FEATURES and n_used * table.n_rows > _CELLS_TO_REPAY_COMPILING
        line = self.trend_scores(table)
        for first in range(0, self._n_trees, step):
            for fold_model, trees, total in zip(model.fold_models, compiled, sums, strict=True):
                start = 0 if is_wide else first
                adding = self._compile_round(fold_model, first) if is_wide else trees
                adding.add(source, start, start + step, self.n_threads, first == 0, None, total)
            count = first + step if model.combine == "mean" else len(sums)
            scores = sum(sums[1:], sums[0]) / count
            if model.trend:
                scores += line
            yield scores if table.offset is None else scores + table.offset

    def scores_among(self, table: Table, voters: NDArray[np.bool_]) -> Floats:
        """A forest's scores from only the trees marked in voters[tree, row]; NaN with none."""
        n_voters = voters.sum(axis=0)[:, None]
        if self.model.combine == "median":
            values = self._values(self.leaves(table))
            ordered = np.sort(np.where(voters.T, values, np.nan), axis=1)
            middle = np.hstack([(n_voters - 1) // 2, n_voters // 2])
            return np.take_along_axis(ordered, middle, axis=1).mean(axis=1, keepdims=True)
        sums = np.empty((table.n_rows, self.model.n_outputs))
        bits = np.ascontiguousarray(np.packbits(voters, axis=1, bitorder="little"))
        [trees] = self._compiled(self.model.fold_models)
        trees.add(core_source(table), 0, self._n_trees, self.n_threads, True, bits, sums)
        return sums / np.where(n_voters > 0, n_voters, np.nan)

    def link(self, scores: Floats) -> Floats:
        """The classes' probabilities, or a column of predictions for each output."""
        model, link = self.model, self.model.link
        if calibration := model.calibration_of_shares:
            assert calibration.floor is not None
            logarithms = log_scale(scores, calibration.floor, model.has_several_outputs)
            scores = np.ascontiguousarray(calibration.slope * logarithms + calibration.intercepts)
            link = "sigmoid" if model.has_several_outputs else "softmax"
        return apply_link(link, scores, 1 if len(scores) == 1 else self.n_threads)

    def labels(self, scores: Floats) -> NDArray[Any]:
        """The likeliest class of each row, or of each of its labels. A tie goes to the first."""
        if self.model.has_several_outputs:
            return self.model.classes.take(self.link(scores) > 0.5)
        if self.model.calibration_of_shares:
            scores = self.link(scores)
        chosen = scores[:, 0] > 0 if self.model.link == "logistic" else scores.argmax(axis=1)
        return self.model.classes.take(chosen)

    def survival(self, scores: Floats, times: Floats) -> Floats:
        """Return, by row and time, the chance of lasting beyond that time."""
        hazard = baseline_hazard_at(self.model.measures, times)
        return np.exp(-apply_link("exp", scores) * hazard)

    def leaves(self, table: Table) -> NDArray[np.int32]:
        """The leaf that each row reaches in each tree, one fold model after another."""
        source, compiled = core_source(table), self._compiled(self.model.fold_models)
        leaves = np.empty((len(compiled), table.n_rows, self._n_trees), np.int32)
        for trees, reached in zip(compiled, leaves, strict=True):
            trees.apply(source, 0, self._n_trees, self.n_threads, reached)
        return leaves[0] if len(leaves) == 1 else np.hstack(tuple(leaves))

    def quantiles(self, table: Table, quantiles: Floats) -> Floats:
        """Return quantiles of the targets in a regression forest's leaves. Each tree gives one."""
        trees = self.model.fold_models[0].trees

        def of_block(leaves: NDArray[np.int32]) -> Floats:
            targets = self._values(leaves) + trees.deviation[leaves + trees.first_leaf]
            return np.quantile(targets, quantiles, axis=1, method="median_unbiased").T

        return self._by_block(table, of_block, len(quantiles))

    def over_trees(self, table: Table, answer: Callable[[Floats], Floats]) -> Floats:
        """Return the number that `answer` makes of the values that each row's trees give."""
        return self._by_block(table, lambda leaves: answer(self._values(leaves)))

    def spreads(self, table: Table, predictions: Floats, intervals: ConformalIntervals) -> Floats:
        """The unit of each row's prediction interval, for one target."""
        spreads = np.interp(predictions, intervals.knots, intervals.spreads)
        if not intervals.fold_models:
            return spreads
        return spreads * np.exp(self._mean_score(intervals.fold_models, table)[:, 0])

    def dispersion_scores(self, table: Table, scores: Floats) -> Floats:
        """Return the log of each row's dispersion above the least, given its mean's raw score."""
        dispersion = self.model.dispersion
        assert dispersion is not None
        if not dispersion.fold_models:
            return dispersion.curve(scores)
        return dispersion.curve(scores) + self._mean_score(dispersion.fold_models, table)[:, 0]

    def dispersions(self, table: Table, scores: Floats) -> Floats | None:
        """Return each row's dispersion, or None if the model predicts no distribution."""
        if (dispersion := self.model.dispersion) is None:
            return None
        return dispersion.least + np.exp(self.dispersion_scores(table, scores))

    def distribution(self, table: Table, scores: Floats) -> Any:
        """Return a frozen `scipy.stats` distribution of these rows, given their raw scores."""
        dispersion, dispersions = self.model.dispersion, self.dispersions(table, scores)
        assert dispersion is not None
        assert dispersions is not None
        return dispersion.family.frozen(self.link(scores)[:, 0], dispersions)

    def shap_values(self, table: Table) -> Floats:
        """Return SHAP values by row, column and output. The raw score must be a sum or a mean."""
        model, source = self.model, core_source(table)
        values = np.zeros((table.n_rows, len(model.schema.columns), model.n_outputs))
        for trees in self._compiled(model.fold_models):
            trees.add_shap(source, self.n_threads, values)
        values /= model.n_rounds if model.combine == "mean" else len(model.fold_models)
        if trend := model.trend:
            values[:, trend.column] += self.trend_scores(table) - trend.levels
        return values

    def shap_interactions(self, table: Table, columns: Sequence[int]) -> Floats:
        """Return SHAP interaction values by row, one of these columns, another, and output."""
        model, source, width = self.model, core_source(table), len(columns)
        places = np.full(len(model.schema.columns), -1, np.int32)
        places[list(columns)] = np.arange(width)
        values = np.zeros((table.n_rows, width, width, model.n_outputs))
        for trees in self._compiled(model.fold_models):
            trees.add_shap_interactions(source, places, self.n_threads, values)
        values /= model.n_rounds if model.combine == "mean" else len(model.fold_models)
        if (trend := model.trend) and (place := places[trend.column]) >= 0:
            values[:, place, place] += self.trend_scores(table) - trend.levels
        return values

    @property
    def _n_trees(self) -> int:
        return len(self.model.fold_models[0].trees)

    def _compiled(self, fold_models: Sequence[FoldModel]) -> list[_core.Predictor]:
        return [_COMPILED.get(fold) or self._compile(fold) for fold in fold_models]

    def _compile(self, fold: FoldModel) -> _core.Predictor:
        features = core_features(fold.features, self.model.schema)
        return _COMPILED.setdefault(fold, _core.Predictor(fold.trees, features, fold.base))

    def _compile_round(self, fold_model: FoldModel, first: int) -> _core.Predictor:
        trees = fold_model.trees.take(np.arange(first, first + self.model.trees_per_round))
        return self._compile(with_used_features(replace(fold_model, trees=trees)))

    def _mean_score(self, fold_models: Sequence[FoldModel], table: Table) -> Floats:
        source, first = core_source(table), fold_models[0]
        n_trees, n_threads = len(first.trees.weight), 1 if table.n_rows == 1 else self.n_threads
        total = np.empty((table.n_rows, len(first.base)))
        trees = _COMPILED.get(first) or self._compile(first)
        trees.add(source, 0, n_trees, n_threads, True, None, total)
        if len(fold_models) > 1:
            scores = np.empty_like(total)
            for trees in self._compiled(fold_models[1:]):
                trees.add(source, 0, n_trees, n_threads, True, None, scores)
                total += scores
            total /= len(fold_models)
        return total

    def _values(self, leaves: NDArray[np.int32]) -> Floats:
        trees = self.model.fold_models[0].trees
        return trees.values[:, 0].take(trees.value_row.take(leaves + trees.first_leaf))

    def _median(self, values: Floats) -> Floats:
        """Return each row's median. A weighted one is the lowest value to reach half the weight."""
        if self.model.combine == "median":
            return np.median(values, axis=1, keepdims=True)
        order = np.argsort(values, axis=1, kind="stable")
        so_far = np.cumsum(self.model.fold_models[0].trees.weight[order], axis=1)
        middle = (so_far >= so_far[:, -1:] / 2).argmax(axis=1, keepdims=True)
        return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)

    def _by_block(
        self, table: Table, answer: Callable[[NDArray[np.int32]], Floats], width: int = 1
    ) -> Floats:
        """answer(leaves), for few enough rows at a time that their leaves take little memory."""
        answers = np.empty((table.n_rows, width))
        step = max(1, _CELLS_AT_ONCE // self._n_trees)
        for start in range(0, table.n_rows, step):
            rows = np.arange(start, min(start + step, table.n_rows))
            answers[rows] = answer(self.leaves(table.take(rows)))
        return answers
