"""The causal forest."""

from __future__ import annotations

from dataclasses import field, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

from woodlot.arrays import Floats
from woodlot.config.causal import CausalConfig
from woodlot.config.parameters import NONE, RULES, Rule, number, one_of
from woodlot.data.reading.source import Source, open_table
from woodlot.data.targets.row_arguments import column_or_array
from woodlot.data.warning import warn
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.target_reader import read_like
from woodlot.estimators.base import fit_estimator, model_of
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.constructors import with_parameters
from woodlot.estimators.drawn_trees import DrawnTrees
from woodlot.finishing.bounds import check_coverage
from woodlot.finishing.effect_intervals import effect_intervals
from woodlot.model.ensemble import Model
from woodlot.streaming import run_on_one_machine
from woodlot.tasks import EFFECT

_TREES_TO_SCORE = 100


class AverageEffect(NamedTuple):
    estimate: float
    standard_error: float


@with_parameters
class CausalForest(DrawnTrees):
    """Honest trees that estimate what a treatment adds to each row's outcome.

    X must hold all that affects both the treatment and the outcome, unless the treatment was given
    at random, and nothing that the treatment may have changed.
    """

    n_estimators: int = field(default=400, kw_only=False)
    treated: Any = None
    max_samples: float = 0.5
    max_depth: int | None = None
    min_samples_leaf: int | float | str = "auto"
    max_features: int | float | str | None = 1.0
    max_bins: int = 255

    _task = EFFECT
    _config_class = CausalConfig
    _takes_several_targets = False
    _rules = {
        "treated": (Rule("a value of the treatment", lambda v: isinstance(v, str | Real)), NONE),
        "max_samples": (number("above 0 and up to 0.5", lambda v: 0 < v <= 0.5),),
        "min_samples_leaf": (*one_of("auto"), *RULES["min_samples_leaf"]),
    }

    @with_hints
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        treatment: Any = None,
        groups: Any = None,
        callbacks: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X, sample_weight
            As for a single tree.
        y
            The outcome: numbers, or True and False.
        treatment
            The name of a column, which is then no feature, or a value for each row. It has two
            values. The parameter `treated` says which is the treated rows', if that is not plain.
        groups
            The name of a column, which is then no feature, or a value for each row. The rows of a
            group, such as a customer's visits, count as one in the folds, draws and intervals.
        callbacks, checkpoint
            As for a random forest.
        """
        given = FitArguments(X, y, sample_weight, groups=groups, treatment=treatment)
        return self._fit(given, callbacks, checkpoint=checkpoint)

    def predict(self, X: Any) -> Floats:
        """Return each row's effect: its outcome if it is treated, less its outcome if not."""
        return self._predictor.predict(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.95) -> Floats:
        """Return a lower and an upper confidence bound on the mean effect of rows like each row."""
        check_coverage(coverage)
        predictor = self._predictor
        return effect_intervals(predictor, predictor.encode(X, checks_batch=True), coverage)

    @property
    def average_effect_(self) -> AverageEffect:
        """The doubly robust estimate of the training rows' mean effect, and its standard error."""
        return AverageEffect(*self._model.measures["average_effect"].tolist())

    @property
    def treatments_(self) -> tuple[Any, ...]:
        """The treatment's two values: that of the control rows, and then that of the treated."""
        return self._model.treatments

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def doubly_robust_scores(estimator: CausalForest, given: FitArguments) -> OutOfSample:
    """Return rows with a noisy but unbiased measure of each one's effect as their y.

    A second forest is fitted to these rows, so the scores owe nothing to the estimator's trees. The
    treatment and the groups are by default in the columns that training had.
    """
    model = model_of(estimator)
    given = _with_columns_of_training(model, given)
    read_like(model, given)  # The second forest cannot know which treatments training had.
    kept = "categorical_features", "text_features", "random_state"
    judge = CausalForest(_TREES_TO_SCORE, treated=model.treatments[1], n_jobs=estimator.n_jobs)
    judge.set_params(**{name: estimator.params_[name] for name in kept})
    try:
        scored = run_on_one_machine(partial(fit_estimator, judge, n_out_of_sample=None), given)
    except ValueError as error:
        raise ValueError(
            f"To measure the effects in these rows, a second forest must be fitted to them. {error}"
        ) from None
    assert scored.out_of_sample is not None
    return scored.out_of_sample


def _with_columns_of_training(model: Model, given: FitArguments) -> FitArguments:
    """Take the treatment and the groups out of X, and keep only the model's own columns.

    Any other column, such as the outcome itself, may have been changed by the treatment.
    """
    taken: dict[str, Any] = {}
    for name, column in {"treatment": None, "groups": None, **model.row_arguments}.items():
        argument = column if getattr(given, name) is None else getattr(given, name)
        taken[name] = None if argument is None else column_or_array(given.X, argument, name)
    if "groups" in model.row_arguments and taken["groups"] is None:
        warn("The model was fitted with groups. Pass groups=, or the errors may be too small.")
    source = open_table(given.X)
    if source.names is None or not model.schema.named:
        return replace(given, **taken)
    names, places = tuple(model.schema.names), {name: j for j, name in enumerate(source.names)}
    X = Source(source.n_rows, len(names), lambda j: source.column(places[names[j]]), names, True)
    return replace(given, X=X, **taken)
