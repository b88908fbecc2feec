"""The command `woodlot train`."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from woodlot.cli import options
from woodlot.cli.device import device_errors
from woodlot.cli.messages import show, tell
from woodlot.cli.outputs import checked_checkpoint, checked_model_output
from woodlot.cli.settings import check_names, parse_settings

if TYPE_CHECKING:
    from woodlot.estimators.base import Estimator
    from woodlot.io.tables import ReadOptions
    from woodlot.tasks import Task


@click.command(cls=options.TableCommand)
@options.data_file
@options.column_roles(
    "weight", "offset", "groups", "time", "treatment", of_model=False, may_continue=True
)
@click.option(
    "--model",
    "family",
    type=click.Choice(["boosting", "forest", "extra_trees", "adaboost", "tree"]),
    help="The family. By default, boosting, or for anomalies and effects, forest.",
)
@click.option(
    "--preset",
    type=click.Choice(["tuned", "best", "compact", "additive", "textbook"]),
    help="Boosting's settings. By default, tuned. Best is more accurate, compact is smaller, and "
    "additive can be read as a scorecard.",
)
@click.option(
    "--trend",
    is_flag=True,
    help="For boosted regression with --time, add a straight line that goes on into the future.",
)
@click.option("--device", help="Where boosting trains: cpu (the default), cuda, or such as cuda:1.")
@options.task("anomaly", "effect")
@click.option(
    "--set", "settings", metavar="NAME=VALUE", multiple=True, help="A parameter. Repeatable."
)
@click.option(
    "--continue",
    "earlier",
    metavar="MODEL",
    help="Add trees to this model. It gives the family, the settings and the columns' roles.",
)
@click.option("--out", metavar="MODEL", help="The model file to write.")
@click.option(
    "--checkpoint",
    metavar="FILE",
    help="Keep the progress in this file. If training is killed, the same command goes on from it.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Train on a Dask cluster, or on a new one if 'local'. DATA is then Parquet files.",
)
@options.as_json
def train(
    data: str,
    roles: options.ColumnRoles,
    family: str | None,
    preset: str | None,
    trend: bool,
    device: str | None,
    task: str | None,
    settings: tuple[str, ...],
    earlier: str | None,
    out: str | None,
    checkpoint: str | None,
    scheduler: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Train a model, and score it on unseen rows.

    DATA is a CSV, TSV, Parquet, JSON Lines, xlsx, ARFF or LIBSVM file, or - for standard input.
    """
    path = None if out is None else checked_model_output(out, data)
    kept = None if checkpoint is None else checked_checkpoint(checkpoint, data, path)
    if kept and scheduler is not None:
        raise click.UsageError("--checkpoint is for one machine, and cannot go with --scheduler.")
    if earlier is not None:
        from woodlot.cli.continuing import continue_training

        params = parse_settings(settings) | ({"device": device} if device else {})
        show(continue_training(earlier, data, reading, roles, params, out, kept), as_json)
        return
    settled = roles.settle_task(task)
    if not roles.targets and (settled is None or settled.learns_from_y):
        raise click.UsageError("Missing option '--target'. Only --task anomaly needs none.")
    if scheduler is None and "*" in data and not Path(data).expanduser().exists():
        raise click.UsageError(f"There is no file {data}. For many files, give --scheduler local.")
    family, params = _family_for(settled, family), parse_settings(settings)
    for name, value in {"preset": preset, "trend": trend, "device": device}.items():
        if value and family != "boosting" and value != "cpu":
            raise click.UsageError(f"--{name} needs --model boosting, not {family}.")
        if value and family == "boosting" and params.setdefault(name, value) != value:
            raise click.UsageError(f"--{name} and --set {name} disagree. Give only one.")
    if trend and "time" not in roles.row_arguments:
        raise click.UsageError("--trend needs --time, the column that the line follows.")

    from sklearn.utils import get_tags

    from woodlot.cli.anomalies import fit_and_flag
    from woodlot.cli.inputs import for_training
    from woodlot.cli.summary import Summary, rare_class_thresholds
    from woodlot.cli.training import fit_and_score
    from woodlot.data.training_file import with_weight
    from woodlot.estimators.base import model_of, set_model
    from woodlot.estimators.families import FAMILIES, check_fit_arguments
    from woodlot.inspection.description import describe

    on_terminal = sys.stderr.isatty()

    def estimator_for(task: Task) -> Estimator:
        estimator = FAMILIES[family][task.name](verbose=on_terminal)
        check_fit_arguments(estimator, **{str(k): v for k, v in roles.row_arguments.items()})
        check_fit_arguments(estimator, checkpoint=kept)
        if len(roles.targets) > 1 and not get_tags(estimator).target_tags.multi_output:
            raise click.UsageError(f"--model {family} takes only one --target.")
        if trend and "trend" not in estimator.get_params():
            raise click.UsageError(f"--trend is for regression, but the task is {task.name}.")
        check_names(params, estimator.get_params(), type(estimator).__name__)
        if on_terminal:
            unsaved = "" if path else " Without --out, it will not be saved."
            tell(f"Training {type(estimator).__name__}.{unsaved}")
        return estimator.set_params(**params)

    if scheduler is None:
        rows = for_training(data, reading, roles, settled, may_stay_on_disk=True)
        rows.announce()
        estimator, training_file = estimator_for(rows.task), rows.training_file
        fit = fit_and_score if rows.task.learns_from_y else fit_and_flag
        with device_errors():
            scores = fit(estimator, rows.given, kept)
    else:
        from woodlot.cli.cluster import fit_on_cluster

        training_file = None
        estimator, scores = fit_on_cluster(scheduler, data, reading, roles, settled, estimator_for)

    # The model file does not depend on where the progress went.
    estimator.verbose = estimator.params_["verbose"] = False
    model = model_of(estimator)
    if roles.targets and not model.task.learns_from_y:
        # The fit never saw the labels, but evaluate and report look for them by this name.
        model = replace(model, target_name=roles.targets[0])
    if path:
        # Forgotten at predict, a marker such as -999 would be read as a number, with no error.
        markers = tuple(reading.na_values)
        written = with_weight(training_file, roles.weight)
        schema = replace(model.schema, na_values=markers, training_file=written)
        # A sparse matrix has no named columns, so the fit got values in place of these names.
        set_model(estimator, replace(model, schema=schema, row_arguments=roles.row_arguments))
        estimator.save(path)
    rare = rare_class_thresholds(estimator, scores.main.rows) if scores.main else None
    about, is_task_given = describe(estimator), settled is not None
    summary = Summary(model.task.name, is_task_given, roles.targets, about, scores, rare, out)
    show(summary, as_json)


def _family_for(task: Task | None, given: str | None) -> str:
    """Return the family that --model names, or else the first that can learn the task."""
    if task is None:
        return given or "boosting"

    from woodlot.estimators.families import FAMILIES

    able = [family for family, by_task in FAMILIES.items() if task.name in by_task]
    if given and given not in able:
        raise click.UsageError(f"{task.name.capitalize()} needs --model {able[0]}, not {given}.")
    return given or able[0]
