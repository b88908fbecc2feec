"""The causal forest's configuration."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from woodlot.algorithms.boosting import BoostingSettings
from woodlot.algorithms.forest import ForestSettings
from woodlot.config.boosting import BoostingConfig
from woodlot.config.config import Config, Plan
from woodlot.dataset.shape import Shape
from woodlot.tasks import CLASSIFICATION, REGRESSION
from woodlot.tuning.boosting_method import BoostingMethod
from woodlot.tuning.causal import CausalMethod

_FEWEST_ROWS, _FEWEST_GROUPS = 50, 10
_N_FOLDS = 5
_WEIGHT_OF_A_ROW = 0.25
"""A row's squared residual of the treatment, where half of the rows are treated at random."""
_SPEED = 2
"""The factor on the learning rates of the centring, which halves its time and loses little."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CausalConfig(Config):
    n_estimators: int
    max_samples: float
    min_samples_leaf: int | float | Literal["auto"]  # type: ignore[assignment]

    max_leaf_nodes: int | None = None
    min_samples_split: int | float = 2
    min_impurity_decrease: float = 0.0

    def resolve(self, shape: Shape) -> Plan[Any]:
        self._check(shape)
        config = self
        if self.min_samples_leaf == "auto":
            config = replace(self, min_samples_leaf=max(5, round(math.sqrt(shape.n_rows) / 4)))
        config = config.with_counts(shape.n_rows)
        tree = config.tree_limits("newton", 1.0)
        # However rare the treatment is, a leaf then has some rows with it and some without.
        least_weight = tree.min_rows_leaf * _WEIGHT_OF_A_ROW / 2
        settings = ForestSettings(
            family="forest",
            question="effect",
            tree=replace(
                tree, min_weight_leaf=least_weight, shuffle_features=True, cautious_sets=True
            ),
            seed=self.random_state,
            n_rounds=self.n_estimators,
            n_draws=max(1, round(self.max_samples * shape.n_rows)),
            draws="distinct",
            trees_per_half=max(2, math.isqrt(self.n_estimators)),
            prior_weight=least_weight / 2,
        )
        of_outcome = self._centring(replace(shape, task=REGRESSION))
        of_treatment = self._centring(replace(shape, task=CLASSIFICATION, n_classes=2))
        method = CausalMethod(
            settings, of_outcome=_for_centring(of_outcome), of_treatment=_for_centring(of_treatment)
        )
        return Plan(config, of_outcome.features, method)

    def _check(self, shape: Shape) -> None:
        if shape.n_rows < _FEWEST_ROWS:
            raise ValueError(
                f"A causal forest needs at least {_FEWEST_ROWS} rows, but X has {shape.n_rows} "
                f"sample{'s' * (shape.n_rows != 1)}."
            )
        if "groups" in shape.row_arguments and shape.n_groups < _FEWEST_GROUPS:
            raise ValueError(
                f"A causal forest needs at least {_FEWEST_GROUPS} groups, but groups has "
                f"{shape.n_groups}. To compare the rows within a few groups, make it a column of X."
            )

    def _centring(self, shape: Shape) -> Plan[Any]:
        """Plan the default boosted model of the outcome or of the treatment."""
        shared = "categorical_features", "text_features", "max_bins", "random_state", "n_jobs"
        return BoostingConfig(
            task=shape.task,
            takes_several_targets=False,
            preset="tuned",
            given=frozenset({"n_folds", "max_bins"}),
            n_folds=_N_FOLDS,
            min_samples_split=2,
            min_impurity_decrease=0.0,
            validation_fraction=None,
            tol=None,
            interaction_cst=None,
            verbose=False,
            **{name: getattr(self, name) for name in shared},
        ).resolve(shape)


def _for_centring(plan: Plan[Any]) -> BoostingMethod:
    """Return a plan's method, faster, and without the trials of copies that only serve a report."""
    method = plan.method
    assert isinstance(method, BoostingMethod)
    return replace(
        method,
        folding=replace(method.folding, checks_copies=False),
        settings=_faster(method.settings),
        alternatives=tuple(replace(a, settings=_faster(a.settings)) for a in method.alternatives),
    )


def _faster(settings: BoostingSettings) -> BoostingSettings:
    patience = settings.patience and settings.patience // _SPEED
    return replace(settings, rate=min(0.5, _SPEED * settings.rate), patience=patience)
