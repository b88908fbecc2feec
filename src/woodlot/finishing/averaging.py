"""How much better the mean of the fold models does than each alone.

No training row can show it, since all but one of them have seen the row. So one more model is
trained on a fold that cuts across theirs, whose rows then have two scores that never saw them.
"""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from itertools import islice

from woodlot.algorithms.boosting import BoostingPlan
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import KFold
from woodlot.model.ensemble import Model
from woodlot.training.plan import OutOfSample, Plan
from woodlot.tuning.blend import BlendPlan, parts_of


def second_scores(plan: Plan, data: Dataset, model: Model) -> OutOfSample | None:
    """Of that model, with this one's rounds and weights. None unless it has random folds."""
    first = plan.first if isinstance(plan, BlendPlan) else plan
    n_folds = len(model.fold_models)
    if not isinstance(first, BoostingPlan) or first.splitter != KFold(n_folds, n_folds):
        return None

    def elsewhere(own: BoostingPlan) -> BoostingPlan:
        return replace(
            own,
            splitter=KFold(n_folds, 1),
            checks_copies=False,
            seed=key_for(own.seed, Purpose.TRIALS),
        )

    other: BlendPlan | BoostingPlan = elsewhere(first)
    if isinstance(plan, BlendPlan):
        other = replace(
            plan, recipes=tuple(replace(r, plan=elsewhere(r.plan)) for r in plan.recipes)
        )
    scores = model.fold_models[0].base - model.first_score
    for part in parts_of(model, other.start(data)):
        if weight := part.candidate.weight if part.candidate else 1.0:
            training, rounds = part.start()
            deque(islice(rounds, len(part.rounds)), maxlen=0)
            scores = scores + weight * training.validation.scores()
    return OutOfSample.of(data, training.validation.rows, scores)
