"""Adding trees to a saved model, for `woodlot train --continue`."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from woodlot.cli.device import device_errors
from woodlot.cli.inputs import for_scoring
from woodlot.cli.options import ColumnRoles
from woodlot.cli.settings import check_names
from woodlot.cli.summary import Summary
from woodlot.cli.training import Scores
from woodlot.data.training_file import with_weight
from woodlot.estimators.base import Estimator, model_of, set_model
from woodlot.estimators.loading import load
from woodlot.inspection.description import describe
from woodlot.io.tables import ReadOptions

_MORE_TREES = 100
_OF_A_FIRST_FIT = "family", "preset", "trend", "task", "time", "treatment", "scheduler"


def continue_training(
    earlier: str,
    data: str,
    reading: ReadOptions,
    roles: ColumnRoles,
    params: Mapping[str, Any],
    out: str | None,
    checkpoint: Path | None,
) -> Summary:
    """Read the file as the saved model does, add trees to that model, and save the result."""
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
        if is_given and option.name in _OF_A_FIRST_FIT:
            raise click.UsageError(f"{option.opts[0]} is for a first fit, and not for --continue.")
    estimator = _ready_to_continue(earlier, params)
    before = model_of(estimator)
    file = before.schema.training_file
    if file and roles.weight is None and file.weight not in reading.drop:
        roles = replace(roles, weight=file.weight)
    rows = for_scoring(before, data, reading, roles, as_trained=True, may_stay_on_disk=True)
    rows.announce()
    with device_errors():
        estimator.set_params(verbose=sys.stderr.isatty())._fit(rows.given, checkpoint=checkpoint)
    estimator.verbose = estimator.params_["verbose"] = False
    # The saved model is an ordinary one, which a later fit in Python replaces.
    estimator.set_params(warm_start=False)
    model = model_of(estimator)
    markers = tuple(dict.fromkeys([*model.schema.na_values, *reading.na_values]))
    # A sparse matrix has no named columns, so the fit got values in place of these names.
    names = {
        role: name or before.row_arguments.get(role) for role, name in model.row_arguments.items()
    }
    schema = replace(model.schema, na_values=markers, training_file=with_weight(file, roles.weight))
    if not model.task.learns_from_y:
        model = replace(model, target_name=before.target_name)
    set_model(estimator, replace(model, schema=schema, row_arguments=names))
    if out:
        estimator.save(Path(out).expanduser())
    targets = model.target_columns or tuple(filter(None, [model.target_name]))
    targets = targets[-1:] if model.has_survival_curves else targets  # The other is the event.
    # The saved model may have learnt from any of these rows, so none gives an honest score.
    return Summary(model.task.name, True, targets, describe(estimator), Scores(None), None, out)


def _ready_to_continue(model_path: str, params: Mapping[str, Any]) -> Estimator:
    estimator: Estimator = load(model_path)
    model, known = model_of(estimator), estimator.get_params()
    if model.task.estimates_effect:
        raise click.UsageError(
            "--continue cannot add to a causal forest. Train it on all the rows."
        )
    if "warm_start" not in known:
        raise click.UsageError(
            f"--continue is for boosting and forests, but {model_path} holds a model of "
            f"the class {type(estimator).__name__}."
        )
    check_names(params, known, type(estimator).__name__)
    if not params.get("warm_start", True):
        raise click.UsageError("--continue and --set warm_start disagree. Give only one.")
    chooses_rounds = known.get("preset", "textbook") != "textbook"
    settings: dict[str, Any] = {
        "n_estimators": "auto" if chooses_rounds else model.n_rounds + _MORE_TREES
    }
    # These depend on the first fit's rows, and have no meaning for the new ones.
    settings |= {name: off for name, off in (("oob_score", False), ("cv", None)) if name in known}
    return estimator.set_params(**{**settings, **params, "warm_start": True})
