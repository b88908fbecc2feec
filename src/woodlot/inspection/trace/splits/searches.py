"""The search of any node of a model, found by its number and put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import TreeSettings
from woodlot.backend.node_draws import side_key
from woodlot.inspection.outputs import score_names
from woodlot.inspection.printing.abbreviation import short, short_labels
from woodlot.inspection.printing.formatting import counted, figure, listed
from woodlot.inspection.trace.splits.criteria import COUNT, VALUES, WEIGHT, Criterion
from woodlot.inspection.trace.splits.feature_cuts import bins_on_the_left
from woodlot.inspection.trace.splits.growth import Growth, Growths
from woodlot.inspection.trace.splits.results import Cut, RowSums, SplitSearch
from woodlot.inspection.trace.splits.search import (
    CHOSEN,
    MOST_FEATURES,
    ROUNDING,
    TIE,
    JudgedCuts,
    NodeSearch,
)
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.nodes import Place
from woodlot.model.ensemble import Model

_MOST_CUTS = 1000
_MOST_BINNED = 4
_CELLS_LIKE_A_SCAN = 2000
"""The cells whose sums take the core as long as its search of one feature at one node."""
_ROWS_LIKE_A_FEATURE = 20_000
"""The rows whose sums take as long in NumPy as all else in the search of a feature."""


@dataclass(frozen=True, eq=False)
class TreeSearches:
    """The searches of one tree, which is numbered from 0 within its fold model.

    With `brief`, long names are shortened, as a page needs them to be.
    """

    model: Model
    growths: Growths
    fold: int
    tree: int
    conditions: Conditions
    brief: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as None, since the training rows are in the core's memory."""
        return type(None), ()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def n_nodes(self) -> int:
        return Place.of_root(self.model.fold_models[self.fold].trees, self.tree).n_nodes

    @property
    def replay_cost(self) -> float:
        """The cost of training as far as this tree, in cells that the core sums."""
        model, step = self.model, self.model.trees_per_round
        n_trees = self.growths.rounds_before(self.tree // step) * step * len(model.fold_models)
        features, trees = model.fold_models[self.fold].features, model.fold_models[self.fold].trees
        n_leaves = len(trees.cover) / len(trees)
        return n_trees * len(features) * (model.n_rows + n_leaves * _CELLS_LIKE_A_SCAN)

    def growth(self) -> Growth:
        round_, output = divmod(self.tree, self.model.trees_per_round)
        return self.growths.of(round_, self.fold, output)

    def why(
        self, node: int, growth: Growth | None = None, most_cuts: int = _MOST_CUTS
    ) -> SplitSearch:
        """Search a node again. A caller who wants many nodes may pass the tree's `growth`."""
        is_number = isinstance(node, Integral) and not isinstance(node, bool)
        if not is_number or not 1 <= node <= self.n_nodes:
            raise ValueError(
                f"This tree's nodes are numbered from 1 to {self.n_nodes:,}, so there is no "
                f"{node!r:.60}."
            )
        growth = growth or self.growth()
        search, split, path = self._find(int(node), growth)
        notes, reason = growth.notes, ""
        if split is None:
            reason = _why_not_searched(growth.settings, search, len(path))
        else:
            self._check_gain(split, search, growth)
        best, cuts, n_cuts, top_gain = list[Cut](), list[Cut](), 0, -np.inf
        if not reason:
            best, cuts, n_cuts, top_gain = self._compare(search, split, most_cuts)
        chosen = next((cut for cut in best if cut.verdict == CHOSEN), None)
        drawn = () if reason else tuple(map(self._name, search.drawn))
        if chosen:
            reason = _why_chosen(chosen, best) + self._as_the_tree_asks(split or 0, chosen)
        elif not reason:
            reason = _why_not_split(growth, search, top_gain, self.n_nodes // 2 + 1)
        if (n_features := len(growth.matrix.features)) > MOST_FEATURES and best:
            notes += (f"Only the first {MOST_FEATURES:,} features of the draw are compared here.",)
        notes += self._note_on_bins(growth, best)
        [total] = _row_sums(search.criterion, search.total[None])
        return SplitSearch(
            int(node),
            path,
            search.criterion.name,
            total,
            drawn,
            chosen,
            reason,
            tuple(best),
            tuple(cuts),
            n_cuts,
            self._sum_names(len(total.sums)),
            n_features,
            notes,
            self._title(),
            growth.are_draws,
        )

    def _title(self) -> str:
        """Name the tree, or return "" if the model has no other."""
        model = self.model
        round_, output = divmod(self.tree, model.trees_per_round)
        if model.family in ("tree", "forest"):
            return f"tree {round_ + 1:,}" if model.family == "forest" else ""
        title = f"round {round_ + 1:,}"
        if model.trees_per_round > 1:
            title += f"'s tree for class {self._sum_names(model.trees_per_round)[output]}"
        return title + f" of fold model {self.fold + 1}" * (len(model.fold_models) > 1)

    def _as_the_tree_asks(self, split: int, chosen: Cut) -> str:
        """Give the tree's own words for its split, if the cut is named by the other side."""
        asked = self.conditions.question(split)
        own = self.conditions.side(asked, True, brief=self.brief, as_encoded=True)
        return "" if own == chosen.condition else f" The tree asks it the other way round: {own}."

    def _note_on_bins(self, growth: Growth, best: Sequence[Cut]) -> tuple[str, ...]:
        """Name the compared features that have several values in a bin, and so lack some cuts."""
        matrix, compared = growth.matrix, {cut.feature for cut in best}
        inexact = np.flatnonzero(~matrix.bins.exact).tolist() if best else []
        names = (self._name(k) for k in inexact if matrix.features[k].reading != "category")
        binned = listed(filter(compared.__contains__, names), _MOST_BINNED)
        note = (
            f"The values of {binned} were put in bins (max_bins), and are cut only between those."
        )
        return (note,) if binned else ()

    def _find(self, node: int, growth: Growth) -> tuple[NodeSearch, int | None, tuple[str, ...]]:
        """Walk down to a node. Return its search, its split among all the trees', and its path."""
        trees = self.model.fold_models[self.fold].trees
        first = trees.splits_of(self.tree).start
        places, key = np.arange(len(growth.rows)), growth.root_key
        above, path = [], []
        at = Place.of_root(trees, self.tree)
        while at.number != node:
            left, right = at.children(trees, self.tree)
            is_left, asked = node < right.number, self.conditions.question(first + at.split)
            [bins] = growth.matrix.bins_at([asked.feature], growth.rows[places], 1)
            places = places[bins_on_the_left(growth, asked)[bins] == is_left]
            above.append(asked.feature)
            path.append(self.conditions.side(asked, is_left, brief=self.brief))
            at, key = left if is_left else right, side_key(key, is_left)
        if not len(places):
            raise self._grows_differently()
        split = first + at.split if at.n_nodes > 1 else None
        own = None if split is None else self.conditions.question(split)
        return NodeSearch(growth, places, key, above, own), split, tuple(path)

    def _check_gain(self, split: int, search: NodeSearch, growth: Growth) -> None:
        """Refuse to show a search in which the tree's split has another gain than it stores."""
        trees, criterion = self.model.fold_models[self.fold].trees, search.criterion
        factor = criterion.weight_of_gain(search.total) / growth.unit_weight
        stored = trees.gain[self.tree] * float(trees.gain_share[split])
        impurity = abs(criterion.impurity(search.total[None])[0]) * factor
        allowed = 1e-4 * stored + 1e-6 * max(trees.gain[self.tree], impurity)
        if not abs(search.chosen_gain * factor - stored) <= allowed:
            raise self._grows_differently()

    def _grows_differently(self) -> ValueError:
        return ValueError(
            f"Round {self.tree // self.model.trees_per_round + 1} grows differently now from the "
            "one in the model, so its splits cannot be explained. Fit it again to trace it."
        )

    def _compare(
        self, search: NodeSearch, split: int | None, most_cuts: int
    ) -> tuple[list[Cut], list[Cut], int, float]:
        """Return the best cuts, all of them if few, their number, and the gain of the winner."""
        best: list[Cut] = []
        waiting: list[JudgedCuts] = []
        n_cuts, top = 0, (-np.inf, -np.inf)
        for judged in search.judged():
            n_cuts += len(judged)
            waiting.append(judged)
            if np.isfinite(judged.competing_gains[cut := judged.competing_gains.argmax()]):
                top = max(top, (judged.competing_gains[cut], judged.gains[cut]))
            while waiting and n_cuts > most_cuts:
                first = waiting.pop(0)
                best += self._cuts(search.criterion, first, first.best, split)
        by_feature = {}
        for judged in waiting:
            every = self._cuts(search.criterion, judged, range(len(judged)), split)
            by_feature[judged.cuts.feature] = every
            best += [every[place] for place in judged.best]
        # Gains that print alike keep the order of the draw.
        best.sort(key=lambda cut: (-float(f"{cut.gain:.6g}"), cut.verdict != CHOSEN))
        cuts = [cut for feature in sorted(by_feature) for cut in by_feature[feature]]
        return best, cuts or best, n_cuts, top[1]

    def _cuts(
        self, criterion: Criterion, judged: JudgedCuts, positions: Sequence[int], split: int | None
    ) -> list[Cut]:
        feature, places = judged.cuts.feature, list(positions)
        column = self.model.schema.names[self.model.fold_models[self.fold].features[feature].column]
        left, right = judged.cuts.left[places], judged.cuts.right[places]
        sides = _row_sums(criterion, np.concatenate([left, right]))
        after, name = criterion.weighted_impurity(left, right).tolist(), self._name(feature)
        cuts = []
        for i, place in enumerate(places):
            verdict = judged.verdicts[place]
            is_own = split is not None and verdict == CHOSEN
            asked = self.conditions.question(split or 0) if is_own else judged.cuts.question(place)
            is_turned = judged.cuts.is_turned(place)
            is_left = not (is_own and is_turned)
            condition = self.conditions.side(asked, is_left, brief=self.brief, as_encoded=True)
            named, other = sides[i], sides[len(places) + i]
            if is_turned:
                named, other = other, named
            figures = named, other, after[i], float(judged.gains[place])
            cuts.append(Cut(column, name, condition, *figures, verdict))
        return cuts

    def _name(self, feature: int) -> str:
        name = self.conditions.name(feature)
        return short(name) if self.brief else name

    def _sum_names(self, n_sums: int) -> tuple[str, ...]:
        is_of_classes = self.model.family != "boosting" and self.model.n_classes
        names = score_names(self.model) if is_of_classes or n_sums > 1 else []
        return tuple(short_labels(names, 30) if self.brief else names)


def search_cost(model: Model, n_rows: float) -> float:
    """Return the cost of searching a node of this many rows, in searches of a small feature."""
    n_features = min(MOST_FEATURES, len(model.fold_models[0].features))
    return (1 + n_features) * (1 + n_rows * max(1, model.n_outputs / 4) / _ROWS_LIKE_A_FEATURE)


def _row_sums(criterion: Criterion, sums: Floats) -> list[RowSums]:
    values = sums[:, VALUES] + sums[:, [WEIGHT]] * criterion.centre
    counts, impurities = sums[:, COUNT].astype(np.int64), criterion.impurity(sums) + 0.0
    columns = counts.tolist(), sums[:, WEIGHT].tolist(), map(tuple, values.tolist())
    return [RowSums(*line) for line in zip(*columns, impurities.tolist(), strict=True)]


def _why_chosen(chosen: Cut, best: Sequence[Cut]) -> str:
    ties = [cut for cut in best if cut.verdict in (TIE, ROUNDING)]
    is_beaten = best[0] is not chosen and best[0] not in ties
    reason = f"{chosen.condition} has the highest gain"
    reason += " of the cuts that could win." if is_beaten else "."
    if later := [cut.condition for cut in ties if cut.verdict == TIE]:
        reason += f" {later[0]} has the same, but its column comes later."
    return reason


def _why_not_searched(settings: TreeSettings, search: NodeSearch, depth: int) -> str:
    """Say why the tree made a node a leaf without a search, or return "" if it did search it."""
    n_rows = search.total[COUNT]
    if search.criterion.is_pure:
        return "It is a leaf, since it is pure."
    if depth == settings.max_depth:
        return f"It is a leaf, since it is at max_depth={depth}."
    if n_rows == 1:
        return "It is a leaf, since one row cannot be divided."
    if n_rows < settings.min_rows_split:
        return f"It is a leaf, since it has fewer than min_samples_split={settings.min_rows_split}."
    if n_rows < 2 * settings.min_rows_leaf:
        return f"It is a leaf, since each side would need {counted(settings.min_rows_leaf, 'row')}."
    return ""


def _why_not_split(growth: Growth, search: NodeSearch, top_gain: float, n_leaves: int) -> str:
    """Say why a node stayed a leaf, though it was searched and its best cut has this gain."""
    settings = growth.settings
    if top_gain == -np.inf:
        return "It is a leaf, since no cut both gains something and keeps to the tree's rules."
    decrease = top_gain * search.criterion.weight_of_gain(search.total) / growth.weights.sum()
    if decrease < settings.min_impurity_decrease * (1 - 1e-9):
        return (
            f"It is a leaf, since its best cut would lower the whole tree's impurity by only "
            f"{figure(decrease)}, which is less than min_impurity_decrease asks."
        )
    full = f"other nodes gained more and took all max_leaf_nodes={settings.max_leaves} leaves"
    if n_leaves == settings.max_leaves or not settings.ccp_alpha:
        return f"It is a leaf, since {full}."
    pruned = "its splits gained too little for ccp_alpha, and were pruned"
    return f"It is a leaf, since {pruned}{f', or since {full}' * bool(settings.max_leaves)}."
