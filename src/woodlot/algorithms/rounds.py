"""What the three loops have in common: the rounds that they yield, and who follows them."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import GrownTree
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Model


@dataclass(frozen=True, slots=True)
class Round:
    """One round's trees, and what was measured after it. A figure that was not measured is NaN."""

    number: int
    """The number that keys the round's random draws."""
    trees: Sequence[GrownTree]
    weight: float = 1.0
    """The amount of say, or the learning rate."""
    train_loss: float = np.nan
    """AdaBoost's total error, or boosting's loss on its training rows."""
    validation_loss: float = np.nan
    validation_score: float = np.nan
    left_out_loss: float = np.nan
    """Boosting's loss on the training rows that the round's subsample left out."""
    candidate: str = ""
    """The name of the blend's candidate, or of the trial, that the round belongs to."""


class Keeper(Protocol):
    """Whoever keeps a fit's rounds, so that a later fit can resume from them."""

    def keep(self, round_: Round) -> None:
        """Take a run's next round, which may be one that was done before."""

    def flush(self) -> None:
        """Finish with the trees of the rounds so far, which may then be emptied."""


class Progress:
    """Reports each round of a fit to a function, which returns True to end the fit.

    A fit that resumes is given the rounds that were `done` before. Its loops repeat those without
    growing their trees, and report them like any others. Several runs of a loop may advance
    together, so each takes only the rounds that have its name as their `candidate`.
    """

    def __init__(
        self,
        on_round: Callable[[Round], bool] | None = None,
        done: Iterable[Round] = (),
        only_watches: bool = False,
    ) -> None:
        self._on_round = on_round
        self.may_stop = on_round is not None and not only_watches
        """False if the function never ends the fit, so that training may run ahead of it."""
        self.is_stopped = False
        self._done: defaultdict[str, deque[Round]] = defaultdict(deque)
        self.resume(done)

    def resume(self, done: Iterable[Round], keeper: Keeper | None = None) -> None:
        """Go on from these rounds, and give every round to the keeper as soon as it is grown."""
        self._keeper = keeper
        for round_ in done:
            self._done[round_.candidate].append(round_)

    def done(self, name: str = "") -> Iterator[Round]:
        """Yield the rounds that were done by the run of this name, and are not yet repeated."""
        rounds = self._done[name]
        while rounds:
            yield rounds.popleft()

    def of_trials(self) -> "Progress":
        """Return a progress whose rounds are kept and resumed like this one's, but not reported."""
        quiet = Progress()
        quiet._done, quiet._keeper = self._done, self._keeper
        return quiet

    def keep(self, round_: Round) -> None:
        if self._keeper:
            self._keeper.keep(round_)

    def report(self, round_: Round) -> None:
        self.is_stopped = self._on_round is not None and self._on_round(round_)

    def follow(self, loop: Iterable[Round]) -> list[Round]:
        """Run a loop until it ends or is stopped, and return its rounds."""
        rounds = []
        for round_ in loop:
            rounds.append(round_)
            self.keep(round_)
            self.report(round_)
            if self.is_stopped:
                break
        if self._keeper:
            self._keeper.flush()
        return rounds


@dataclass(frozen=True, slots=True, eq=False)
class WarmStart:
    """The model that a fit adds to."""

    model: Model
    scores: Floats | None
    """A boosted model's raw scores for the rows, with any trend but without their offset."""
    is_update: bool
    """False if the two fits together are one longer fit of the same rows."""


def training_facts(data: Dataset, earlier: WarmStart | None = None) -> dict[str, Any]:
    """Return the fields of a model that describe its training data."""
    facts = {
        "task": data.targets.task,
        "schema": data.matrix.schema,
        "classes": data.targets.classes,
        "target_name": data.targets.name,
        "target_columns": data.targets.column_names,
        "treatments": data.targets.treatments,
        "row_arguments": data.targets.row_arguments,
        "n_rows": data.n_training,
        "prior": data.prior,
        "fingerprint": data.fingerprint,
    }
    if earlier and not (data.targets.name or data.targets.column_names):
        facts |= {name: getattr(earlier.model, name) for name in ("target_name", "target_columns")}
    return facts | updated_facts(earlier.model, data) if earlier and earlier.is_update else facts


def updated_facts(model: Model, data: Dataset) -> dict[str, Any]:
    """Return the fields that describe a model's training, once it is fitted to these rows too."""
    facts = {"fingerprint": None, "updated_at": (*model.updated_at, model.n_rounds)}
    if not model.imported_from:
        return facts | {"n_rows": data.n_training, "prior": data.prior}
    kept = "imported_from", "reads_as_source", "n_rows", "prior"
    return facts | {name: getattr(model, name) for name in kept}
