"""What each tree of a model was grown from: its rows, their terms, its settings and its key."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.adaboost import AdaBoost, AdaBoostSettings
from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.forest import Forest
from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import TreeSettings
from woodlot.backend.keys import Purpose, key_for
from woodlot.backend.node_draws import root_key
from woodlot.dataset.dataset import Dataset
from woodlot.inspection.trace.retraining import Retraining, Stretch
from woodlot.inspection.trace.splits import criteria
from woodlot.tuning.method import AdaBoostMethod

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class Growth:
    """All that one tree's searches went by."""

    settings: TreeSettings
    matrix: BinMatrix
    root_key: int
    rows: Rows
    """The rows that the tree drew, in ascending order."""
    values: NDArray[Any]
    """Each drawn row's class, or else a line of its targets or of its weighted residuals."""
    weights: Floats
    criterion: Callable[[NDArray[Any], Floats], criteria.Criterion]
    """Makes a node's criterion from the values and weights of its rows."""
    unit_weight: float = 1.0
    """The weight that counts as 1 in the settings and in the gains that the tree stores."""
    notes: tuple[str, ...] = ()
    """What a reader must know to check the sums."""
    are_draws: bool = False
    """True if each row's weight is the number of times that it was drawn."""


class Growths(Protocol):
    """The source of the growth of any of a model's trees. All numbers count from 0."""

    def of(self, round_: int, fold: int, output: int) -> Growth: ...

    def rounds_before(self, round_: int) -> int:
        """Return the number of rounds that must be trained again to reach this one."""


def growths_of(again: Retraining, stretches: Sequence[Stretch]) -> Growths:
    """Return the source that suits the family. Only boosting has `stretches`."""
    if again.forest:
        return _ForestGrowths(again.forest)
    if isinstance(again.method, AdaBoostMethod):
        return _AdaBoostGrowths(again.method.settings, again.data)
    return _BoostingGrowths(stretches)


class _ForestGrowths:
    def __init__(self, forest: Forest) -> None:
        self._forest = forest

    def of(self, round_: int, fold: int, output: int) -> Growth:
        forest, settings = self._forest, self._forest.settings
        key = root_key(key_for(settings.seed, Purpose.TREES), round_)
        weights = forest.row_weights(round_)
        growth = _on_targets(settings.tree, forest.data, key, weights)
        if not settings.n_draws:
            return growth
        draws = forest.bootstrap.sample(round_).counts()
        return replace(growth, are_draws=np.array_equal(weights, draws))

    def rounds_before(self, round_: int) -> int:
        return 0


class _AdaBoostGrowths:
    def __init__(self, settings: AdaBoostSettings, data: Dataset) -> None:
        self._settings, self._data = settings, data
        self._cursor = _Cursor(partial(_adaboosts_rounds, settings, data))

    def of(self, round_: int, fold: int, output: int) -> Growth:
        settings, data, (number, weights) = self._settings, self._data, self._cursor.at(round_)
        key = root_key(key_for(settings.seed, Purpose.TREES), number)
        growth = _on_targets(settings.tree, data, key, weights)
        if settings.resample:
            return replace(growth, are_draws=True)
        note = "The weights of all the rows add up to 1."
        return replace(growth, unit_weight=1 / data.n_training, notes=(note,))

    def rounds_before(self, round_: int) -> int:
        return round_


class _BoostingGrowths:
    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self._stretches = stretches
        # Only one candidate's scores are in memory at a time.
        self._latest: tuple[Stretch, _Cursor[Booster]] | None = None

    def of(self, round_: int, fold: int, output: int) -> Growth:
        stretch = self._stretch(round_)
        if stretch.start_growing is None:
            raise ValueError(
                f"Round {round_ + 1} belongs to the linear model. Its trees only spell out that "
                "model's terms, so their splits were not chosen among the columns. Its rounds are "
                f"{stretch.rounds.start + 1:,} to {stretch.rounds.stop:,}."
            )
        if not self._latest or self._latest[0] is not stretch:
            self._latest = stretch, _Cursor(partial(_before_each_round, stretch.start_growing))
        return _on_residuals(self._latest[1].at(round_ - stretch.rounds.start), fold, output)

    def rounds_before(self, round_: int) -> int:
        stretch = self._stretch(round_)
        if stretch.start_growing is None:
            return 0
        return stretch.n_rounds_to_start + round_ - stretch.rounds.start

    def _stretch(self, round_: int) -> Stretch:
        return next(stretch for stretch in self._stretches if round_ in stretch.rounds)


class _Cursor(Generic[State]):
    """A place in a training loop. To reach an earlier round, it starts the loop again."""

    def __init__(self, start: Callable[[], Iterator[State]]) -> None:
        self._start = start
        self._place: tuple[Iterator[State], int, State] | None = None

    def at(self, index: int) -> State:
        # A loop that is interrupted cannot go on, so the place is forgotten until it is reached.
        place, self._place = self._place, None
        if place is None or index < place[1]:
            loop = self._start()
            place = loop, 0, _following(loop)
        loop, reached, state = place
        for _ in range(reached, index):
            state = _following(loop)
        self._place = loop, index, state
        return state


def _following(loop: Iterator[State]) -> State:
    for state in loop:
        return state
    raise ValueError("The training ends sooner now than the model's did, so it cannot be traced.")


def _adaboosts_rounds(settings: AdaBoostSettings, data: Dataset) -> Iterator[tuple[int, Floats]]:
    """Yield the number that keyed each round's tree, and the weights that it was grown on."""
    adaboost = AdaBoost(settings, data)
    state, weights = adaboost.state, adaboost.state.weights()
    for round_ in adaboost.rounds():
        yield round_.number, state.draws().astype(np.float64) if settings.resample else weights
        weights = state.weights()


def _before_each_round(start: Callable[[], Booster]) -> Iterator[Booster]:
    booster = start()
    yield booster
    for _ in booster.rounds():
        yield booster


def _on_targets(settings: TreeSettings, data: Dataset, key: int, weights: Floats) -> Growth:
    rows = np.flatnonzero(weights)
    y = data.targets.y[rows]
    criterion: Callable[[NDArray[Any], Floats], criteria.Criterion]
    if data.n_classes:
        of_classes = criteria.Gini if settings.criterion == "gini" else criteria.Entropy
        criterion = partial(of_classes, n_classes=data.n_classes)
    else:
        y = y[:, None]
        criterion = criteria.Poisson if settings.criterion == "poisson" else criteria.Variance
    is_scaled = data.weights is not None and bool((weights % 1).any())
    notes = ("The rows' weights are scaled so that the whole table's mean is 1.",) * is_scaled
    return Growth(settings, data.matrix, key, rows, y, weights[rows], criterion, notes=notes)


def _on_residuals(booster: Booster, fold: int, output: int) -> Growth:
    settings, data, number = booster.settings, booster.folds.data, booster.n_rounds
    booster.gradients.compute(booster.backend, number)
    terms = booster.backend.terms(fold * booster.trees_per_round + output, number)
    terms = terms.reshape(data.matrix.n_rows, -1)
    rows = np.flatnonzero(terms[:, -1])
    residuals, weights = terms[rows, :-2], terms[rows, -2]
    criterion: Callable[[NDArray[Any], Floats], criteria.Criterion] = criteria.ResidualVariance
    notes = []
    if settings.newton_gain or settings.tree.l2:
        criterion = partial(criteria.Newton, l2=settings.tree.l2)
        squares = "G²" if residuals.shape[1] == 1 else "ΣG²"
        weighed = "hessians" if settings.newton_gain else "weights"
        notes.append(
            f"The Newton score stands for impurity. It is −{squares} / (H + λ), where G is the sum "
            f"of the residuals, H that of the {weighed}, and λ = {settings.tree.l2:g}."
        )
        if residuals.shape[1] > 1:
            notes.append("Each raw score has its own G, and H is their mean.")
    elif residuals.shape[1] > 1:
        notes.append("Each raw score has its own residuals, and their variances are added up.")
    if np.any(settings.objective.gradient_unit(data) != 1):
        notes.append("The residuals are scaled, so that the target's unit does not matter.")
    if settings.gradient_sampling and settings.subsample < 1:
        notes.append("Each row that was drawn counts by the inverse of its chance.")
    key = root_key(key_for(settings.seed, Purpose.TREES, fold), number, output)
    matrix = booster.folds.matrices[fold]
    return Growth(settings.tree, matrix, key, rows, residuals, weights, criterion, 1.0, (*notes,))
