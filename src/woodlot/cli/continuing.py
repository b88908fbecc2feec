"""Adding trees to a saved model, for `woodlot train --continue`."""

from collections.abc import Mapping
from typing import Any

import click

from woodlot.cli.inputs import SupervisedData, for_scoring
from woodlot.cli.options import ColumnRoles
from woodlot.cli.settings import check_names
from woodlot.estimators.base import Estimator, model_of
from woodlot.estimators.loading import load
from woodlot.io.tables import ReadOptions

_MORE_TREES = 100


def ready_to_continue(
    model_path: str, data: str, reading: ReadOptions, roles: ColumnRoles, params: Mapping[str, Any]
) -> tuple[Estimator, SupervisedData]:
    """Return the saved estimator, set for a warm start, and the file's rows as it reads them."""
    estimator = load(model_path)
    model, known = model_of(estimator), estimator.get_params()
    if "warm_start" not in known:
        raise click.UsageError(
            f"--continue is for boosting and forests, but {model_path} holds a "
            f"{type(estimator).__name__}."
        )
    check_names(params, known, type(estimator).__name__)
    if not params.get("warm_start", True):
        raise click.UsageError("--continue and --set warm_start disagree. Give only one.")
    chooses_rounds = known.get("preset", "textbook") != "textbook"
    settings = {"n_estimators": "auto" if chooses_rounds else model.n_rounds + _MORE_TREES}
    # These depend on the first fit's rows, and have no meaning for the new ones.
    settings |= {name: off for name, off in (("oob_score", False), ("cv", None)) if name in known}
    estimator.set_params(**{**settings, **params, "warm_start": True})
    return estimator, for_scoring(model, data, reading, roles, as_trained=True)
