"""Predictions beside the truth, and the figures that the report and the plots draw from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.targets import Targets
from woodlot.inspection.arguments import read_rows, some_queries
from woodlot.inspection.printing.abbreviation import rounded, short_labels, spread_of


@dataclass(frozen=True, eq=False)
class ScoredRows:
    rows: NDArray[np.int64]
    """The rows' positions in X, in ascending order."""
    table: Table
    targets: Targets
    scores: Floats
    """The raw scores, with any offset."""
    answers: Floats
    """The classes' probabilities, or a column of predictions for each output."""
    classes: tuple[str, ...]
    """The names of the classes, if each row has exactly one."""
    target: str
    outputs: tuple[str, ...] = ()
    """The names of several targets, labels or quantiles. For their figures, take `one_output`."""

    @property
    def truth(self) -> NDArray[Any]:
        """The true values: numbers, or positions among the classes."""
        return self.targets.y

    @property
    def predicted(self) -> NDArray[Any]:
        return self.answers.argmax(axis=1) if self.classes else self.answers[:, 0]

    @property
    def residuals(self) -> Floats:
        """The truth less the prediction. Many classes use the true one's, and two the second's."""
        if len(self.classes) in (0, 2):
            return self.truth - self.answers[:, -1]
        return 1 - self.answers[np.arange(len(self.truth)), self.truth]

    @property
    def errors(self) -> Floats:
        """The size of each error. A wrong class counts 1."""
        return 1.0 * (self.predicted != self.truth) if self.classes else np.abs(self.residuals)

    def sample(self, most: int) -> ScoredRows:
        return self.take(some_queries(self.table, self.targets, most))

    def take(self, kept: NDArray[np.int64]) -> ScoredRows:
        """Return the rows at these ascending positions."""
        return replace(
            self,
            rows=self.rows[kept],
            table=self.table.take(kept),
            targets=self.targets.take(kept),
            scores=self.scores[kept],
            answers=self.answers[kept],
        )

    def one_output(self, k: int) -> ScoredRows:
        """Return one target or quantile as a regression, or one label as two classes."""
        y = self.truth if self.truth.ndim == 1 else self.truth[:, k]
        targets = replace(self.targets, task=self.targets.task.estimator_task, y=y)
        answers = self.answers[:, [k]]
        if targets.n_classes:
            targets = replace(targets, y=y.astype(np.int32))
            answers = np.hstack([1 - answers, answers])
        classes = tuple(map(str, targets.classes))
        scores = self.scores[:, [k]]
        return ScoredRows(self.rows, self.table, targets, scores, answers, classes, self.outputs[k])

    def text_of(self, value: Any) -> str:
        """Format a true value or a prediction."""
        if self.classes:
            return self._short_classes[value]
        return rounded(value, like=spread_of(self.truth))

    @cached_property
    def _short_classes(self) -> list[str]:
        return short_labels(self.classes)

    def confused_pairs(self, most: int) -> list[tuple[int, int, int, int]]:
        """Return the most confused pairs as (a, b, rows of a taken for b, and of b for a)."""
        n_classes = len(self.classes)
        cells = self.truth.astype(np.int64) * n_classes + self.predicted
        counts = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, -1)
        both = np.triu(counts + counts.T, 1)
        order = np.argsort(-both, axis=None, kind="stable")[: min(most, np.count_nonzero(both))]
        pairs = (divmod(cell, n_classes) for cell in order.tolist())
        turned = ((a, b) if counts[a, b] >= counts[b, a] else (b, a) for a, b in pairs)
        return [(a, b, int(counts[a, b]), int(counts[b, a])) for a, b in turned]

    def confusion(self, most: int) -> tuple[list[str], NDArray[np.int64]]:
        """Return the class names and the confusion matrix. The least confused may be merged."""
        room = most if len(self.classes) <= most else most - 1
        confused = [k for pair in self.confused_pairs(most**2) for k in pair[:2]]
        commonest = np.argsort(-np.bincount(self.truth, minlength=len(self.classes)), kind="stable")
        kept = sorted(list(dict.fromkeys([*confused, *commonest.tolist()]))[:room])
        names = [self.classes[k] for k in kept]
        if n_others := len(self.classes) - len(kept):
            names.append(f"({n_others:,} others)")
        place = np.full(len(self.classes), len(kept))
        place[kept] = np.arange(len(kept))
        counts = np.zeros((len(names), len(names)), np.int64)
        np.add.at(counts, (place[self.truth], place[self.predicted]), 1)
        return names, counts

    def calibration(self, n_bins: int) -> tuple[Floats, Floats, NDArray[np.int64]]:
        """Return each probability band's mean, the share that came true, and its number of rows.

        The probability is that of the second of two classes, or else of the predicted class.
        """
        if len(self.classes) == 2:
            stated, came_true = self.answers[:, 1], self.truth == 1
        else:
            stated, came_true = self.answers.max(axis=1), self.predicted == self.truth
        bands = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], stated)
        _, bands, counts = np.unique(bands, return_inverse=True, return_counts=True)
        return np.bincount(bands, stated) / counts, np.bincount(bands, came_true) / counts, counts

    @property
    def calibrated_event(self) -> str:
        return f"“{self.text_of(1)}”" if len(self.classes) == 2 else "the predicted class"


def score_rows(
    predictor: Predictor,
    X: Any,
    y: Any,
    offset: Any,
    max_rows: int | None = None,
    groups: Any = None,
) -> ScoredRows:
    """Predict the rows of X. Beyond `max_rows`, all are checked but only a sample is predicted."""
    _, table, targets = read_rows(predictor, X, y, None, offset, groups)
    return score_table(predictor, table, targets, max_rows)


def score_table(
    predictor: Predictor, table: Table, targets: Targets, max_rows: int | None
) -> ScoredRows:
    model = predictor.model
    rows = some_queries(table, targets, max_rows)
    table = table.take(rows)
    scores = predictor.scores(table)
    return ScoredRows(
        rows,
        table,
        targets.take(rows),
        scores,
        predictor.link(scores),
        classes=tuple(map(str, model.classes)) if model.n_classes else (),
        target=model.target_name or "the target",
        outputs=model.output_names if model.has_several_outputs else (),
    )
