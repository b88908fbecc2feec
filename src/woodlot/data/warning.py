"""Warnings that point at the user's own line."""

import inspect
import warnings

_LIBRARIES = ("woodlot", "sklearn", "joblib")


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line. No fixed `stacklevel` finds it, since calls differ in depth."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
