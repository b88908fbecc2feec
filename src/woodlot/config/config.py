"""The parameters that every family has, and the plan that a configuration resolves to."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, Literal, Self, TypeVar

from woodlot.backend.growing import Criterion, TreeSettings
from woodlot.data.features import Feature
from woodlot.dataset.shape import Shape
from woodlot.model.ensemble import Model
from woodlot.tasks import Task
from woodlot.tuning.method import Method, Trained

T = TypeVar("T", bound=Trained)
Finisher = Callable[[Model, T], Model]
"""A step that follows the trees. Every worker takes it, with its own rows."""


@dataclass(frozen=True, eq=False)
class Plan(Generic[T]):
    """A fit with nothing left to decide but what the rows themselves show."""

    config: Config
    """The configuration, with every value that depends on the table filled in."""
    features: Sequence[Feature]
    method: Method[T]
    finishers: Sequence[Finisher[T]] = ()
    most_rows: int | None = None
    """The size of the sample that training is limited to, if the method needs no more."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Config(ABC):
    """An estimator's parameters, already checked. docs/parameters.md says what each one means.

    A field has a default if some estimators lack that parameter.
    """

    task: Task
    takes_several_targets: bool

    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: int | float
    min_samples_split: int | float
    min_impurity_decrease: float
    max_features: int | float | str | None
    max_bins: int
    categorical_features: Any
    text_features: Any
    class_weight: Mapping[Any, float] | str | None = None
    monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None
    cv: Any = None
    oob_score: bool | str | Callable[..., float] = False
    contamination: float | Literal["auto"] = "auto"
    treated: Any = None
    trend: bool = False
    warm_start: bool = False
    n_fitted_rounds: int = 0
    n_fitted_folds: int = 0
    """The rounds and the fold models of the model that a warm start adds to; 0 in a first fit."""
    device: str = "cpu"
    random_state: int
    n_jobs: int | None
    verbose: bool | int

    @classmethod
    def of(cls, params: Mapping[str, Any], **others: Any) -> Self:
        """Take each field from the parameter of its name, and ignore any other parameters."""
        names = {field.name for field in fields(cls)}
        return cls(**{name: params[name] for name in names & params.keys()}, **others)

    @abstractmethod
    def resolve(self, shape: Shape) -> Plan[Any]:
        """Return the plan for a table of this shape. Values that do not go together are refused."""

    def with_counts(self, n_rows: int) -> Self:
        """Turn the limits that are shares of the rows into numbers of rows."""

        def count(value: int | float, least: int) -> int:
            return value if isinstance(value, int) else max(least, math.ceil(value * n_rows))

        leaf, split = count(self.min_samples_leaf, 1), count(self.min_samples_split, 2)
        return replace(self, min_samples_leaf=leaf, min_samples_split=split)

    def tree_limits(self, criterion: Criterion, impurity_unit: float) -> TreeSettings:
        """Return the limits on each tree, once `with_counts` has been applied."""
        return TreeSettings(
            criterion=criterion,
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_rows_leaf=int(self.min_samples_leaf),
            min_rows_split=int(self.min_samples_split),
            min_impurity_decrease=self.min_impurity_decrease * impurity_unit,
            max_features=self.max_features,
        )
