"""scikit-learn's `fit(monitor=)`, as a callback."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from woodlot.callbacks import Callback, RoundResult


def as_callback(monitor: Callable[..., Any], params: dict[str, Any]) -> Callback:
    """Wrap a monitor. It gets only the parameters, since the estimator may hold an earlier fit."""
    if not callable(monitor):
        raise TypeError(f"monitor must be a function, not {monitor!r:.80}.")
    stand_in = _Parameters(**params)

    def callback(result: RoundResult) -> bool:
        return bool(monitor(result.number - 1, stand_in, {}))

    return callback


class _Parameters(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"A monitor sees only the estimator's parameters, not {name}. For each round's losses, "
            "pass callbacks=[f] to fit."
        )
