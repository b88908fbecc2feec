"""Finding what a custom loss's raw scores mean, by trying its gradient at chosen scores.

A regressor's raw score may stand for the target itself, or for something like its logarithm.
"""

import math

import numpy as np

from woodlot.arrays import Floats
from woodlot.objectives.loss_function import LossFunction
from woodlot.objectives.objective import LONGEST_LOG_STEP

_SHORT_STEP = 0.5
"""A step on a link's scale, over which the gradient is still nearly straight."""
_MOST_BEND = 3.0


def spreads(loss: LossFunction) -> Floats:
    """Return a typical distance between two targets for each raw score. For log-odds it is 2."""
    data, targets = loss.data, loss.data.targets
    if len(targets.classes):
        return np.full(targets.n_raw_scores, 2.0)
    found = []
    for y in np.ascontiguousarray(np.atleast_2d(targets.y.T)):
        distances = np.abs(y - data.quantile(y, 0.5))
        found.append(data.quantile(distances, 0.5) or data.mean(distances) or 1.0)
    return np.array(found)


def is_on_targets_scale(loss: LossFunction) -> bool:
    """Tell whether most rows' loss is least at a raw score of y. Classifiers always count."""
    if len(loss.data.targets.classes):
        return True
    below, above = _gradients_beside_targets(loss)
    return bool((loss.means(((below <= 0) & (above >= 0)).astype(float)) > 0.5).all())


def has_wrong_sign(loss: LossFunction) -> bool:
    """Tell whether nearly all rows' loss is greatest at a raw score of y."""
    if len(loss.data.targets.classes):
        return False
    below, above = _gradients_beside_targets(loss)
    return bool((loss.means(((below > 0) & (above < 0)).astype(float)) > 0.9).any())


def reaches_beyond_targets(loss: LossFunction) -> bool:
    """Tell whether the loss is defined far outside the targets' range, at negative scores too."""
    targets, communicator = loss.data.targets, loss.data.communicator
    if len(targets.classes):
        return True
    columns = np.atleast_2d(targets.y.T)
    low = np.array([communicator.min(y.min(initial=np.inf)) for y in columns])
    high = np.array([communicator.max(y.max(initial=-np.inf)) for y in columns])
    below, above = (
        loss.means(loss.trial(np.tile(far, (len(targets), 1))))
        for far in (2 * low - high, 2 * high - low)
    )
    return bool(((below <= 0) & (above >= 0)).all())


def longest_step(loss: LossFunction, scores: Floats) -> float:
    """Return a limit on leaves if a link bends the gradient, so that Newton's step overshoots."""
    if is_on_targets_scale(loss):
        return math.inf
    near, far = curvatures(loss, scores), curvatures(loss, scores, LONGEST_LOG_STEP)
    is_straight = (far <= _MOST_BEND * near) & (near <= _MOST_BEND * far)
    return math.inf if is_straight.all() else LONGEST_LOG_STEP


def loss_sizes(loss: LossFunction, scores: Floats, gradient: Floats) -> Floats:
    """Estimate how far each row's loss is above its least, as if the loss were a parabola."""
    targets = loss.data.targets
    if len(targets.classes):
        return 2 * np.abs(gradient)  # For the log loss, this is near the loss itself.
    if not is_on_targets_scale(loss):
        hessians = curvatures(loss, scores)
        if (hessians > 0).all():
            return gradient**2 / (2 * hessians)
    return np.abs(gradient * (scores - targets.y.reshape(scores.shape))) / 2


def _gradients_beside_targets(loss: LossFunction) -> tuple[Floats, Floats]:
    distance = spreads(loss) / 100
    y = loss.data.targets.y.reshape(-1, len(distance))
    return loss.trial(y - distance), loss.trial(y + distance)


def curvatures(loss: LossFunction, scores: Floats, step: float = _SHORT_STEP) -> Floats:
    """Return the mean hessian of each raw score, from the gradients a step to either side."""
    return loss.means(loss.trial(scores + step) - loss.trial(scores - step)) / (2 * step)
