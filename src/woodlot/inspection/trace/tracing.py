"""Training, round by round."""

from collections.abc import Iterable
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.adaboost import AdaBoost
from woodlot.dataset.arguments import FitArguments, validation_arguments
from woodlot.dataset.pieces import EncodedRows
from woodlot.estimators.base import Estimator, as_trained, model_of
from woodlot.inspection.arguments import check_count, is_additive
from woodlot.inspection.explain.contributions import has_random_paths
from woodlot.inspection.trace.replay import Replay
from woodlot.inspection.trace.results import Columns, Trace
from woodlot.inspection.trace.retraining import prepare_again, stretches_of, with_named_columns
from woodlot.inspection.trace.splits.growth import growths_of
from woodlot.inspection.trace.summary_tables import (
    adaboost_overview,
    boosting_overview,
    forest_overview,
)
from woodlot.tuning.boosting_method import BoostingMethod
from woodlot.tuning.method import AdaBoostMethod

Choice = int | str | Iterable[int] | None

_USUAL_ROUNDS = 10
_USUAL_ROWS = 20


def trace(
    model: Estimator,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    rounds: Choice = None,
    rows: Choice = None,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
    offset: Any = None,
    offset_val: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Trace:
    """Run a model's training again, and show what each round does to each row.

    The trace runs the same loop as `fit`, and checks each tree against the one in the model. The
    model is not changed. The result's `why` shows the cuts that any node chose among.

    Parameters
    ----------
    model
        A fitted estimator.
    X, y, sample_weight
        The data that the model was fitted on, in the same order. Other data is refused.
    rounds, rows
        The rounds and rows to show: a count for the first so many, a list of numbers **from 1** as
        they are printed, or "all". The default is the first 10 rounds and 20 rows. Training runs as
        far as the last chosen round; a forest grows only the chosen trees.
    X_val, y_val, sample_weight_val
        The validation rows, if `fit` was given any.
    offset, offset_val, groups, time
        The same arguments as `fit` had. One that was a column's name need not be given again.
    """
    is_calibrated, model = bool(model_of(model).calibration), as_trained(model)
    fitted = model_of(model)
    if is_additive(model):
        raise ValueError(
            "An additive model's rounds were merged into one tree for each term, so they cannot be "
            "traced. woodlot.scorecard shows all of its arithmetic."
        )
    if has_random_paths(fitted):
        raise ValueError(
            f"A forest for {fitted.task.wording.title} has no trace of its training. "
            "woodlot.explain shows how it arrives at a row's answer."
        )
    if fitted.has_several_outputs and fitted.family != "boosting":
        raise ValueError(
            "A trace of several targets is for boosting only. Fit one target to trace it."
        )
    numbers = _numbers("rounds", rounds, _USUAL_ROUNDS, fitted.n_rounds)
    given = with_named_columns(FitArguments(X, y, sample_weight, offset, groups, time), fitted)
    validation = validation_arguments(given, X_val, y_val, sample_weight_val, offset_val)
    if X_val is not None and fitted.family != "boosting":
        raise ValueError("Only gradient boosting is fitted with X_val and y_val. Leave them out.")
    again = prepare_again(model, given, validation)
    positions = _positions(rows, again.encoded)
    method, start, stretches = again.method, None, []
    if isinstance(method, BoostingMethod):
        folds, _ = method.folds(again.data)
        start, stretches = folds.base.copy(), list(stretches_of(fitted, method, folds))
    replay = Replay(fitted, again, growths_of(again, stretches), (numbers - 1).tolist(), positions)

    out_of_bag: Columns = {}
    if again.forest:
        traced, out_of_bag = tuple(replay.forest(again.forest)), replay.out_of_bag(again.forest)
        overview = forest_overview(traced, bool(again.forest.settings.n_draws))
    elif isinstance(method, AdaBoostMethod):
        traced = tuple(replay.adaboost(AdaBoost(method.settings, again.data)))
        overview = adaboost_overview(traced)
    else:
        assert isinstance(method, BoostingMethod)
        traced = tuple(chain(*map(replay.boosting, stretches)))
        overview = boosting_overview(fitted, traced, method.settings.refits_leaves)
    if is_calibrated:
        overview.insert(0, "This is the training, which came before the model was calibrated.")
    sizes = fitted.n_rounds, fitted.n_rows
    return Trace(fitted.family, traced, replay.known["row"], *sizes, start, out_of_bag, overview)


def _positions(choice: Choice, encoded: EncodedRows) -> NDArray[np.int64]:
    """Return the chosen rows' places among those of positive weight."""
    if encoded.rows is None or not isinstance(choice, Iterable) or isinstance(choice, str):
        return _numbers("rows", choice, _USUAL_ROWS, encoded.table.n_rows) - 1
    given = _numbers("rows", choice, _USUAL_ROWS, encoded.n_given) - 1
    if len(dropped := np.setdiff1d(given, encoded.rows)):
        raise ValueError(f"Row {dropped[0] + 1} has a weight of 0, so it took no part in training.")
    return encoded.rows.searchsorted(given)


def _numbers(name: str, choice: Any, usual: int, total: int) -> NDArray[np.int64]:
    """Return the chosen numbers, which count from 1, in ascending order."""
    if isinstance(choice, str) and choice == "all":
        choice = total
    if choice is None or isinstance(choice, Integral):
        check_count(name, usual if choice is None else choice)
        return np.arange(min(int(choice or usual), total)) + 1
    numbers = np.array(list(choice) if isinstance(choice, Iterable) else [])
    if numbers.ndim != 1 or numbers.dtype.kind not in "iu":
        raise ValueError(f"{name} must be a count, a list of numbers or 'all', not {choice!r:.60}.")
    if len(wrong := numbers[(numbers < 1) | (numbers > total)]):
        raise ValueError(f"The {name} are numbered from 1 to {total:,}, so there is no {wrong[0]}.")
    return np.unique(numbers).astype(np.int64)
