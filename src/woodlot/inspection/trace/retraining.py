"""A fitted model's training, set up again on the same rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from woodlot.algorithms.boosting import Booster, Folds
from woodlot.algorithms.forest import Forest
from woodlot.algorithms.rounds import Round
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.pieces import EncodedRows
from woodlot.estimators.base import Estimator, config_of, model_of, predictor_of
from woodlot.fit import OneMachine, prepare
from woodlot.model.ensemble import Candidate, Model
from woodlot.tuning.blend import LINEAR, Alternative, start_alternative, tree_shares
from woodlot.tuning.boosting_method import BoostingMethod
from woodlot.tuning.forest_method import ForestMethod
from woodlot.tuning.linear_start import fit_linear_start
from woodlot.tuning.method import Method
from woodlot.tuning.refit import LeafRefit
from woodlot.tuning.run import run

_USUAL_ROUNDS = 300
"""A guess at how long a blend's first candidate trained, if the model kept none of its rounds."""


@dataclass(frozen=True, eq=False)
class Retraining:
    method: Method[Any]
    data: Dataset
    encoded: EncodedRows
    forest: Forest | None
    """The forest or single tree, with its draws of rows, ready to grow any of its trees."""


@dataclass(frozen=True)
class Stretch:
    """The rounds that one candidate has in a boosted model, and the way to train them again."""

    candidate: Candidate | None
    rounds: range
    share: float
    """The factor by which the blend multiplied these trees."""
    start: Callable[[], tuple[Booster, Iterator[Round]]]
    start_growing: Callable[[], Booster] | None
    """Starts the booster that chose the splits, before any refit. A linear model has none."""
    n_rounds_to_start: int
    """About how many rounds of the first candidate must be trained for a linear start."""


def prepare_again(
    model: Estimator, given: FitArguments, validation: FitArguments | None = None
) -> Retraining:
    """Take `fit`'s steps as far as the first round. Data other than the model had is refused."""
    fitted = model_of(model)
    if fitted.imported_from:
        raise ValueError(
            f"This model was imported from {fitted.imported_from}, so its training cannot be "
            "replayed."
        )
    if fitted.fingerprint is None:
        raise ValueError(
            "This model was updated by a warm start or by refit_leaves, so no one table can trace "
            "its trees."
        )
    given = with_named_columns(given, fitted)
    given = replace(given, X=_training_columns(given, fitted))
    # This is for its errors, which name a missing column or a value of the wrong kind.
    replace(predictor_of(model), refuses_new_rows=False).encode(given.X, given.offset)
    params: dict[str, Any] = model.params_ | {"n_jobs": model.n_jobs}
    config = config_of(type(model)(**params))
    machine = OneMachine(given, validation=validation)
    job = prepare(config, machine, again=fitted)
    method, data = job.plan.method, machine.dataset(job)
    # The targets may be the caller's memory, and a trace reads them again to explain a split.
    data = replace(data, targets=data.targets.take(np.arange(len(data.targets))))
    forest = method.start(data) if isinstance(method, ForestMethod) else None
    data = forest.data if forest else data
    if (data.fingerprint, data.n_training) == (fitted.fingerprint, fitted.n_rows):
        return Retraining(method, data, machine.encoded[0], forest)
    detail = "Its values, their order, the target or the weights differ."
    if data.n_training != fitted.n_rows:
        detail = f"It has {data.n_training:,} rows, and training had {fitted.n_rows:,}."
    needs = "X, y and any sample_weight" + (" or X_val" if fitted.family == "boosting" else "")
    raise ValueError(
        f"This is not the data that the model was fitted on. {detail} A trace needs the same "
        f"{needs} as fit had."
    )


def stretches_of(model: Model, method: BoostingMethod, folds: Folds) -> Iterator[Stretch]:
    """Yield a stretch for each candidate that has rounds in the model, or one for all of it."""
    alternatives = {alternative.name: alternative for alternative in method.alternatives}
    linear_start = cache(lambda: fit_linear_start(run(Booster(method.settings, folds))))

    def alternative_named(name: str) -> Alternative:
        return alternatives.get(name, Alternative(name, method.settings))

    def is_on_linear(name: str) -> bool:
        return name == LINEAR or alternative_named(name).has_linear_start

    def start_growing(name: str) -> Booster:
        linear = linear_start() if is_on_linear(name) else None
        return start_alternative(alternative_named(name), folds, linear)

    def start(name: str) -> tuple[Booster, Iterator[Round]]:
        alternative, booster = alternative_named(name), start_growing(name)
        linear = linear_start() if is_on_linear(name) else None
        if linear and name == LINEAR:
            return booster, (booster.repeat([(round_.trees, 1.0)])[0] for round_ in linear.rounds)
        if not method.settings.refits_leaves:
            return booster, booster.rounds()
        refit = LeafRefit(alternative.settings, folds, alternative.start(linear))
        return refit.booster, (refit.rounds([round_])[0] for round_ in booster.rounds())

    def stretch(candidate: Candidate | None, rounds: range, share: float) -> Stretch:
        name, n_to_start = candidate.name if candidate else "", 0
        if is_on_linear(name):
            n_to_start = model.candidates[0].n_rounds or _USUAL_ROUNDS
        growing = None if name == LINEAR else partial(start_growing, name)
        return Stretch(candidate, rounds, share, partial(start, name), growing, n_to_start)

    if not model.candidates:
        yield stretch(None, range(model.n_rounds), 1.0)
    names, weights = [c.name for c in model.candidates], [c.weight for c in model.candidates]
    shares, end = tree_shares(method.alternatives, names, weights), 0
    for candidate, share in zip(model.candidates, shares, strict=True):
        yield stretch(candidate, range(end, end := end + candidate.n_rounds), share)


def with_named_columns(given: FitArguments, model: Model) -> FitArguments:
    """Fill in the offset, groups and time that `fit` was given as the names of columns."""
    named: dict[str, Any] = {
        k: v for k, v in model.row_arguments.items() if getattr(given, k) is None
    }
    if lacking := [name for name, column in named.items() if column is None]:
        raise ValueError(f"This model was fitted with {lacking[0]}=, so a trace needs it too.")
    return replace(given, **named)


def _training_columns(given: FitArguments, model: Model) -> Any:
    """Return a frame's columns in the order of training, without any that training did not read."""
    import narwhals.stable.v2 as nw

    X, schema = given.X, model.schema
    names = dict.fromkeys([*schema.names, *filter(None, given.row_arguments.values())])
    frame = nw.from_native(X, eager_only=True, pass_through=True) if schema.named else None
    if not isinstance(frame, nw.DataFrame) or not names.keys() <= set(frame.columns):
        return X
    return frame[:, [frame.columns.index(name) for name in names]].to_native()
