"""Training an additive model: boosting on single features, then on pairs, and then merging."""

from dataclasses import dataclass, replace

from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.dataset.dataset import Dataset
from woodlot.tuning.additive.merged_run import merge
from woodlot.tuning.additive.pairs import PairSearch, improves
from woodlot.tuning.blend import blend
from woodlot.tuning.boosting_method import BoostingMethod, TrainedBoosting
from woodlot.tuning.run import Run, run

_WORTH_OF_PAIRS = 0.003
"""The share of the loss that pairs must save, since they make a model harder to read."""
_WITH_PAIRS = "with pairs: "


@dataclass(frozen=True)
class AdditiveMethod(BoostingMethod):
    """Its settings and alternatives allow each tree only one feature."""

    pair_search: PairSearch | None = None
    fewest_rows: int = 1
    """The fewest rows in a range or a group of categories, once they are merged."""

    @property
    def n_rounds(self) -> int:
        return super().n_rounds * (2 if self.pair_search else 1)

    def train(
        self, data: Dataset, progress: Progress, earlier: WarmStart | None = None
    ) -> TrainedBoosting:
        trained = super().train(data, progress, earlier)
        if not trained.run.rounds:
            return trained
        trained.run = merge(
            self._with_pairs(trained.run, progress), trained.model, self.fewest_rows
        )
        trained.model = trained.run.model()
        return trained

    def _with_pairs(self, singles: Run, progress: Progress) -> Run:
        """Train again with the strongest pairs, and return the better run.

        It starts afresh, because the first run has taken some of the pairs' effects for noise.
        """
        search = self.pair_search
        if not search or progress.is_stopped or not (pairs := search.find(singles, progress)):
            return singles
        booster = Booster(search.allowing(pairs, self.settings), singles.booster.folds)
        others = [
            replace(a, settings=search.allowing(pairs, a.settings)) for a in self.alternatives
        ]
        if others:
            _, result, _ = blend(booster, others, progress, _WITH_PAIRS)
        else:
            result = run(booster, progress, _WITH_PAIRS)
            booster.gradients.refuse_divergence(booster.backend)
        return result if improves(result, singles, _WORTH_OF_PAIRS) else singles
