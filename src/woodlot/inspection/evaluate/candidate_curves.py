"""The learning curve of each candidate that has a weight in a blend.

A blend holds one candidate's trees after another's, each multiplied by its weight. The first part
of it is no model that was ever trained, and its loss says little. So each candidate is followed
alone, at its full size.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from woodlot.arrays import Floats
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.evaluate.learning_curve import Stage, stage_of, starting_scores
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import percent
from woodlot.model.ensemble import Model
from woodlot.tuning.blend import LINEAR, LINEAR_START


@dataclass(frozen=True)
class _Stretch:
    """Some of a model's rounds, counted from 1, and the factor that the blend gave their trees."""

    rounds: range
    share: float


@dataclass(frozen=True)
class CandidatePath:
    """The rounds that make up one candidate: those of any linear start, and then its own.

    The rounds that updates added to a blend are a path too, which has no weight.
    """

    name: str
    weight: float | None
    stretches: tuple[_Stretch, ...]
    goes_on_from: int = 0
    """The round of the whole model from which the path starts."""

    @property
    def rounds(self) -> list[int]:
        """The rounds' numbers in the model, counted from 1."""
        return [number for stretch in self.stretches for number in stretch.rounds]

    @property
    def label(self) -> str:
        return self.name if self.weight is None else f"{self.name} ({percent(self.weight)})"


def candidate_paths(model: Model) -> list[CandidatePath]:
    """Return the candidates that have weight, or none if the model is the first candidate alone."""
    if not any(candidate.n_rounds for candidate in model.candidates[1:]):
        return []
    linear_share = sum(c.weight for c in model.candidates if c.name.startswith(LINEAR_START))
    paths, end = [], 1
    linear: tuple[_Stretch, ...] = ()
    for candidate in model.candidates:
        rounds = range(end, end := end + candidate.n_rounds)
        stretches: tuple[_Stretch, ...] = (_Stretch(rounds, candidate.weight),)
        if candidate.name == LINEAR:
            stretches = linear = (_Stretch(rounds, candidate.weight + linear_share),)
        elif candidate.name.startswith(LINEAR_START):
            stretches = linear + stretches
        if candidate.weight:
            paths.append(CandidatePath(candidate.name, candidate.weight, stretches))
    if added := range(end, model.n_rounds + 1):
        paths.append(CandidatePath("added by updates", None, (_Stretch(added, 1.0),), end - 1))
    return paths


def candidate_stages(
    estimator: Estimator, scored: ScoredRows, wanted: set[int]
) -> dict[CandidatePath, list[Stage]]:
    """Return each candidate's stages after its wanted rounds, and at the end of each stretch.

    `wanted` has rounds of the model, but a stage's round is counted along the candidate's path.
    """
    predictor = predictor_of(estimator)
    model, table = predictor.model, scored.table
    paths = candidate_paths(model)
    needed = wanted | {*accumulate(c.n_rounds for c in model.candidates), model.n_rounds}
    blended = {n: s for n, s in enumerate(predictor.staged_scores(table), 1) if n in needed}
    # The base may have been corrected after training, and the staged scores have that correction.
    base = np.mean([fold_model.base for fold_model in model.fold_models], axis=0)
    blended[0] = starting_scores(predictor, table) - model.first_score + base

    def added_by(stretch: _Stretch, number: int) -> Floats:
        before, last = stretch.rounds[0] - 1, stretch.rounds[-1]
        return (blended[np.clip(number, before, last)] - blended[before]) / stretch.share

    def stage(path: CandidatePath, place: int, number: int) -> Stage:
        added = sum(added_by(stretch, number) for stretch in path.stretches)
        return stage_of(estimator, scored, place, blended[path.goes_on_from] + added)

    return {
        path: [stage(path, place, n) for place, n in enumerate(path.rounds, 1) if n in needed]
        for path in paths
    }
