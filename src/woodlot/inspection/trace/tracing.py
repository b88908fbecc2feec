"""Training, round by round."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.adaboost import AdaBoostTraining
from woodlot.algorithms.boosting import BoostingTraining
from woodlot.algorithms.forest import ForestTraining
from woodlot.dataset.targets import FitArguments, validation_arguments
from woodlot.estimators.base import Estimator, fit_settings, model_of, predictor_of
from woodlot.estimators.fitting import EncodedRows, Fitting, prepare
from woodlot.inspection.arguments import check_count
from woodlot.inspection.trace.replay import Replay
from woodlot.inspection.trace.results import Columns, Trace
from woodlot.inspection.trace.summary_tables import (
    adaboost_overview,
    boosting_overview,
    forest_overview,
)
from woodlot.model.ensemble import Model
from woodlot.tuning.blend import BlendTraining, parts_of

Choice = int | str | Iterable[int] | None

_USUAL_ROUNDS = 10
_USUAL_ROWS = 20


def trace(
    model: Estimator,
    X: Any,
    y: Any,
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

    It is the same loop that `fit` runs, and each tree is checked against the model's own. The
    model is not changed.

    Parameters
    ----------
    model
        A fitted estimator.
    X, y, sample_weight
        What it was fitted on, with the rows in the same order. Other data is refused.
    rounds, rows
        Which to show: a count for the first so many, a list of numbers **from 1** as they are
        printed, or "all". By default, the first 10 rounds and the first 20 rows. Training runs as
        far as the last chosen round; a forest grows only the chosen trees.
    X_val, y_val, sample_weight_val
        The validation rows, if `fit` was given any.
    offset, offset_val, groups, time
        As `fit` had them. A column that it was given the name of need not be named again.
    """
    fitted = model_of(model)
    if fitted.has_several_outputs and fitted.family != "boosting":
        raise ValueError(
            "A trace of several targets is for boosting only. Fit one target to trace it."
        )
    numbers = _numbers("rounds", rounds, _USUAL_ROUNDS, fitted.n_rounds)
    given = _with_named_columns(FitArguments(X, y, sample_weight, offset, groups, time), fitted)
    validation = validation_arguments(given, X_val, y_val, sample_weight_val, offset_val)
    if X_val is not None and fitted.family != "boosting":
        raise ValueError("Only gradient boosting is fitted with X_val and y_val. Leave them out.")
    fitting = prepare_again(model, given, validation)
    replay = Replay(fitted, fitting, (numbers - 1).tolist(), _positions(rows, fitting.encoded))

    training, start = fitting.training, None
    out_of_bag: Columns = {}
    if isinstance(training, ForestTraining):
        traced, out_of_bag = tuple(replay.forest(training)), replay.out_of_bag(training)
        overview = forest_overview(traced)
    elif isinstance(training, AdaBoostTraining):
        traced = tuple(replay.adaboost(training))
        overview = adaboost_overview(traced)
    else:
        assert isinstance(training, BoostingTraining | BlendTraining)
        traced = tuple(own for part in parts_of(fitted, training) for own in replay.boosting(part))
        start = training.folds.base.copy()
        overview = boosting_overview(fitted, traced)
    sizes = fitted.n_rounds, fitted.n_rows
    return Trace(fitted.family, traced, replay.known["row"], *sizes, start, out_of_bag, overview)


def prepare_again(
    model: Estimator, given: FitArguments, validation: FitArguments | None = None
) -> Fitting:
    """The model's training, ready for its first round. Other data than it had is refused."""
    fitted = model_of(model)
    if fitted.imported_from:
        raise ValueError(
            f"This model was imported from {fitted.imported_from}, so its training cannot be "
            "replayed."
        )
    if fitted.fingerprint is None:
        raise ValueError(
            "This model's trees were grown by warm starts on different rows or draws, so no one "
            "table can trace them."
        )
    given = _with_named_columns(given, fitted)
    given = replace(given, X=_training_columns(given, fitted))
    # For its errors, which name a missing column or a value of the wrong kind.
    replace(predictor_of(model), refuses_new_rows=False).encode(given.X, given.offset)
    again = type(model)(**model.params_ | {"n_jobs": model.n_jobs})
    fitting = prepare(replace(fit_settings(again), again=fitted), given, validation)
    data = fitting.training.data
    if (data.fingerprint, data.n_training) == (fitted.fingerprint, fitted.n_rows):
        return fitting
    detail = "Its values, their order, the target or the weights differ."
    if data.n_training != fitted.n_rows:
        detail = f"It has {data.n_training:,} rows, and training had {fitted.n_rows:,}."
    needs = "X, y and any sample_weight" + (" or X_val" if fitted.family == "boosting" else "")
    raise ValueError(
        f"This is not the data that the model was fitted on. {detail} A trace needs the same "
        f"{needs} as fit had."
    )


def _with_named_columns(given: FitArguments, model: Model) -> FitArguments:
    named: dict[str, Any] = {
        k: v for k, v in model.row_arguments.items() if getattr(given, k) is None
    }
    if lacking := [name for name, column in named.items() if column is None]:
        raise ValueError(f"This model was fitted with {lacking[0]}=, so a trace needs it too.")
    return replace(given, **named)


def _training_columns(given: FitArguments, model: Model) -> Any:
    """A frame's columns in the order of training, without any that training did not read."""
    import narwhals.stable.v2 as nw

    X, schema = given.X, model.schema
    names = dict.fromkeys([*schema.names, *filter(None, given.row_arguments.values())])
    frame = nw.from_native(X, eager_only=True, pass_through=True) if schema.named else None
    if not isinstance(frame, nw.DataFrame) or not names.keys() <= set(frame.columns):
        return X
    return frame[:, [frame.columns.index(name) for name in names]].to_native()


def _positions(choice: Choice, encoded: EncodedRows) -> NDArray[np.int64]:
    """The chosen rows' places among those of positive weight."""
    if encoded.rows is None or not isinstance(choice, Iterable) or isinstance(choice, str):
        return _numbers("rows", choice, _USUAL_ROWS, encoded.table.n_rows) - 1
    given = _numbers("rows", choice, _USUAL_ROWS, encoded.n_given) - 1
    if len(dropped := np.setdiff1d(given, encoded.rows)):
        raise ValueError(f"Row {dropped[0] + 1} has a weight of 0, so it took no part in training.")
    return encoded.rows.searchsorted(given)


def _numbers(name: str, choice: Any, usual: int, total: int) -> NDArray[np.int64]:
    """Ascending from 1."""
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
