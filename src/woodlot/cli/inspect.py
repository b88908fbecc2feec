"""The commands that evaluate a model or inspect it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

import woodlot
from woodlot.cli import options
from woodlot.cli.messages import show, tell
from woodlot.cli.options import ColumnRoles, TableCommand
from woodlot.cli.outputs import checked_result_output

if TYPE_CHECKING:
    from woodlot.cli.inputs import SupervisedData
    from woodlot.estimators.base import Estimator
    from woodlot.io.tables import ReadOptions

_MOST_NUMBERS = 1_000_000
_DRIFTED = 3


class _Numbers(click.ParamType):  # type: ignore[type-arg]  # Not generic in click 8.2.
    """An option's list of numbers from 1, such as 1,4-6, or the word "all"."""

    name = "numbers"

    def convert(self, value: Any, param: Any, ctx: Any) -> list[int] | str:
        if value == "all":
            return value
        numbers: list[int] = []
        for part in value.split(","):
            span = re.fullmatch(r"\s*([0-9]{1,10})(?:-([0-9]{1,10}))?\s*", part)
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if not 1 <= first <= last:
                self.fail(f"{value!r} is not a list such as 1,4-6, counted from 1.", param, ctx)
            if len(numbers) + last - first >= _MOST_NUMBERS:
                self.fail(f"the limit is {_MOST_NUMBERS:,} numbers.", param, ctx)
            numbers += range(first, last + 1)
        return numbers


def _load_with_rows(
    model_path: str,
    data: str,
    reading: ReadOptions,
    roles: ColumnRoles,
    as_trained: bool = False,
    by: str | None = None,
    needs_labels: bool = True,
) -> tuple[Estimator, SupervisedData]:
    from woodlot.cli.inputs import for_scoring
    from woodlot.estimators.base import model_of

    estimator = woodlot.load(model_path)
    rows = for_scoring(
        model_of(estimator),
        data,
        reading,
        roles,
        as_trained=as_trained,
        by=by,
        needs_labels=needs_labels,
    )
    rows.announce()
    return estimator, rows


@click.command(cls=TableCommand)
@options.model_file
@options.data_file
@options.column_roles("weight", "offset", "groups", "treatment", of_model=True)
@options.threshold
@options.pos_label
@options.at
@click.option("--by", metavar="COLUMN", help="Also give the figures for each group of this column.")
@options.as_json
def evaluate(
    model_path: str,
    data: str,
    roles: ColumnRoles,
    threshold: float | None,
    pos_label: str | None,
    times: tuple[float, ...],
    by: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Score a model on new rows, beside a constant."""
    from woodlot.cli.predictions import find_class
    from woodlot.estimators.base import model_of

    estimator, rows = _load_with_rows(model_path, data, reading, roles, by=by)
    model, given = model_of(estimator), rows.given
    options.check_times(times, model)
    evaluation = woodlot.evaluate(
        estimator,
        given.X,
        given.y,
        given.sample_weight,
        offset=given.offset,
        groups=given.groups,
        treatment=given.treatment,
        threshold=threshold,
        pos_label=None if pos_label is None else model.classes[find_class(model, pos_label)],
        times=times or None,
        by=rows.by,
    )
    show(evaluation, as_json)


@click.command()
@options.model_file
@options.as_json
def describe(model_path: str, as_json: bool) -> None:
    """Show a model's settings and how it reads each column."""
    show(woodlot.describe(woodlot.load(model_path)), as_json)


@click.command(cls=TableCommand)
@options.data_file
@options.column_roles("weight", "groups", "time", of_model=False)
@options.task()
@click.option("--folds", type=click.IntRange(2, 100), default=5, metavar="N", help="By default, 5.")
@click.option(
    "--best/--no-best",
    default=None,
    help="Whether to try boosting's best preset too. By default, only on a small table.",
)
@options.as_json
def compare(
    data: str,
    roles: ColumnRoles,
    task: str | None,
    folds: int,
    best: bool | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Rank the families by cross-validation."""
    from woodlot.cli.inputs import for_training

    rows = for_training(data, reading, roles, roles.settle_task(task))
    rows.announce()
    if folds > (n_rows := len(rows.numbers)):
        raise click.UsageError(f"--folds {folds} needs as many rows, but there are {n_rows}.")
    given = rows.given
    comparison = woodlot.compare(
        given.X,
        given.y,
        given.sample_weight,
        task=rows.task.name,
        n_folds=folds,
        groups=given.groups,
        time=given.time,
        best=best,
    )
    show(comparison, as_json)


@click.command(cls=TableCommand)
@options.model_file
@options.data_file
@click.option(
    "--row",
    type=click.IntRange(min=1),
    metavar="N",
    help="The data row, counted from 1. Needed if there are several.",
)
@options.offset
@options.as_json
def explain(
    model_path: str,
    data: str,
    row: int | None,
    offset: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Follow one prediction through the trees."""
    from woodlot.cli.inputs import for_prediction
    from woodlot.estimators.base import model_of

    model = woodlot.load(model_path)
    X, _ = for_prediction(model_of(model), data, reading, offset)
    n_rows, last = X.shape[0], row or 1
    if row is None and n_rows > 1:
        raise click.UsageError(f"The table has {n_rows:,} rows. Choose one, as with --row 1.")
    if row is not None and row > n_rows:
        raise click.UsageError(f"There is no row {row}: the table has {n_rows:,}.")
    show(woodlot.explain(model, X[last - 1 : last], offset=offset), as_json)


@click.command(cls=TableCommand)
@options.model_file
@options.data_file
@options.column_roles("weight", "offset", "groups", of_model=True)
@click.option(
    "--rounds", type=_Numbers(), metavar="LIST", help="Such as 1-3,50, or all. By default, 1-10."
)
@click.option(
    "--rows", type=_Numbers(), metavar="LIST", help="Likewise, of data rows. By default, 1-20."
)
@click.option(
    "--node",
    type=int,
    metavar="N",
    help="Show only why this node of the first of the rounds has its split.",
)
@click.option("--class", "label", metavar="NAME", help="With --node: the class whose tree to show.")
@options.as_json
def trace(
    model_path: str,
    data: str,
    roles: ColumnRoles,
    rounds: list[int] | str | None,
    rows: list[int] | str | None,
    node: int | None,
    label: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Show a model's training, round by round.

    DATA is the table that it was trained on.
    """
    model, trained_on = _load_with_rows(model_path, data, reading, roles, as_trained=True)
    if label is not None and node is None:
        raise click.UsageError("--class needs --node.")
    given = {name: value for name, value in vars(trained_on.given).items() if name != "treatment"}
    traced = woodlot.trace(model, **given, rounds=rounds, rows=rows)
    show(traced if node is None else traced.why(node, label=label), as_json)


@click.command(cls=TableCommand)
@options.model_file
@options.data_file
@options.column_roles("offset", "groups", "treatment", of_model=True)
@click.option("--out", metavar="FILE", required=True, help="The HTML file to write.")
def report(model_path: str, data: str, roles: ColumnRoles, out: str, reading: ReadOptions) -> None:
    """Write one HTML page about a model."""
    path = checked_result_output(out, model_path, data)

    from woodlot.inspection.report import write_report

    model, rows = _load_with_rows(model_path, data, reading, roles, needs_labels=False)
    write_report(model, rows.given, path, rows.numbers)
    tell(f"Wrote {out}.")


@click.command(cls=TableCommand)
@options.model_file
@options.data_file
@click.option("--reference", metavar="FILE", help="Rows to compare with, in place of training's.")
@click.option(
    "--ignore", metavar="COLUMN", multiple=True, help="A column to leave out. Repeatable."
)
@click.option("--fail", is_flag=True, help=f"Exit with status {_DRIFTED} if any column stands out.")
@options.as_json
def drift(
    model_path: str,
    data: str,
    reference: str | None,
    ignore: tuple[str, ...],
    fail: bool,
    as_json: bool,
    reading: ReadOptions,
) -> int:
    """Find the columns that have changed since training."""
    from woodlot.estimators.base import model_of
    from woodlot.io.tables import read_for_model

    estimator = woodlot.load(model_path)

    def read(path: str) -> Any:
        contents, _ = read_for_model(path, model_of(estimator), reading)
        return contents.frame if contents.matrix is None else contents.matrix

    result = woodlot.drift(
        estimator, read(data), reference=reference and read(reference), ignore=ignore
    )
    show(result, as_json)
    return _DRIFTED if fail and result.drifted else 0


COMMANDS = (evaluate, drift, describe, compare, explain, trace, report)
