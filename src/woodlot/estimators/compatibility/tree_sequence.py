"""An ensemble as a sequence of its trees."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import clone

from woodlot.estimators.base import Estimator
from woodlot.estimators.tree import DecisionTree, EnsembleTree, trees_of


class TreeSequence(Estimator):
    """An ensemble of one tree a round, which can be counted, indexed and looped over."""

    @property
    def estimators_(self) -> tuple[EnsembleTree, ...]:
        """The trees, each with scikit-learn's `predict`, `apply` and `tree_`."""
        return trees_of(self)

    @property
    def estimator_(self) -> DecisionTree:
        """An unfitted tree with the limits that the ensemble's trees had."""
        return clone(self.estimators_[0])

    def __len__(self) -> int:
        return self._model.n_rounds

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[EnsembleTree]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """Return True. Python would otherwise ask for the length, which needs a fit."""
        return True
