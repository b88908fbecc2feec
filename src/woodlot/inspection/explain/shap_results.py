"""SHAP values, of single columns and of pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.column import Column
from woodlot.data.schema import Schema
from woodlot.inspection.arguments import check_count, class_position, output_position
from woodlot.inspection.explain.interactions import Pair, pair_strengths, ranked_pairs
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import cell_text, counted, figure, new_category_text

_MOST_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class _Shares(Result):
    values: Floats
    base_values: Floats
    offset: Floats | None
    scale: str
    classes: NDArray[Any] | None
    outputs: tuple[str, ...] | None
    data: Floats
    _schema: Schema
    _new: dict[int, NDArray[np.object_]]
    """Each row's category if training never saw it, for the columns that have any such."""

    @property
    def feature_names(self) -> list[str]:
        """The columns' names, in the order of `values`."""
        return list(self._schema.names)

    def for_class(self, label: Any) -> Self:
        """Return the values for the raw score of one class."""
        if self.classes is None:
            other = " Choose among them with for_output." if self.outputs else ""
            what = "several outputs" if self.outputs else f"one score, the {self.scale}"
            raise ValueError(f"These values are of {what}, not one a class.{other}")
        k = class_position(self.classes, label)
        return self._of_score(k, str(self.classes[k]))

    def for_output(self, output: Any) -> Self:
        """Return the values for one target, label or quantile, given by name or position."""
        if self.outputs is None:
            raise ValueError("These values are not of several targets, labels or quantiles.")
        k = output_position(self.outputs, output)
        return self._of_score(k, self.outputs[k])

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, for that package's plots.

        The result has the second of two classes. With more, most plots need `for_class` first. That
        package has no offsets, so each row's is added to its base value. Its `data` is numbers, as
        some plots need, and its `display_data` has the categories' names.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap() needs the shap package: pip install shap") from error
        if self.classes is not None and len(self.classes) == 2:
            return self.for_class(self.classes[1]).to_shap()
        shown = self.data.astype(object)
        for j, column in enumerate(self._schema.columns):
            if column.kind != "number":
                numbers, positions = np.unique(self.data[:, j], return_inverse=True)
                shown[:, j] = np.array([cell_text(column, n) for n in numbers], object)[positions]
        return shap.Explanation(
            self.values.copy(),
            base_values=self.base_values + (0.0 if self.offset is None else self.offset),
            data=self.data.copy(),
            display_data=shown,
            feature_names=self.feature_names,
            output_names=self._score_names or None,
        )

    @property
    def _score_names(self) -> list[str]:
        return list(self.outputs or ()) if self.classes is None else list(map(str, self.classes))

    @property
    def _subject(self) -> str:
        scale = f"{self.scale} of each output" if self.outputs else self.scale
        return f"{counted(len(self.values), 'row')}, in {scale}"

    def _of_score(self, k: int, name: str) -> Self:
        return replace(
            self,
            values=self.values[..., k],
            base_values=self.base_values[:, k],
            offset=None if self.offset is None else self.offset[:, k],
            scale=f"{self.scale} of {name}",
            classes=None,
            outputs=None,
        )


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues(_Shares):
    """Each column's share of each row's raw score.

    A row's raw score is its entry in `base_values`, plus its `values`, plus any `offset`.

    Attributes
    ----------
    values
        The shares, by row and column, and then by class or output if each has a raw score.
    base_values
        The mean raw score of the training rows without their offsets, by row and any output.
    offset
        The offsets, by row and any class or output, or None if the model has no offset.
    scale
        The meaning of the raw score, such as "log-odds of Yes" or "probability".
    classes
        The labels along the last axis, or None if that is not of classes.
    outputs
        The names of several targets, labels or quantiles along the last axis, or None.
    data
        The rows as numbers: a category's code, a date's microseconds, and NaN for a missing value.
    """

    def _cells(self, row: int, text_of: Callable[[Column, float], str] = cell_text) -> list[str]:
        cells = list(map(text_of, self._schema.columns, self.data[row].tolist()))
        for j, names in self._new.items():
            if names[row] is not None:
                cells[j] = new_category_text(names[row])
        return cells

    def _blocks(self) -> Sequence[Block]:
        title = f"SHAP values for {self._subject}."
        if not len(self.values):
            return [title]
        values = self.values.reshape(*self.data.shape, -1)
        is_one_row = len(values) == 1
        shown = values[0] if is_one_row else np.abs(values).mean(axis=0)
        order = np.argsort(-np.abs(shown).sum(axis=1), kind="stable")
        names = self.feature_names
        if is_one_row:
            names = [f"{name} = {cell}" for name, cell in zip(names, self._cells(0), strict=True)]
        lines = [[names[j], *map(figure, shown[j])] for j in order[:_MOST_LINES]]
        if len(rest := order[_MOST_LINES:]):
            lines.append([f"{len(rest):,} more", *map(figure, shown[rest].sum(axis=0))])
        base = self.base_values[0].reshape(-1)
        lines.append(["(base value)", *map(figure, base)])
        total = base + shown.sum(axis=0)
        if self.offset is not None:
            offsets = self.offset.reshape(len(values), -1)
            offset = offsets[0] if is_one_row else np.abs(offsets).mean(axis=0)
            lines.append(["(offset)", *map(figure, offset)])
            total += offset
        if is_one_row:
            lines.append(["(total)", *map(figure, total)])
        else:
            title += " Their mean size:"
        return [title, Grid(["column", *(self._score_names or ["value"])], lines)]


@dataclass(frozen=True, eq=False, repr=False)
class ShapInteractions(_Shares):
    """Each row's SHAP values, shared among pairs of columns. It prints the strongest pairs.

    Attributes
    ----------
    values
        The shares, by row and two columns, and then by class or output if each has a raw score.
        A pair's interaction is in two halves, at (a, b) and at (b, a). The diagonal has what is
        left to each column alone, so that a line sums to that column's SHAP value.
    base_values, offset, scale, classes, outputs, data
        These attributes are the same as in `ShapValues`.
    """

    def strongest_pairs(self, n: int = 10) -> list[Pair]:
        """Return at most n pairs, by the mean size of their interaction, the strongest first."""
        check_count("n", n)
        sizes = pair_strengths(self.values if self._score_names else self.values[..., None])
        return ranked_pairs(sizes / max(1, len(self.values)), self.feature_names, n)

    def _blocks(self) -> Sequence[Block]:
        title = f"SHAP interaction values for {self._subject}."
        lines = [(p.first, p.second, figure(p.strength)) for p in self.strongest_pairs(_MOST_LINES)]
        if not lines:
            return [title, "No two columns interact."]
        return [title, Grid(["column", "with", "mean size"], lines, "llr")]
