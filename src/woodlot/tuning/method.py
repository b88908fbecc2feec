"""How each family is trained, as far as the rest of a fit needs to know."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from woodlot.algorithms.adaboost import AdaBoost, AdaBoostSettings
from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.arrays import Floats, Rows
from woodlot.dataset.binned_prediction import HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.model.ensemble import Model


class Trained:
    """A model whose trees are grown, together with this worker's training rows.

    The finishing steps each make a new model, so a method that depends on it is given the latest.
    """

    def __init__(self, model: Model, data: Dataset, seed: int) -> None:
        self.model, self.data, self.seed = model, data, seed
        self.learnt = data
        """The data that the trees learnt from, in which outliers may have been limited."""
        self.warnings: list[str] = []

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        """Score rows by trees that saw neither them nor a copy, or return None if none can be.

        The rows are all of this worker's, or its share of about `size`.
        """
        return None

    def out_of_fold(self, model: Model) -> tuple[Rows, Floats] | None:
        """Return the held-out rows and their raw scores, or None if the family has no folds."""
        return None

    def beside_copies(self, model: Model, size: int | None = None) -> OutOfSample | None:
        """Where rows may be copies, score each by trees that saw its copies but not the row."""
        return None


class Validated(Trained, ABC):
    """A trained model of a family that can hold rows out."""

    @abstractmethod
    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        """Yield about `size` rows in all, with the trees of the model that did not see them."""

    @abstractmethod
    def trials(self, sample: Dataset, windows: Sequence[tuple[Rows, Rows]]) -> list[Floats]:
        """Train a quick model like this one on each window's first rows, and score its second."""


T_co = TypeVar("T_co", bound=Trained, covariant=True)


class Method(Protocol[T_co]):
    """A way of training, with nothing left to resolve."""

    @property
    def n_rounds(self) -> int:
        """The most rounds that it may report."""

    def train(self, data: Dataset, progress: Progress, earlier: WarmStart | None) -> T_co: ...


@dataclass(frozen=True)
class AdaBoostMethod:
    """AdaBoost holds no rows out, so its loop is all of its training."""

    settings: AdaBoostSettings

    @property
    def n_rounds(self) -> int:
        return self.settings.n_rounds

    def train(self, data: Dataset, progress: Progress, earlier: WarmStart | None) -> Trained:
        adaboost = AdaBoost(self.settings, data)
        rounds = progress.follow(adaboost.rounds(progress.done()))
        trained = Trained(adaboost.model(rounds), data, self.settings.seed)
        if not rounds[0].weight:
            answer = "its classes tie" if data.n_classes else "it is that one tree"
            trained.warnings.append(
                f"AdaBoost's first tree is no better than chance, so {answer}. A greater "
                "max_depth may help."
            )
        return trained
