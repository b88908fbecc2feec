"""Boosting's configuration, and the plan that follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from woodlot.algorithms.boosting import BoostingSettings
from woodlot.config.additive import pair_search, with_smaller_leaves
from woodlot.config.alternatives import alternatives_to
from woodlot.config.config import Finisher, Plan
from woodlot.config.constraints import interaction_groups, monotone_columns
from woodlot.config.presets import PresetConfig
from woodlot.data.features import calendar_features, plain_features
from woodlot.data.lazy_tuple import special_items
from woodlot.data.targets.row_arguments import UnusableRole
from woodlot.data.warning import warn
from woodlot.dataset.shape import Shape
from woodlot.dataset.splitting.holdout import Holdout
from woodlot.dataset.splitting.splitters import (
    ENCODING_FOLDS,
    KFold,
    Splitter,
    TimeWindows,
    WindowsOrFolds,
)
from woodlot.finishing import boosting as steps
from woodlot.finishing.dispersion import add_dispersion
from woodlot.finishing.steps import add_intervals, check_dates
from woodlot.model.trend import TIME_KINDS
from woodlot.objectives import objective_for
from woodlot.objectives.objective import Objective
from woodlot.objectives.scorers import is_scorer, named_scorer, title_of
from woodlot.tuning.additive.method import AdditiveMethod
from woodlot.tuning.boosting_method import BoostingMethod, TrainedBoosting
from woodlot.tuning.folds import FoldSettings

_FEW_CATEGORIES = 12
"""A column with more categories also gets target encoding."""
_ONE_IN = 10
"""A lone model that must hold rows out takes one in this many."""
_PRICE_OF_SIZE = 0.015
"""The share of its loss that a compact model must save for each doubling of its size."""
_LOSSES_FROM_ZERO = "squared_error", "log_loss", "exponential"
"""The losses that may start at 0. For the others, the start is a baseline or a rate of 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostingConfig(PresetConfig):
    power: float | None = None
    tol: float | None
    scoring: str | Callable[..., float] = "loss"
    interaction_cst: Sequence[Sequence[Any]] | str | None
    init: Literal["zero"] | None = None

    def resolve(self, shape: Shape) -> Plan[TrainedBoosting]:
        config = self.filled(shape).with_counts(shape.n_rows)
        config._check_folds(shape)
        objective = objective_for(shape.task, shape.n_classes, self.loss, self.quantile, self.power)
        return replace(config, **objective.resolved_parameters())._plan(shape, objective)

    def _plan(self, shape: Shape, objective: Objective) -> Plan[TrainedBoosting]:
        is_tuned, schema = self.preset != "textbook", shape.schema
        monotone = monotone_columns(self.monotonic_cst, schema, shape.n_classes)
        # The textbook makes no further features, and a constraint would not hold for them.
        derivable = {j: c for j, c in special_items(schema.columns) if is_tuned and not monotone[j]}
        # An encoding from a first fit's targets would leak them into the later rounds.
        # An additive model gives each category its own points instead.
        encodable = {} if self.warm_start or self.preset == "additive" else derivable
        encoded = frozenset(j for j, c in encodable.items() if c.n_codes > _FEW_CATEGORIES)
        encodes_words = any(column.kind == "text" for column in encodable.values())
        is_given_rows = shape.has_time or shape.has_validation or shape.given_splits
        folding = FoldSettings(
            splitter=self._splitter(shape, bool(encoded) or encodes_words),
            max_bins=self.max_bins,
            encoded=encoded,
            encodes_words=encodes_words,
            checks_copies=self.validates(shape) and not is_given_rows,
            starts_at_zero=self._starts_at_zero(shape),
            trend_column=self._trend_column(shape, monotone) if self.trend else None,
            keeps_one_model=self.preset == "compact",
        )
        settings = self._settings(shape, objective, monotone, bool(encoded))
        # Without early stopping, two warm starts must choose as one longer fit does.
        may_try = not self.warm_start or isinstance(folding.splitter, WindowsOrFolds)
        settings = replace(settings, refits_leaves=self._refits_leaves(shape, folding))
        method_class: Callable[..., BoostingMethod] = BoostingMethod
        if self.preset == "additive":
            fewest_rows, settings = settings.tree.min_rows_leaf, with_smaller_leaves(settings)
            search = pair_search(settings, self, schema)
            method_class = partial(AdditiveMethod, pair_search=search, fewest_rows=fewest_rows)
        method = method_class(
            folding,
            settings,
            alternatives_to(settings, self, shape),
            limits_outliers=is_tuned and bool(self.n_iter_no_change) and objective.follows_outliers,
            tries_time_features=is_tuned and shape.has_time and may_try and not shape.is_tiny,
        )
        features = plain_features(schema, monotone)
        if calendar := [part for part in calendar_features(schema) if part.column in derivable]:
            features = (*features, *calendar)
        return Plan(self, features, method, self._finishers(shape, method))

    def _settings(
        self, shape: Shape, objective: Objective, monotone: tuple[int, ...], encodes: bool
    ) -> BoostingSettings:
        is_tuned = self.preset != "textbook"
        n_outputs = len(self.quantile) if isinstance(self.quantile, list) else shape.n_targets
        if n_outputs > 1 and any(monotone):
            raise ValueError("monotonic_cst is for one target and one quantile, not for several.")
        scorer, has_many_classes = self._scorer(shape), is_tuned and shape.n_classes > 2
        tolerance = BoostingSettings.tolerance
        if has_many_classes and not scorer:
            tolerance = 2e-4 if self.preset == "best" else 5e-4
        elif is_tuned and shape.n_classes == 2 and not scorer:
            # Classes that can be separated would otherwise grow surer until the last round.
            tolerance = 1e-4
        # The left-out rows cost a pass in each round, which the other presets are spared.
        is_plain = not is_tuned and self.n_folds == 1 and self.sampling == "uniform"
        has_plain_loss = isinstance(self.loss, str) and self.loss != "exponential"
        return BoostingSettings(
            tree=replace(
                self.tree_limits("newton", shape.n_targets),
                l2=self.l2_regularization,
                monotone=monotone,
                interactions=interaction_groups(self.interaction_cst, shape.schema),
                pairs=() if self.preset == "additive" else None,
                cautious_sets=is_tuned and not shape.is_tiny,
                # The encoding carries what rare categories say, with less noise.
                pool_rare_categories=encodes,
            ),
            seed=self.random_state,
            objective=objective,
            n_rounds=self.n_estimators,
            rate=self.learning_rate,
            subsample=self.subsample,
            gradient_sampling=self.sampling == "gradient",
            newton_gain=self.split_gain == "newton",
            vector_leaves=n_outputs > 1 or (has_many_classes and self.validates(shape)),
            scorer=scorer,
            patience=self.n_iter_no_change,
            tolerance=tolerance if self.tol is None else self.tol,
            price_of_size=_PRICE_OF_SIZE if self.preset == "compact" else 0.0,
            measures_left_out_rows=self.subsample < 1 and is_plain and has_plain_loss,
        )

    def _refits_leaves(self, shape: Shape, folding: FoldSettings) -> bool:
        """Tell whether the model's leaves would otherwise miss rows that the preset held out."""
        if self.preset in ("textbook", "additive") or shape.n_classes <= 2 or self.warm_start:
            return False
        n_held_out = folding.splitter.n_validated if isinstance(folding.splitter, KFold) else 0
        return n_held_out == 1 or (n_held_out > 1 and not folding.keeps_one_model)

    def _finishers(self, shape: Shape, method: BoostingMethod) -> list[Finisher[TrainedBoosting]]:
        is_tuned, settings = self.preset != "textbook", method.settings
        has_random_folds, family = method.folding.checks_copies, settings.objective.family
        warns_of_dates = is_tuned and has_random_folds and not shape.task.predicts_order
        add_spread: Finisher[TrainedBoosting] = add_intervals
        if family:
            add_spread = partial(
                add_dispersion,
                family,
                has_random_holdout=has_random_folds and self.n_folds == 1,
                limits_outliers=method.limits_outliers,
            )
        steps_if: list[tuple[Finisher[TrainedBoosting], bool]] = [
            (steps.round_leaves, self.preset == "compact"),
            (
                partial(steps.unless_updated, steps.match_total),
                is_tuned and settings.objective.link == "exp",
            ),
            (partial(steps.unless_updated, steps.credit_trend), self.trend),
            (steps.finish_by_objective, True),
            (add_spread, True),
            (partial(steps.unless_updated, partial(check_dates, warns=warns_of_dates)), True),
            (steps.add_left_out_losses, settings.measures_left_out_rows),
            (steps.warn_if_cut_short, "n_estimators" in self.given and bool(self.n_iter_no_change)),
            (steps.warn_if_past_the_best, shape.has_validation and not self.n_iter_no_change),
        ]
        return [step for step, is_wanted in steps_if if is_wanted]

    def _check_folds(self, shape: Shape) -> None:
        n_folds, n_fitted = self.n_folds, self.n_fitted_folds
        if shape.given_splits and (shape.has_validation or self.warm_start):
            cause = "X_val" if shape.has_validation else "warm_start"
            raise ValueError(f"cv cannot go with {cause}. Set cv=None.")
        if shape.has_validation and n_folds > 1:
            raise ValueError(f"X_val needs a single model, but n_folds={n_folds}. Set n_folds=1.")
        keeps_one_model = shape.has_time or (
            self.preset in ("compact", "additive") and n_fitted == 1
        )
        if n_fitted and n_folds not in (1, n_fitted) and not keeps_one_model:
            raise ValueError(
                f"warm_start cannot change the number of fold models from {n_fitted} to "
                f"n_folds={n_folds}. Set n_folds={n_fitted} or 'auto'."
            )
        if n_folds > shape.n_rows:
            raise ValueError(f"n_folds={n_folds} needs as many rows, but X has {shape.n_rows}.")
        if self.n_iter_no_change and shape.n_rows == 1 and not shape.has_validation:
            raise ValueError("n_iter_no_change needs a row to hold out, but X has only 1 sample.")
        has_folds = n_folds > 1 or shape.given_splits or shape.has_time
        if self.validation_fraction is not None and has_folds:
            raise UnusableRole(
                "validation_fraction is for one model and a random holdout, so it cannot go with "
                "n_folds above 1, cv or time.",
                "time",
            )

    def _splitter(self, shape: Shape, encodes: bool) -> Splitter | None:
        if shape.given_splits:
            return shape.given_splits
        holds_rows_out = (self.n_folds > 1 or self.n_iter_no_change) and not shape.has_validation
        if shape.has_time and not self.n_fitted_folds:
            return TimeWindows(self.n_folds if holds_rows_out else 0)
        if shape.has_time and holds_rows_out:
            n_fitted = self.n_fitted_folds
            folds = KFold(n_fitted, n_fitted) if n_fitted > 1 else KFold(_ONE_IN, 1)
            return WindowsOrFolds(TimeWindows(self.n_folds), folds)
        if self.n_folds > 1:
            return KFold(self.n_folds, self.n_folds)
        if holds_rows_out:
            share = self.validation_fraction
            return KFold(min(_ONE_IN, shape.n_rows), 1) if share is None else Holdout(share)
        return KFold(ENCODING_FOLDS, 0) if encodes or shape.has_validation else None

    def _scorer(self, shape: Shape) -> tuple[Any, str] | None:
        scoring = self.scoring
        if scoring == "loss":
            return None
        title = title_of("scoring", scoring)
        scorer = named_scorer(scoring, "scoring") if isinstance(scoring, str) else scoring
        if not is_scorer(scorer):
            raise ValueError(
                f"{title} is not a scorer of (estimator, X, y), so it does not say whether more is "
                "better. Wrap a metric in sklearn.metrics.make_scorer."
            )
        if isinstance(self.quantile, list):
            raise ValueError("scoring is for one quantile. Several stop on their pinball loss.")
        if not self.validates(shape):
            warn(
                f"{title} has no effect without validation rows. Set n_iter_no_change, or pass "
                "X_val."
            )
        return scorer, title

    def _trend_column(self, shape: Shape, monotone: tuple[int, ...]) -> int:
        name = shape.row_arguments.get("time")
        if name is None:
            given = (
                "is an array, which predict would not have" if shape.has_time else "is not given"
            )
            raise ValueError(
                f"trend=True needs time= to name a column of X, but time {given}. Put the dates or "
                "numbers in a column of a data frame, and pass its name to fit."
            )
        column = shape.schema.names.index(name) if name in shape.schema.names else None
        if column is None or shape.schema.columns[column].kind not in TIME_KINDS:
            raise ValueError(
                f"trend=True needs the time {name!r} to be a feature that is read as dates or "
                "numbers. It cannot also be a category, the groups or the offset."
            )
        if monotone and monotone[column]:
            raise ValueError(
                f"trend=True cannot keep to monotonic_cst on the time {name!r}. Leave out one."
            )
        if callable(self.loss):
            raise ValueError(
                "trend=True is for the built-in losses. With a function as the loss, pass a line "
                "of your own as offset=."
            )
        return column

    def _starts_at_zero(self, shape: Shape) -> bool:
        is_plain = self.preset == "textbook" and self.loss in _LOSSES_FROM_ZERO
        if self.init and not (is_plain and shape.n_targets == 1):
            raise ValueError(
                "init='zero' is for preset='textbook', a y of one column, and a loss among "
                f"{list(_LOSSES_FROM_ZERO)}."
            )
        return bool(self.init)
