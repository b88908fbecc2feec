"""The values that each parameter may have. A name means the same on every estimator."""

import math
import re
import secrets
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from woodlot.data.reading.series import is_a
from woodlot.dataset.splitting.cv import MAX_FOLDS
from woodlot.model.bins import MAX_BINS

Params = dict[str, Any]

NOT_SAVED = "custom"
"""The text that a model file holds in place of a function, or of any other object with code."""
MAX_ROUNDS = 1_000_000
MAX_QUANTILES = 100
MAX_PAIRS = 1_000


class Rule(NamedTuple):
    """A kind of value that a parameter accepts."""

    words: str
    accepts: Callable[[Any], bool]


def whole(least: int, most: float = math.inf) -> Rule:
    span = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
    return Rule(f"a whole number {span}", lambda v: _is_whole(v) and least <= v <= most)


def number(words: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(f"a number {words}", lambda v: _is_number(v) and holds(v))


def one_of(*choices: str) -> tuple[Rule, ...]:
    return tuple(Rule(repr(c), lambda v, c=c: isinstance(v, str) and v == c) for c in choices)  # type: ignore[misc]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


NONE = Rule("None", lambda v: v is None)
MINUS_ONE = Rule("-1", lambda v: _is_whole(v) and v == -1)
BOOLEAN = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
SHARE = Rule(
    "a share above 0.0 and up to 1.0", lambda v: _is_number(v) and not _is_whole(v) and 0 < v <= 1
)
LIST = Rule("a list", lambda v: isinstance(v, list))
DICT = Rule("a dict", lambda v: isinstance(v, Mapping))
FUNCTION = Rule("a function", lambda v: callable(v) or (isinstance(v, str) and v == NOT_SAVED))
SCORER_NAME = Rule("a scorer's name", lambda v: isinstance(v, str))
QUANTILE = number("between 0 and 1", lambda v: 0 < v < 1)
QUANTILES = Rule(
    f"a list of up to {MAX_QUANTILES} such",
    lambda v: isinstance(v, list) and 0 < len(v) <= MAX_QUANTILES and all(map(QUANTILE.accepts, v)),
)
NOT_NEGATIVE = number("of at least 0", lambda v: 0 <= v <= sys.float_info.max)

RULES: dict[str, tuple[Rule, ...]] = {
    "max_depth": (whole(1), MINUS_ONE, NONE),
    "max_leaf_nodes": (whole(2), NONE),
    "min_samples_leaf": (whole(1), SHARE),
    "min_samples_split": (whole(2), SHARE),
    "min_weight_fraction_leaf": (number("from 0 to 0.5", lambda v: 0 <= v <= 0.5),),
    "min_impurity_decrease": (NOT_NEGATIVE,),
    "max_features": (whole(1), SHARE, *one_of("sqrt", "log2"), NONE),
    "max_bins": (whole(2, MAX_BINS),),
    "class_weight": (DICT, *one_of("balanced"), NONE),
    "random_state": (
        whole(0, 2**64 - 1),
        Rule(
            "a NumPy generator",
            lambda v: isinstance(v, np.random.RandomState | np.random.Generator),
        ),
        NONE,
    ),
    "n_jobs": (NONE, Rule("a whole number other than 0", lambda v: _is_whole(v) and v != 0)),
    "device": (
        *one_of("cpu", "cuda"),
        Rule(
            "a card by its number, such as 'cuda:1'",
            lambda v: isinstance(v, str) and bool(re.fullmatch("cuda:[0-9]{1,4}", v)),
        ),
    ),
    "verbose": (BOOLEAN, whole(-1)),
    "n_estimators": (whole(1, MAX_ROUNDS),),
    "trend": (BOOLEAN,),
    "warm_start": (BOOLEAN,),
    "bootstrap": (BOOLEAN,),
    "max_samples": (whole(1, 2**31 - 1), SHARE, NONE),
    "oob_score": (BOOLEAN, SCORER_NAME, FUNCTION),
    "scoring": (*one_of("loss"), SCORER_NAME, Rule("a scorer", callable)),
    "voting": one_of("soft", "hard"),
    "aggregation": one_of("mean", "median"),
    "learning_rate": (number("above 0 and up to 1000", lambda v: 0 < v <= 1000),),
    "sampling": one_of("reweight", "resample"),
    "preset": one_of("tuned", "best", "compact", "additive", "textbook"),
    "n_interactions": (*one_of("auto"), whole(0, MAX_PAIRS)),
    "split_gain": one_of("newton", "squared_error"),
    "subsample": (number("above 0 and up to 1", lambda v: 0 < v <= 1),),
    "l2_regularization": (NOT_NEGATIVE,),
    "n_folds": (whole(1, MAX_FOLDS),),
    "cv": (
        Rule(
            "a scikit-learn splitter",
            lambda v: hasattr(v, "split") and (v == NOT_SAVED or not isinstance(v, str | bytes)),
        ),
        Rule("a list of (train, validation) positions", lambda v: isinstance(v, list | tuple)),
        NONE,
    ),
    "n_iter_no_change": (whole(1), NONE),
    "quantile": (QUANTILE, QUANTILES, NONE),
    "alpha": (QUANTILE, NONE),
    "validation_fraction": (number("from 0.01 to 0.99", lambda v: 0.01 <= v <= 0.99), NONE),
    "tol": (NOT_NEGATIVE, NONE),
    "ccp_alpha": (NOT_NEGATIVE,),
    "splitter": one_of("best", "random"),
    "power": (number("from 1 to 2", lambda v: 1 <= v <= 2), NONE),
    "monotonic_cst": (DICT, LIST, NONE),
    "interaction_cst": (LIST, *one_of("pairwise", "no_interactions"), NONE),
}

OF_CLASSES = {"criterion": one_of("gini", "entropy", "log_loss")}
OF_NUMBERS = {"criterion": one_of("squared_error", "friedman_mse", "poisson")}
_ADVICE = {
    ("criterion", "absolute_error"): " Boosting has loss='absolute_error'.",
    ("class_weight", "balanced_subsample"): " That one is for a forest.",
}


def checked(
    params: Mapping[str, Any], class_rules: Mapping[str, tuple[Rule, ...]]
) -> dict[str, Any]:
    """Check the parameters, and return copies of them in plain Python types.

    `categorical_features` and `text_features` are left to the schema to check.
    """
    plain = {name: _plain(value) for name, value in params.items() if name != "cv"}
    if "cv" in params:
        # Its positions stay arrays. An iterator can be read only once.
        plain["cv"] = list(params["cv"]) if isinstance(params["cv"], Iterator) else params["cv"]
    # As a list, a series of directions would lose the names that it has for them.
    if is_a(params.get("monotonic_cst"), "pandas", "Series"):
        plain["monotonic_cst"] = params["monotonic_cst"].to_dict()
    for name, value in plain.items():
        rules = class_rules.get(name) or RULES.get(name)
        if rules and not any(rule.accepts(value) for rule in rules):
            *others, last = (rule.words for rule in rules)
            choices = f"{', '.join(others)} or {last}" if others else last
            advice = _ADVICE.get((name, value), "") if isinstance(value, str) else ""
            raise ValueError(f"{name} must be {choices}, not {params[name]!r:.80}.{advice}")
    return plain


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value


def seed_from(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbelow(2**32)
    if isinstance(random_state, int):
        return random_state
    return int.from_bytes(random_state.bytes(4), "little")
