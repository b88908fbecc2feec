"""The base class of the forests, whose trees each draw their own rows."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.growing import Bootstrap
from woodlot.config.parameters import Params
from woodlot.dataset.dataset import Origins, given_positions
from woodlot.estimators.compatibility.tree_sequence import TreeSequence
from woodlot.fit import FitResult
from woodlot.model.ensemble import FoldModel
from woodlot.tuning.forest_method import TrainedForest

_DRAWS: WeakKeyDictionary[FoldModel, tuple[Bootstrap, Origins]] = WeakKeyDictionary()
"""The bootstrap of each forest, and where its rows came from. No model file holds these."""


class DrawnTrees(TreeSequence):
    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The positions of the rows that each tree drew, ascending, once for each draw."""
        if self._model.fold_models[0] not in _DRAWS:
            raise AttributeError(
                "estimators_samples_ is there only in the process that called fit, and not after a "
                "warm start on other rows. woodlot.trace shows the draws of a saved forest."
            )
        bootstrap, origins = _DRAWS[self._model.fold_models[0]]
        rows = given_positions(origins).astype(np.int32)
        return [np.repeat(rows, bootstrap.sample(number).counts()) for number in range(len(self))]

    def __dir__(self) -> list[str]:
        """Leave out the slow `estimators_samples_`, since a notebook reads all that is listed."""
        names = (name for name in object.__dir__(self) if name != "estimators_samples_")
        return [name for name in names if hasattr(self, name)]

    def _adopt(self, result: FitResult, params: Params) -> None:
        super()._adopt(result, params)
        model, trained = result.model, result.trained
        if isinstance(trained, TrainedForest) and model.fingerprint is not None:
            _DRAWS[model.fold_models[0]] = trained.bootstrap, trained.data.origins
