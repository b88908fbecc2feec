"""A guard for `tree_.value[model.apply(X)]`, which here would pick the wrong nodes silently."""

from typing import Literal
from weakref import WeakKeyDictionary

from woodlot.data.warning import warn
from woodlot.model.ensemble import Model

Numbering = Literal["leaves", "nodes"]

_USED: WeakKeyDictionary[Model, set[Numbering]] = WeakKeyDictionary()


def note_numbering(model: Model, numbering: Numbering) -> None:
    """Warn, once for a model, when both numberings of its nodes have been used."""
    used = _USED.setdefault(model, set())
    if used and numbering not in used:
        warn(
            "This model's apply numbers each tree's leaves from 0, so its result is no index into "
            "tree_ or decision_path. For their node numbers, call a tree's tree_.apply(X)."
        )
    used.add(numbering)


def share_numbering(ensemble: Model, tree: Model) -> None:
    _USED[tree] = _USED.setdefault(ensemble, set())
