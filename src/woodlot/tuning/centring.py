"""What is left of a row's outcome and treatment, once its columns have explained what they can."""

from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.rounds import Progress
from woodlot.arrays import Floats, Mask
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Link, Model
from woodlot.tasks import CLASSIFICATION, REGRESSION
from woodlot.tuning.boosting_method import BoostingMethod

_FEWEST_IN_AN_ARM = 10
_LOG_ODDS_WITHOUT_OVERLAP = 3.9
"""A row has no counterparts if its odds of treatment are 50 times the table's, or a fiftieth."""
_MOST_LOG_ODDS = 4.6
"""Odds are held within a hundred times the table's, so that no one row decides the average."""
_MOST_STRETCH = 0.5
_SHARE_REFUSED, _SHARE_WARNED_OF = 0.1, 0.04


@dataclass(frozen=True, eq=False)
class Centred:
    """Each row's residuals, from models that were not trained on it."""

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
    _check_arms(data, treated)
    targets = replace(data.targets, treatment=None, treatments=(), task=REGRESSION)
    labels = replace(targets, task=CLASSIFICATION, y=treated.astype(np.int32), classes=np.arange(2))
    model, log_odds = _out_of_fold(of_treatment, replace(data, targets=labels))
    usual = model.first_score[0]
    log_odds = _recalibrated(data, treated, log_odds, "logistic")
    warnings = _check_overlap(data, np.abs(log_odds - usual) > _LOG_ODDS_WITHOUT_OVERLAP, model)
    log_odds = np.clip(log_odds, usual - _MOST_LOG_ODDS, usual + _MOST_LOG_ODDS)
    propensity = apply_link("logistic", log_odds[:, None])[:, 1]
    _, expected = _out_of_fold(of_outcome, replace(data, targets=targets))
    expected = _recalibrated(data, targets.y, expected, "identity")
    return Centred(targets.y - expected, treated - propensity, propensity, warnings)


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


def _check_arms(data: Dataset, treated: Floats) -> None:
    counts = data.communicator.counts(treated.astype(np.int32), 2, data.n_threads)
    if counts.min() < _FEWEST_IN_AN_ARM:
        raise ValueError(
            f"The treatment is {data.targets.treatments[counts.argmin()]!r:.60} in only "
            f"{counts.min()} rows. An effect needs at least {_FEWEST_IN_AN_ARM} with each value."
        )


def _check_overlap(data: Dataset, is_alone: Mask, of_treatment: Model) -> list[str]:
    assert data.targets.treatment is not None
    arms = data.targets.treatment.astype(np.int32)
    shares = data.totals(arms, 2, is_alone) / data.totals(arms, 2)
    arm, gains = int(shares.argmax()), of_treatment.gain_by_column()
    deciding = [j for j in np.argsort(-gains)[:3].tolist() if gains[j] >= gains.max() / 4]
    names = " and ".join(repr(of_treatment.schema.names[j]) for j in deciding)
    treatments = data.targets.treatments
    finding = (
        f"{shares[arm]:.0%} of the rows with the treatment {treatments[arm]!r:.60} are like almost "
        f"no row with {treatments[1 - arm]!r:.60}, mostly because of {names}."
    )
    if shares[arm] > _SHARE_REFUSED:
        raise ValueError(
            f"There is too little overlap between the treated rows and the rest. {finding} Keep "
            "only the rows that could have had either treatment, and drop any column that repeats "
            "the treatment or was recorded after it."
        )
    if shares[arm] > _SHARE_WARNED_OF:
        return [f"The overlap is poor: {finding} Their effects are taken from other rows."]
    return []
