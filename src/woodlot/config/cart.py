"""The configurations of the families whose trees are grown on the target itself."""

from dataclasses import dataclass, replace
from typing import Literal

from woodlot.algorithms.adaboost import AdaBoostSettings
from woodlot.algorithms.forest import ForestSettings
from woodlot.backend.growing import Criterion, TreeSettings
from woodlot.config.config import Config, Finisher, Plan
from woodlot.config.constraints import monotone_columns
from woodlot.data.features import plain_features
from woodlot.dataset.shape import Shape
from woodlot.finishing.oob_score import as_scorer
from woodlot.finishing.steps import add_intervals, check_dates
from woodlot.tuning.forest_method import ForestMethod, TrainedForest
from woodlot.tuning.method import AdaBoostMethod, Trained

_SAME_AS: dict[str, Criterion] = {"log_loss": "entropy", "friedman_mse": "squared_error"}


@dataclass(frozen=True, eq=False, kw_only=True)
class CartConfig(Config):
    criterion: Criterion
    min_weight_fraction_leaf: float
    ccp_alpha: float = 0.0
    splitter: Literal["best", "random"] = "best"

    def tree_settings(self, shape: Shape, total_weight: int) -> TreeSettings:
        """Return each tree's settings, once `with_counts` has been applied."""
        monotone = monotone_columns(self.monotonic_cst, shape.schema, shape.n_classes)
        if any(monotone) and shape.n_targets > 1:
            raise ValueError("monotonic_cst is for one target, not for several.")
        # The core adds up the targets' impurities, where scikit-learn takes their mean.
        criterion, unit = _SAME_AS.get(self.criterion, self.criterion), float(shape.n_targets)
        if shape.task.has_classes and shape.task.has_several_targets:
            if criterion != "gini":
                raise ValueError("A y of several columns needs criterion='gini'.")
            # For a yes-or-no label, the Gini impurity is twice the squared error.
            criterion, unit = "squared_error", unit / 2
        return replace(
            self.tree_limits(criterion, unit),
            min_weight_leaf=self.min_weight_fraction_leaf * total_weight,
            ccp_alpha=self.ccp_alpha * unit,
            monotone=monotone,
            random_thresholds=self.splitter == "random",
            shuffle_features=self.splitter == "random",
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeConfig(CartConfig):
    def resolve(self, shape: Shape) -> Plan[TrainedForest]:
        config = self.with_counts(shape.n_rows)
        tree = config.tree_settings(shape, shape.n_rows)
        method = ForestMethod(ForestSettings(family="tree", tree=tree, seed=config.random_state))
        return Plan(config, plain_features(shape.schema, tree.monotone), method)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForestConfig(CartConfig):
    n_estimators: int
    bootstrap: bool
    max_samples: int | float | None
    voting: Literal["soft", "hard"] = "soft"
    aggregation: Literal["mean", "median"] = "mean"

    def resolve(self, shape: Shape) -> Plan[TrainedForest]:
        self._check(shape)
        n_draws = self.max_samples
        if isinstance(n_draws, float):
            n_draws = max(1, round(n_draws * shape.n_rows))
        config = replace(self.with_counts(shape.n_rows), max_samples=n_draws)
        # Weights have a mean of 1, and a bootstrap weighs each row by how often it was drawn.
        tree = config.tree_settings(shape, n_draws or shape.n_rows)
        if any(tree.monotone) and self.voting == "hard":
            raise ValueError("monotonic_cst needs voting='soft'.")
        if self.bootstrap or self.splitter == "random":
            tree = replace(tree, shuffle_features=True, cautious_sets=not shape.is_tiny)
        settings = ForestSettings(
            family="forest",
            tree=tree,
            seed=self.random_state,
            n_rounds=self.n_estimators,
            n_draws=(n_draws or shape.n_rows) if self.bootstrap else 0,
            hard_votes=self.voting == "hard",
            combine=self.aggregation,
            balances_draws=self.class_weight == "balanced_subsample",
            keeps_deviations=shape.task.estimates_y and not shape.task.has_several_targets,
        )
        method = ForestMethod(settings, shape.has_time and not (self.warm_start or shape.is_tiny))
        features = plain_features(shape.schema, tree.monotone)
        finishers: list[Finisher[TrainedForest]] = [add_intervals, check_dates]
        config = replace(config, max_features=tree.features_offered(len(features)))
        return Plan(config, features, method, finishers)

    def _check(self, shape: Shape) -> None:
        if (self.max_samples or self.oob_score) and not self.bootstrap:
            name = "max_samples" if self.max_samples else "oob_score"
            raise ValueError(f"{name} needs bootstrap=True, since otherwise nothing is drawn.")
        if shape.n_targets > 1 and (self.voting == "hard" or self.aggregation == "median"):
            choice = "voting='hard'" if self.voting == "hard" else "aggregation='median'"
            raise ValueError(f"{choice} is for a y of one column.")
        if self.oob_score:
            as_scorer(self.oob_score, "oob_score", shape.task)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaBoostConfig(CartConfig):
    n_estimators: int
    learning_rate: float
    sampling: Literal["reweight", "resample"]
    loss: Literal["linear", "square", "exponential"] = "linear"

    def resolve(self, shape: Shape) -> Plan[Trained]:
        config = self.with_counts(shape.n_rows)
        # With cautious sets, a regressor's trees fail to isolate outliers, and it chases them.
        is_cautious = shape.task.has_classes and not shape.is_tiny
        settings = AdaBoostSettings(
            tree=replace(config.tree_settings(shape, shape.n_rows), cautious_sets=is_cautious),
            seed=self.random_state,
            n_rounds=self.n_estimators,
            rate=self.learning_rate,
            resample=self.sampling == "resample",
            error_shape=self.loss,
        )
        return Plan(config, plain_features(shape.schema), AdaBoostMethod(settings))
