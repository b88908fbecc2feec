"""Correcting a classifier's probabilities, so that they agree with rows that it has not seen.

The correction is Platt's for two classes, and for more, a temperature with an intercept for each
class. Few rows would mostly give it noise, so it is shrunk toward no change.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import log_expit, log_softmax

from woodlot.arrays import Floats
from woodlot.data.warning import warn
from woodlot.dataset.targets import Targets
from woodlot.model.calibration import FLOORS, SLOPES, log_scale
from woodlot.model.ensemble import Model
from woodlot.model.updates import with_calibration

MOST_SCORES = 10_000_000
"""Beyond this many rows times raw scores, a sample of the rows is used."""
_SPREAD_OF_LOG_SLOPE, _SPREAD_OF_LOG_FLOOR, _SPREAD_OF_INTERCEPT = 0.5, 2.0, 2.5
"""The scales of the priors, which keep the fit finite where the rows' classes do not overlap."""
_USUAL_FLOORS = 0.0005
"""What the floors of all the classes add up to, unless the rows show that others are better."""
_PLACES = 6
_SURE = 3.0
"""The number of standard errors from which a finding is not put down to chance."""


def calibrate_probabilities(model: Model, scores: Floats, targets: Targets) -> Model:
    """Return the model, calibrated on these rows. Their raw `scores` leave out any offset."""
    _check_classes(model, targets)
    fit = _Fit.of(model, scores, targets)
    n_of_shape = 2 if fit.has_shares else 1
    n_intercepts = model.n_outputs - (model.n_outputs == model.n_classes)
    unchanged = fit.unchanged
    # The intercepts are shrunk apart from the slope, so that a clear need for one slope does not
    # let in the noise of many classes' intercepts.
    sloped = fit.best(unchanged, frees_intercepts=False)
    shifted = fit.best(sloped, frees_intercepts=True)
    before, between, after = (fit.loss(found)[0] for found in (unchanged, sloped, shifted))
    first = unchanged + _share_to_keep(before - between, n_of_shape) * (sloped - unchanged)
    chosen = first + _share_to_keep(between - after, n_intercepts) * (shifted - first)

    slope, floor = (float(f"{size:.{_PLACES}g}") for size in np.exp(chosen[:2]))
    intercepts = chosen[2:] if fit.are_labels else chosen[2:] - chosen[2:].mean()
    intercepts = np.round(intercepts / fit.factor, _PLACES) + 0.0
    _warn_of_odd_rows(model, targets, fit)
    return with_calibration(
        model, len(targets), slope, intercepts, floor if fit.has_shares else None
    )


def _warn_of_odd_rows(model: Model, targets: Targets, fit: "_Fit") -> None:
    """Warn of rows that would spoil the model, and are likelier a mistake than a real change."""
    scores, truth = (a - np.average(a, 0, fit.weights[:, 0]) for a in (fit.scores, fit.truth))
    agreement = (fit.weights * scores * truth).sum(axis=1)
    if agreement.sum() < -_SURE * np.sqrt((agreement**2).sum()):
        warn(
            "On these rows, the model's scores point the wrong way, so calibration gives all rows "
            "nearly the same probabilities. Are the classes swapped?"
        )
    n_expected = len(targets) * model.prior[: model.n_classes]
    for k in np.setdiff1d(np.flatnonzero(n_expected > _SURE**2), targets.y).tolist():
        warn(
            f"These rows have none of the class {str(model.classes[k])!r:.60}, so calibration "
            "makes it very unlikely."
        )


def _share_to_keep(fall_in_loss: float, n_parameters: int) -> float:
    """Return a factor like James and Stein's, which is 0 unless the fall is more than chance.

    Chance alone lowers the loss by about 1/2 for each parameter. One more is counted, as a margin.
    """
    by_chance = (n_parameters + 1) / 2
    return 1 - by_chance / max(fall_in_loss, by_chance)


def _check_classes(model: Model, targets: Targets) -> None:
    present = np.unique(targets.y).astype(np.intp)
    if len(present) < 2:
        raise ValueError(
            f"calibrate needs rows of at least two classes, but all of these are "
            f"{str(model.classes[present[0]])!r:.60}."
        )
    if model.n_classes and len(never := present[model.prior[present] == 0]):
        raise ValueError(
            f"The class {str(model.classes[never[0]])!r:.60} had no weight in training, so no "
            "calibration can give it a probability. Leave out its rows."
        )


@dataclass(frozen=True, eq=False)
class _Fit:
    """The log loss of some rows, as a function of the log slope, log floor and intercepts."""

    scores: Floats
    truth: NDArray[np.bool_]
    """By row and raw score, whether the row has that class or label."""
    weights: Floats
    """The rows' weights, which add up to the number of equal rows that would tell as much."""
    offset: Floats | float
    has_shares: bool
    are_labels: bool
    """True if each score is the log-odds of a yes or no, and False if a softmax joins them."""
    factor: float
    """What the link multiplies the raw scores by."""
    unchanged: Floats

    @classmethod
    def of(cls, model: Model, scores: Floats, targets: Targets) -> "_Fit":
        given = targets.sample_weight
        weights = np.ones(len(targets)) if given is None else given / given.max()
        truth = model.task.perfect_predictions(targets)[:, -model.n_outputs :] > 0
        usual_floor = _USUAL_FLOORS / len(model.classes)
        return cls(
            scores=scores,
            truth=truth,
            weights=(weights * weights.sum() / (weights**2).sum())[:, None],
            offset=0.0 if targets.offset is None else targets.offset,
            has_shares=model.link == "identity",
            are_labels=model.n_outputs != model.n_classes,
            factor=2.0 if model.link == "softmax_of_twice" else 1.0,
            unchanged=np.r_[0.0, np.log(usual_floor), np.zeros(model.n_outputs)],
        )

    def best(self, start: Floats, *, frees_intercepts: bool) -> Floats:
        """Return the parameters of least loss."""
        # With many classes, the search is much quicker in units of about one standard error.
        by_class = (self.weights * self.truth).sum(axis=0)
        units = 1 / np.sqrt(1 + np.r_[[self.weights.sum()] * 2, by_class])
        reach = np.full(len(by_class), np.inf if frees_intercepts else 0.0)
        lows, highs = np.r_[np.log([SLOPES, FLOORS]), np.c_[-reach, reach]].T / units

        def loss(steps: Floats) -> tuple[float, Floats]:
            value, gradient = self.loss(steps * units)
            return value, gradient * units

        search = {"method": "L-BFGS-B", "options": {"ftol": 1e-12, "gtol": 1e-3, "maxiter": 200}}
        found = minimize(loss, start / units, jac=True, bounds=Bounds(lows, highs), **search)
        return np.asarray(found.x * units)

    def loss(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the total log loss plus the priors' penalty, and its gradient."""
        slope, floor = np.exp(parameters[:2])
        scores = self.scores
        scaled = log_scale(scores, floor, self.are_labels) if self.has_shares else scores
        sloped = slope * self.factor * scaled
        log_odds = sloped + parameters[2:] + self.offset
        if self.are_labels:
            of_truth = log_expit(np.where(self.truth, log_odds, -log_odds))
            errors = np.where(self.truth, np.expm1(of_truth), -np.expm1(of_truth))
        else:
            log_chances = log_softmax(log_odds, axis=1)
            of_truth, errors = log_chances * self.truth, np.exp(log_chances) - self.truth
        errors *= self.weights
        by_floor = 0.0
        if self.has_shares:
            rates = 1 / (scores + floor) - (1 / (1 - scores + floor) if self.are_labels else 0.0)
            by_floor = slope * floor * (errors * rates).sum()
        gradient = np.r_[(errors * sloped).sum(), by_floor, errors.sum(axis=0)]

        spreads = np.full(len(parameters), _SPREAD_OF_INTERCEPT)
        spreads[:2] = _SPREAD_OF_LOG_SLOPE, _SPREAD_OF_LOG_FLOOR
        distances = (parameters - self.unchanged) / spreads
        # The priors are Student's with three degrees of freedom, so a model may be far off.
        loss = 2 * np.log1p(distances**2 / 3).sum() - (self.weights * of_truth).sum()
        return float(loss), gradient + 4 * distances / (3 + distances**2) / spreads
