"""The account of one node's search, and how it prints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, figure, listed
from woodlot.inspection.printing.strict_json import plain
from woodlot.inspection.trace.frames import as_frame
from woodlot.inspection.trace.splits.criteria import (
    Entropy,
    Gini,
    Newton,
    Poisson,
    ResidualVariance,
    Variance,
)

_MOST_PRINTED = 100
"""The most cuts that are all printed."""
_MOST_BEST = 20
_MOST_SUMS = 6
_MOST_NAMES = 12
_SHORT_HEADING = 12
_HEADINGS = {
    Gini.name: "Gini",
    Entropy.name: "entropy",
    Variance.name: "variance",
    ResidualVariance.name: "variance",
    Poisson.name: "deviance",
    Newton.name: "score",
}


@dataclass(frozen=True)
class RowSums:
    """The rows of a node or of one side of a cut, added up.

    Attributes
    ----------
    n_rows
        The number of different rows, which is what `min_samples_leaf` counts.
    weight
        The rows' weight, in which a row that was drawn twice counts twice. For a Newton score, it
        is H.
    sums
        The weight of each class, or else the weighted sum of the target or of each raw score's
        residuals.
    impurity
        The rows' impurity, by the tree's criterion.
    """

    n_rows: int
    weight: float
    sums: tuple[float, ...]
    impurity: float


@dataclass(frozen=True)
class Cut:
    """One way to divide a node's rows.

    Attributes
    ----------
    column, feature
        The user's column, and the name of what the cut reads from it, such as "Sold (weekday)".
    condition
        What is true of the rows on the left. A cut of categories has the fewer of them on the left,
        even if the tree has them on its right.
    left, right
        The `RowSums` of the two sides.
    weighted_impurity
        The mean of the sides' impurities, by their weights. Newton scores are added up.
    gain
        The node's impurity less the weighted impurity.
    verdict
        "chosen", or the reason that the cut lost. It is empty if the cut only has a lower gain.
    """

    column: str
    feature: str
    condition: str
    left: RowSums
    right: RowSums
    weighted_impurity: float
    gain: float
    verdict: str


@dataclass(frozen=True, eq=False, repr=False)
class SplitSearch(Result):
    """Why a node has its split, or why it is a leaf.

    Attributes
    ----------
    node
        The node's number, counted from 1 in the order in which the tree is printed.
    path
        The conditions that lead from the root to the node.
    criterion
        The name of the impurity, such as "Gini impurity".
    total
        The `RowSums` of the node's rows, with its impurity.
    drawn
        The names of the features that the node chose among, in the order that settles a tie.
    chosen
        The `Cut` that the tree has, or None for a leaf.
    reason
        A sentence that says why the cut was chosen, or why the node is a leaf.
    best
        Each feature's best `Cut` within the tree's rules, from the highest gain down. If the rules
        barred a cut that gains more than the chosen one, the feature's highest is here too.
    cuts
        Every `Cut`, feature by feature, if there are at most 1,000. Otherwise it is `best`.
    n_cuts
        The number of cuts that were compared.
    """

    node: int
    path: tuple[str, ...]
    criterion: str
    total: RowSums
    drawn: tuple[str, ...]
    chosen: Cut | None
    reason: str
    best: tuple[Cut, ...]
    cuts: tuple[Cut, ...]
    n_cuts: int
    _sum_names: tuple[str, ...]
    """The classes, or the names of the raw scores if there are several."""
    _n_features: int
    _notes: tuple[str, ...]
    _tree: str
    """The tree's name, such as "round 2's tree for class Gentoo". A lone tree has none."""
    _weights_are_draws: bool

    def to_frame(self, library: Literal["polars", "pandas", "pyarrow"] = "polars") -> Any:
        """Return `cuts` as a "polars", "pandas" or "pyarrow" table, with a line for each.

        Each side has the columns `left_rows`, `left_weight` and `left_impurity`, or the same for
        the right. Its sums are in `left_sum`, or in a column such as `left_sum(Yes)` for each
        class or raw score.
        """

        def field(items: Sequence[Any], name: str, kind: Any = np.float64) -> Any:
            return np.array([getattr(item, name) for item in items], kind)

        columns = {name: field(self.cuts, name, str) for name in ("column", "feature", "condition")}
        for name in ("left", "right"):
            sides = [getattr(cut, name) for cut in self.cuts]
            columns[f"{name}_rows"] = field(sides, "n_rows", np.int64)
            columns[f"{name}_weight"] = field(sides, "weight")
            sums = field(sides, "sums").reshape(len(sides), len(self.total.sums))
            endings = [f"({label})" for label in self._sum_names] or [""]
            columns |= {f"{name}_sum{end}": sums[:, k] for k, end in enumerate(endings)}
            columns[f"{name}_impurity"] = field(sides, "impurity")
        columns |= {name: field(self.cuts, name) for name in ("weighted_impurity", "gain")}
        return as_frame(columns | {"verdict": field(self.cuts, "verdict", str)}, library)

    def to_dict(self) -> dict[str, Any]:
        """Return the search as plain values for JSON."""
        return plain({name: value for name, value in asdict(self).items() if name[0] != "_"})

    def _blocks(self, most_cuts: int = _MOST_PRINTED) -> Sequence[Block]:
        """Return sentences, and a table of every cut if they are few, or else of the best."""
        blocks: list[Block] = [f"{self._introduction()} {self.reason}"]
        if not self.best:
            return [*blocks, *self._notes]
        is_whole = len(self.cuts) == self.n_cuts <= most_cuts
        shown = self.cuts if is_whole else self.best[:_MOST_BEST]
        if self.chosen and self.chosen not in shown:
            shown = (*shown, self.chosen)
        if is_whole:
            sentences = []
        elif len(shown) == len(self.best):
            has_barred = len({cut.feature for cut in shown}) < len(shown)
            barred = ", and any higher that a rule barred" * has_barred
            sentences = [f"These are each column's best of {counted(self.n_cuts, 'cut')}{barred}."]
        else:
            sentences = [f"These are the highest of the columns' best, of {self.n_cuts:,} cuts."]
        if len(self.drawn) < self._n_features:
            names = listed(self.drawn, _MOST_NAMES) or "none"
            sentences.append(f"The node drew {len(self.drawn):,} of {self._n_features:,}: {names}.")
        else:
            sentences.append("The node was offered every column.")
        return [*blocks, self._grid(shown), " ".join([*sentences, *self._notes])]

    def _introduction(self) -> str:
        where = f" ({listed(self.path, _MOST_NAMES, ' → ')})" if self.path else ""
        total, rows = self.total, counted(self.total.n_rows, "row")
        if self.criterion == Newton.name:
            residuals = listed(map(_number, total.sums), _MOST_SUMS)
            rows += f", with G = {residuals} and H = {_amount(total.weight)}"
        elif _amount(total.weight) != str(total.n_rows):
            weight, in_all = _amount(total.weight), " in all" * (total.n_rows > 1)
            rows += f", drawn {weight} times" if self._weights_are_draws else f", weighing {weight}"
            rows += in_all
        if self._shows_classes:
            of_class = "" if self._are_classes_words else " of class"
            pairs = zip(map(_amount, total.sums), self._sum_names, strict=True)
            rows += ": " + ", ".join(f"{amount}{of_class} {name}" for amount, name in pairs)
        node = f"In {self._tree}, node" if self._tree else "Node"
        impurity = f"Its {self.criterion} is {_number(total.impurity)}."
        return f"{node} {self.node}{where} has {rows}. {impurity}"

    @property
    def _are_classes_words(self) -> bool:
        """True if no class's name could be taken for part of a count."""
        return all(name[:1].isalpha() for name in self._sum_names)

    @property
    def _shows_classes(self) -> bool:
        return self.criterion in (Gini.name, Entropy.name) and len(self.total.sums) <= _MOST_SUMS

    def _grid(self, cuts: Sequence[Cut]) -> Grid:
        is_newton = self.criterion == Newton.name
        shows_residuals = is_newton and len(self.total.sums) == 1
        sides = [side for cut in cuts for side in (cut.left, cut.right)]
        are_counts = all(_is_count(side.weight) for side in sides)
        amount = _amount if are_counts else _writer([self.total.weight])
        residual = _writer([side.sums[0] for side in sides])

        def amounts(side: RowSums) -> str:
            if self._shows_classes:
                return ", ".join(map(amount, side.sums))
            return f"{residual(side.sums[0])}, " * shows_residuals + amount(side.weight)

        what = " rows" if all(side.weight == side.n_rows for side in sides) else " weight"
        what = " draws" if self._weights_are_draws else what
        if is_newton:
            what = " G, H" if shows_residuals else " H"
        elif self._shows_classes:
            classes = ", ".join(self._sum_names)
            classes = classes if self._are_classes_words else f"class {classes}"
            what = f" {classes}" if len(classes) <= _SHORT_HEADING else " by class"
        name, after = _HEADINGS[self.criterion], "sum" if is_newton else "weighted"
        header = ["cut", f"left{what}", name, f"right{what}", name, after, "gain", "verdict"]
        impurity = _writer([self.total.impurity, *(cut.weighted_impurity for cut in cuts)])
        gain = _writer([cut.gain for cut in cuts])
        lines = [
            [
                cut.condition,
                *(amounts(cut.left), impurity(cut.left.impurity)),
                *(amounts(cut.right), impurity(cut.right.impurity)),
                *(impurity(cut.weighted_impurity), gain(cut.gain), cut.verdict),
            ]
            for cut in cuts
        ]
        return Grid(header, lines, "lrrrrrrl")


def _writer(values: Sequence[float]) -> Callable[[float], str]:
    """Return a way to write these values alike: with four places, unless their size needs other."""
    largest = max(map(abs, values))
    if not 1e-6 <= (largest or 1) < 1e9:
        return "{:.3e}".format
    n_digits = math.floor(math.log10(largest or 1)) + 1
    places = max(3 - n_digits, min(4, 6 - n_digits), 0)
    return f"{{:z.{places}f}}".format


def _number(value: float) -> str:
    return figure(value) if abs(value) < 1e4 else f"{value:.6g}"


def _amount(weight: float) -> str:
    """Write a weight, without any places if it is a count."""
    return f"{weight:.0f}" if _is_count(weight) else _number(weight)


def _is_count(weight: float) -> bool:
    return abs(weight - round(weight)) <= 1e-9 * weight
