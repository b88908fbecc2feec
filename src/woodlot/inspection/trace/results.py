"""The results of a trace, and how they print."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, figure
from woodlot.inspection.printing.strict_json import plain
from woodlot.inspection.trees.nodes import Node, tree_grid, tree_list
from woodlot.model.ensemble import Model

Columns = Mapping[str, NDArray[Any]]

_MOST_IN_FULL = 3
_MOST_LINES = 100
_HEADINGS = {
    "out_of_bag": "out of bag",
    "unscaled_weight": "before scaling",
    "new_weight": "new weight",
    "residual": "r",
    "gamma": "γ",
}


@dataclass(frozen=True, eq=False)
class TracedTree:
    """A tree of one round.

    Attributes
    ----------
    fold_model
        The number of the tree's fold model, counted from 1.
    label
        The tree's class if each class has a separate tree, and otherwise None.
    root
        The tree's first `Node`.
    """

    fold_model: int
    label: Any
    root: Node


@dataclass(frozen=True, eq=False, repr=False)
class TracedRound(Result):
    """One round of training. A forest's round is one tree.

    Attributes
    ----------
    number
        The round's number, counted from 1.
    trees
        The round's trees. Boosting has one for each fold model, or for each fold model and class.
    figures
        A forest's `n_out_of_bag`; AdaBoost's `error` and `say`; boosting's `learning_rate`, and
        its training `loss` and its validation loss, `held_out_loss`, after the round. In a blend
        these are the candidate's own, and its trees count with its `weight`.
    columns
        The record of what happened to each chosen row, as `to_frame` describes it.
    candidate
        The name of the blend's candidate that the round belongs to, or None without a blend.
    """

    number: int
    trees: tuple[TracedTree, ...]
    figures: Mapping[str, float]
    columns: Columns
    _model: Model
    candidate: str | None = None

    def to_frame(self, library: Literal["polars", "pandas", "pyarrow"] = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" table, with rows and leaves counted from 1.

        Labels that have no type in a table, such as the members of an `enum.Enum`, become text.
        Every family has the columns `row`, `target` and `leaf`.

        - Forest: `draws`, `out_of_bag`, and the tree's `prediction`.
        - AdaBoost: `weight`, `draws` if it resamples, `prediction`, `wrong` or a regressor's
          `loss`, `unscaled_weight` and `new_weight`.
        - Boosting: the raw `score`, its `prediction`, the `residual`, the leaf's `gamma`,
          `new_score` and `new_prediction`. The scores include any offset. There is a line for
          each `fold_model`, and for each `class` or `output` if the model has several
          scores. There is a `role` if some rows are not fitted. A validation row, whose role is
          "held out", has no residual. A survival model's `target` is the time, beside its `event`.
        """
        import narwhals.stable.v2 as nw

        if library not in ("polars", "pandas", "pyarrow"):
            raise ValueError(f"library must be 'polars', 'pandas' or 'pyarrow', not {library!r}.")
        columns = {name: _for_any_library(values) for name, values in self.columns.items()}
        return nw.from_dict(columns, backend=library).to_native()

    def to_dict(self) -> dict[str, Any]:
        """Return the round as plain values for JSON. A tree is cut to at most 1,023 nodes."""
        trees = [
            {"fold_model": tree.fold_model, "class": tree.label, "nodes": tree_list(tree.root)}
            for tree in self.trees
        ]
        figures = {**self.figures, **({"candidate": self.candidate} if self.candidate else {})}
        return plain({"round": self.number, **figures, "trees": trees, "rows": self.columns})

    def _blocks(self) -> Sequence[Block]:
        model, figures = self._model, self.figures
        if model.family == "adaboost":
            title = f"Round {self.number}: total error ε = {figure(figures['error'])}, "
            title += f"amount of say α = {figure(figures['say'])}."
        elif model.family == "boosting":
            title = f"Round {self.number}: the loss becomes {figure(figures['loss'])}"
            validation = figure(figures["held_out_loss"])
            title += f", and {validation} on validation rows." if validation else "."
            if len(model.fold_models) > 1:
                title += f" This is fold model 1 of {len(model.fold_models)}."
            if self.candidate:
                title += f" The figures are those of the candidate {self.candidate!r} alone."
        else:
            n_out_of_bag = int(figures["n_out_of_bag"])
            title = f"Tree {self.number}: {counted(n_out_of_bag, 'row')} out of bag."
        blocks: list[Block] = [title]
        for tree in self.trees:
            if tree.fold_model == 1:
                heading = "γ" if model.family == "boosting" else "answer"
                heading += "" if tree.label is None else f" of {tree.label}"
                blocks.append(tree_grid(tree.root, heading))
        # Without a link, a score is its own prediction.
        hidden = ("fold_model", *(("score", "new_score") if model.link == "identity" else ()))
        shown = self.columns["fold_model"] == 1 if "fold_model" in self.columns else slice(None)
        columns = {k: v[shown] for k, v in self.columns.items() if k not in hidden}
        return [*blocks, *_grid(columns, headings_for(model))]


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Result):
    """A model's training, for some of its rounds and rows.

    Attributes
    ----------
    family
        The model's family: "tree", "forest", "adaboost" or "boosting".
    rounds
        The chosen rounds, each a `TracedRound`.
    rows
        The chosen rows' numbers, counted from 1.
    n_rounds, n_rows
        The numbers of rounds and rows in the whole training.
    start
        Boosting's raw scores before any tree, without any offset.
    out_of_bag
        Columns that give, for each chosen row, the `n_trees` that never drew it, those trees' votes
        and their `prediction`. They are empty unless the model is a forest that draws rows.
    """

    family: str
    rounds: tuple[TracedRound, ...]
    rows: NDArray[np.int64]
    n_rounds: int
    n_rows: int
    start: Floats | None
    out_of_bag: Columns
    _overview: Sequence[Block]

    def to_dict(self) -> dict[str, Any]:
        """Return the trace as plain values for JSON, with each round as its `to_dict` gives it."""
        names = ("family", "n_rounds", "n_rows", "rows", "start", "out_of_bag")
        attributes = plain({name: getattr(self, name) for name in names})
        return attributes | {"rounds": [round_.to_dict() for round_ in self.rounds]}

    def _blocks(self) -> Sequence[Block]:
        blocks = list(self._overview)
        if len(self.rounds) < self.n_rounds or len(self.rows) < self.n_rows:
            shown = f"{len(self.rounds):,} of {counted(self.n_rounds, 'round')}"
            blocks.insert(0, f"Tracing {shown} and {len(self.rows):,} of {self.n_rows:,} rows.")
        in_full = self.rounds if len(self.rounds) <= _MOST_IN_FULL else self.rounds[:1]
        for round_ in in_full:
            blocks += round_._blocks()
        if len(in_full) < len(self.rounds):
            blocks.append(f"Choose up to {_MOST_IN_FULL} rounds to see each in full.")
        if self.out_of_bag:
            blocks.append("Each row, as the trees that never drew it predict it:")
            blocks += _grid(self.out_of_bag, {"n_trees": "trees"})
        return blocks


def headings_for(model: Model) -> dict[str, str]:
    score = {"logistic": "log-odds", "exp": "log"}.get(model.link, "score")
    is_p = model.family == "boosting" and bool(model.classes.size)
    headings = {"score": score, "prediction": "p" if is_p else "prediction"}
    return _HEADINGS | headings | {f"new_{name}": f"new {text}" for name, text in headings.items()}


def _for_any_library(values: NDArray[Any]) -> NDArray[Any] | list[Any]:
    if values.dtype.kind in "Mm" and values.dtype != "M8[D]":
        is_usual = np.datetime_data(values.dtype)[0] in ("ms", "us", "ns")
        return values if is_usual else values.astype(f"{values.dtype.kind}8[us]")
    if values.dtype != object:
        return values
    cells = values.tolist()
    return cells if all(map(_has_a_type, cells)) else list(map(str, cells))


def _has_a_type(label: Any) -> bool:
    if isinstance(label, int):
        return -(2**63) <= label < 2**63
    return isinstance(label, str | bytes | float | Decimal | date | time | timedelta | np.generic)


def _grid(columns: Columns, headings: Mapping[str, str]) -> list[Block]:
    texts = [[_cell(value) for value in values[:_MOST_LINES]] for values in columns.values()]
    header = [headings.get(name, name) for name in columns]
    grid = Grid(header, list(zip(*texts, strict=True)), "r" * len(header))
    n_more = len(columns["row"]) - _MOST_LINES
    return [grid, f"And {n_more:,} more lines."] if n_more > 0 else [grid]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return figure(value)
    return "" if value is None else str(value)
