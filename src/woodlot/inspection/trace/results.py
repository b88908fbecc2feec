"""The results of a trace, and how they print."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, figure, listed
from woodlot.inspection.printing.strict_json import plain
from woodlot.inspection.trace.frames import as_frame
from woodlot.inspection.trace.splits.results import SplitSearch
from woodlot.inspection.trace.splits.searches import TreeSearches, search_cost
from woodlot.inspection.trees.nodes import Node, tree_grid, tree_list
from woodlot.model.ensemble import Model

Columns = Mapping[str, NDArray[Any]]

_MOST_IN_FULL = 3
_MOST_LINES = 100
_MOST_PRINTED_SEARCH, _MOST_PRINTED_REPLAY = 2000, 3e8
"""The highest costs at which printing a trace shows why the first node has its split."""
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
    _searches: TreeSearches | None = field(default=None, repr=False)

    def why(self, node: int = 1) -> SplitSearch:
        """Show why the node of this number has its split, or why it is a leaf."""
        if self._searches is None:
            raise ValueError(
                "A trace that was pickled no longer holds the training rows. Call trace again."
            )
        return self._searches.why(node)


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
    _unsaid: tuple[str, ...] = ()
    """The columns that would tell a reader nothing, such as the draws of a tree that drew none."""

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
        return as_frame(self.columns, library)

    def to_dict(self) -> dict[str, Any]:
        """Return the round as plain values for JSON. A tree is cut to at most 1,023 nodes."""
        trees = [
            {"fold_model": tree.fold_model, "class": tree.label, "nodes": tree_list(tree.root)}
            for tree in self.trees
        ]
        figures = {**self.figures, **({"candidate": self.candidate} if self.candidate else {})}
        return plain({"round": self.number, **figures, "trees": trees, "rows": self.columns})

    def _blocks(self, *, explains: bool = False) -> Sequence[Block]:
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
        elif "draws" in self._unsaid:
            title = f"Tree {self.number} is grown on all the rows."
        else:
            n_out_of_bag = int(figures["n_out_of_bag"])
            title = f"Tree {self.number}: {counted(n_out_of_bag, 'row')} out of bag."
        blocks: list[Block] = [title]
        for tree in self.trees:
            if tree.fold_model == 1:
                heading = "γ" if model.family == "boosting" else "answer"
                heading += "" if tree.label is None else f" of {tree.label}"
                grid = tree_grid(tree.root, heading)
                if model.family == "forest" and "draws" not in self._unsaid:
                    grid = replace(
                        grid, header=["draws" if h == "rows" else h for h in grid.header]
                    )
                blocks.append(grid)
            if explains and tree is self.trees[0]:
                blocks += self._first_split()
        # Without a link, a score is its own prediction.
        hidden = ("fold_model", *(("score", "new_score") if model.link == "identity" else ()))
        hidden += self._unsaid
        shown = self.columns["fold_model"] == 1 if "fold_model" in self.columns else slice(None)
        columns = {k: v[shown] for k, v in self.columns.items() if k not in hidden}
        return [*blocks, *_grid(columns, headings_for(model))]

    def _first_split(self) -> list[Block]:
        """Return the root's best cuts if those are quickly found, and the way to any node's."""
        if not (searches := self.trees[0]._searches):
            return []
        arguments, flags = f"node=1, round={self.number}", f"--node 1 --rounds {self.number}"
        if (label := self.trees[0].label) is not None:
            arguments += f", label={str(label)!r}"
            flags += f" --class {shlex.quote(str(label))}"
        hint = f"For any node's cuts, call why({arguments}), or give the command {flags}."
        is_dear = search_cost(self._model, self._model.n_rows) > _MOST_PRINTED_SEARCH
        if is_dear or searches.replay_cost > _MOST_PRINTED_REPLAY:
            return [hint]
        try:
            return [*searches.why(1, most_cuts=0)._blocks(most_cuts=0), hint]
        except ValueError as error:
            return [str(error)]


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

    def why(
        self, node: int = 1, *, round: int | None = None, label: Any = None, fold_model: int = 1
    ) -> SplitSearch:
        """Show why a node has its split: its impurity, the columns that it drew, and their cuts.

        For AdaBoost and boosting, this may run the training again as far as the round.

        Parameters
        ----------
        node
            The node's number, as the tree is printed. The root is 1.
        round
            The number of one of the traced rounds. The default is the first of them.
        label
            The tree's class, if each class has a separate tree. The default is the first.
        fold_model
            The number of the tree's fold model.
        """
        rounds = [r for r in self.rounds if round is None or r.number == round]
        if not rounds:
            numbers = listed(r.number for r in self.rounds)
            raise ValueError(f"Round {round!r:.60} was not traced. The trace has {numbers}.")
        trees = [tree for tree in rounds[0].trees if tree.fold_model == fold_model]
        if not trees:
            raise ValueError(
                f"The fold models are numbered from 1 to {rounds[0].trees[-1].fold_model}, so "
                f"there is no {fold_model!r:.60}."
            )
        for tree in trees:
            if label is None or tree.label == label or str(tree.label) == str(label):
                return tree.why(node)
        if trees[0].label is None:
            raise ValueError("No tree of this model is for one class, so leave label out.")
        labels = listed(tree.label for tree in trees)
        raise ValueError(f"There is no class {label!r:.60}. The classes are {labels}.")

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
            blocks += round_._blocks(explains=round_ is in_full[0])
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
