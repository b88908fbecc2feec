"""What is left of a row's outcome and treatment, once its columns have explained what they can."""

from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.rounds import Progress
from woodlot.arrays import Floats
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.copies import find_copies
from woodlot.model.ensemble import Link, Model
from woodlot.tasks import CLASSIFICATION, REGRESSION
from woodlot.tuning.boosting_method import BoostingMethod
from woodlot.tuning.effect_checks import (
    check_arms,
    check_outcome_is_no_column,
    check_overlap,
    has_groups_in_both_arms,
    outcome_warnings,
)

_LOG_ODDS_WITHOUT_OVERLAP = 3.9
"""A row has no counterparts if its odds of treatment are 50 times the table's, or a fiftieth."""
_MOST_LOG_ODDS = 4.6
"""Odds are held within a hundred times the table's, so that no one row decides the average."""
_MOST_STRETCH = 0.5


@dataclass(frozen=True, eq=False)
class Centred:
    """Each row's residuals, from models that were not trained on it."""

    data: Dataset
    """The rows, in which any copies have become groups."""
    outcome: Floats
    treatment: Floats
    propensity: Floats
    """The chance that a row like this one is treated."""
    warnings: list[str]

    def doubly_robust_scores(self, effects: Floats) -> Floats:
        """Correct each row's estimated effect by its error. Their mean is the average effect."""
        errors = self.outcome - self.treatment * effects
        return effects + self.treatment / (self.propensity * (1 - self.propensity)) * errors


def centre(data: Dataset, of_outcome: BoostingMethod, of_treatment: BoostingMethod) -> Centred:
    """Centre the outcome and the treatment, or refuse if the treated are unlike all the rest."""
    treated = data.targets.treatment
    assert treated is not None
    warnings = check_arms(data)
    check_outcome_is_no_column(data)
    data = _with_copies_grouped(data)
    model, log_odds = _out_of_fold(of_treatment, _of_treatment(data))
    usual = model.first_score[0]
    log_odds = _recalibrated(data, treated, log_odds, "logistic")
    warnings += check_overlap(data, np.abs(log_odds - usual) > _LOG_ODDS_WITHOUT_OVERLAP, model)
    log_odds = np.clip(log_odds, usual - _MOST_LOG_ODDS, usual + _MOST_LOG_ODDS)
    propensity = apply_link("logistic", log_odds[:, None])[:, 1]
    targets = replace(data.targets, treatment=None, treatments=(), task=REGRESSION)
    _, expected = _out_of_fold(of_outcome, replace(data, targets=targets))
    expected = _recalibrated(data, targets.y, expected, "identity")
    warnings += outcome_warnings(data)
    return Centred(data, targets.y - expected, treated - propensity, propensity, warnings)


def _of_treatment(data: Dataset) -> Dataset:
    """Return the same rows, with the treatment as the class to predict."""
    assert data.targets.treatment is not None
    y = data.targets.treatment.astype(np.int32)
    targets = replace(data.targets, treatment=None, treatments=(), task=CLASSIFICATION)
    return replace(data, targets=replace(targets, y=y, classes=np.arange(2)))


def _with_copies_grouped(data: Dataset) -> Dataset:
    """Group the rows that share their columns and their treatment more than chance explains.

    A model would otherwise learn a row's treatment from its copy in another fold. Nothing would be
    left of the treatment, and the effect would shrink towards 0 with a small standard error.
    """
    copies = find_copies(_of_treatment(data))
    if copies is None or not has_groups_in_both_arms(data, copies):
        return data
    return replace(data, targets=replace(data.targets, groups=copies.codes.astype(np.int64)))


def _out_of_fold(method: BoostingMethod, data: Dataset) -> tuple[Model, Floats]:
    trained = method.train(data, Progress())
    return trained.model, trained.out_of_fold(trained.model)[1][:, 0]


def _recalibrated(data: Dataset, y: Floats, scores: Floats, link: Link) -> Floats:
    """Stretch the scores about their mean, by one Newton step, if that fits y better.

    A model that stops early explains too little, and what it leaves would bias the effect.
    """
    predicted = apply_link(link, scores[:, None])[:, -1]
    hessians = predicted * (1 - predicted) if link == "logistic" else np.ones(len(y))
    distances = scores - data.mean(hessians * scores) / data.mean(hessians)
    curvature = data.mean(hessians * distances**2)
    step = data.mean((y - predicted) * distances) / curvature if curvature else 0.0
    return scores + np.clip(step, -1.0, _MOST_STRETCH) * distances
