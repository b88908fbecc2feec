"""The estimators' constructors, which are built from parameters that each class declares."""

from dataclasses import field, make_dataclass
from inspect import get_annotations
from typing import Any, TypeVar, dataclass_transform

from woodlot.estimators.compatibility.hints import with_hints

C = TypeVar("C", bound=type[Any])
_LISTED_FIRST = "preset", "loss", "n_estimators", "learning_rate", "max_depth", "max_leaf_nodes"


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def with_parameters(cls: C) -> C:
    """Give a class a constructor that stores its parameters, and those of its base classes.

    Parameters are declared as a dataclass's fields are, and are keyword-only by default. The class
    must not itself become a dataclass: Dask, for one, tells dataclasses apart by their fields
    alone, and would take two fitted models with the same parameters for the same model.
    """
    annotations = get_annotations(cls, eval_str=True)
    cls._parameters = [(n, kind, vars(cls)[n]) for n, kind in annotations.items() if n[0] != "_"]
    by_name: dict[str, Any] = {}
    for base in cls.__mro__:
        for parameter in vars(base).get("_parameters", ()):
            by_name.setdefault(parameter[0], parameter)
    names = dict.fromkeys([*filter(by_name.__contains__, _LISTED_FIRST), *by_name])
    template: Any = make_dataclass(cls.__name__, [by_name[n] for n in names], kw_only=True)
    cls.__init__ = with_hints(template.__init__)
    return cls


@with_parameters
class CommonParameters:
    """The parameters that every estimator has."""

    categorical_features: Any = "from_dtype"
    text_features: Any = "auto"
    random_state: Any = 0
    n_jobs: int | None = -1
    verbose: bool | int = False


@with_parameters
class SplitParameters(CommonParameters):
    """The parameters of the estimators that choose each split by how well it predicts y."""

    min_samples_split: int | float = 2
    min_impurity_decrease: float = 0.0


@with_parameters
class CartParameters(SplitParameters):
    """The parameters of the families whose trees are grown on the target itself."""

    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_bins: int = 1023
