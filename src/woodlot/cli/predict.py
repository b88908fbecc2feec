"""The command `woodlot predict`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from woodlot.cli import options
from woodlot.cli.calibrate import calibrate_on_file
from woodlot.cli.messages import tell
from woodlot.cli.outputs import checked_result_output

if TYPE_CHECKING:
    from woodlot.io.tables import ReadOptions
    from woodlot.model.ensemble import Model


@click.command(cls=options.TableCommand)
@options.model_file
@options.data_file
@click.option("--keep", metavar="COLUMN", multiple=True, help="A column to copy. Repeatable.")
@click.option(
    "--out", metavar="FILE", default="-", help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file."
)
@options.threshold
@options.pos_label
@options.at
@click.option(
    "--interval",
    type=float,
    metavar="COVERAGE",
    help="For regression or effects, add bounds with this coverage, such as 0.9.",
)
@click.option(
    "--calibrate",
    metavar="FILE",
    help="First calibrate the model on these rows, which it was not trained on.",
)
@click.option(
    "--reasons",
    "n_reasons",
    type=click.IntRange(min=1),
    is_flag=False,
    flag_value=4,
    metavar="[N]",
    help="Add the columns that most raised each row's score, in words. By default, up to 4.",
)
@click.option(
    "--adverse",
    metavar="OUTCOME",
    help="What the reasons are for: a class, or for other models, high or low.",
)
@click.option(
    "--reason-name",
    "reason_names",
    metavar="COLUMN=WORDS",
    multiple=True,
    help="The words that the reasons use for a column. Repeatable.",
)
@click.option(
    "--reasons-for", metavar="OUTPUT", help="The one of several targets, labels or quantiles."
)
@options.offset
def predict(
    model_path: str,
    data: str,
    keep: tuple[str, ...],
    out: str,
    threshold: float | None,
    pos_label: str | None,
    times: tuple[float, ...],
    interval: float | None,
    calibrate: str | None,
    n_reasons: int | None,
    adverse: str | None,
    reason_names: tuple[str, ...],
    reasons_for: str | None,
    offset: str | None,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table.

    The result is CSV on standard output, unless --out names a file.
    """
    if interval is not None and not 0 < interval < 1:
        raise click.UsageError(
            f"--interval must be between 0 and 1, such as 0.9, not {interval:g}."
        )
    if pos_label is not None and threshold is None:
        raise click.UsageError("--pos-label has no effect without --threshold.")
    of_reasons = {"--adverse": adverse, "--reason-name": reason_names, "--reasons-for": reasons_for}
    if n_reasons is None and (idle := [flag for flag, value in of_reasons.items() if value]):
        raise click.UsageError(f"{idle[0]} has no effect without --reasons.")
    path = None if out == "-" else checked_result_output(out, model_path, data, calibrate)

    import polars as pl

    from woodlot import load
    from woodlot.cli.inputs import for_prediction
    from woodlot.cli.predictions import (
        anomaly_columns,
        class_columns,
        distribution_columns,
        find_class,
        number_columns,
    )
    from woodlot.cli.reasons import ReasonWriter
    from woodlot.data.reading.stored import StoredFrame, collected, pieces_of
    from woodlot.estimators.base import model_of, predictor_of
    from woodlot.estimators.mixins import offset_option
    from woodlot.inspection.evaluate.thresholds import check_threshold
    from woodlot.io.tables import write_table
    from woodlot.io.tables.write import check_format

    check_format(out)
    estimator: Any = load(model_path)
    model = model_of(estimator)
    if threshold is not None:
        check_threshold(model, threshold)
    positive = 1 if pos_label is None else find_class(model, pos_label)
    options.check_times(times, model)
    if interval is not None:
        _check_intervals(model, calibrate is not None)
    if calibrate is not None:
        if interval is None and model.task.estimates_y and not model.dispersion:
            raise click.UsageError("--calibrate has no effect without --interval.")
        _calibrate(estimator, calibrate, offset, reading)

    predictor, writer = predictor_of(estimator), None
    if n_reasons is not None:
        adverse = pos_label if adverse is None else adverse
        writer = ReasonWriter.of(estimator, n_reasons, adverse, reason_names, reasons_for)

    def predicted(X: Any, kept: pl.DataFrame) -> pl.DataFrame:
        table = predictor.encode(X, offset, checks_batch=True)
        scores = predictor.scores(table)
        if len(model.classes):
            columns = class_columns(predictor, scores, threshold, positive)
        elif model.task.flags_rows:
            columns = anomaly_columns(predictor, scores, threshold)
        else:
            given = offset_option(offset)
            bounds = estimator.predict_interval(X, interval, **given) if interval else None
            columns = number_columns(predictor, scores, bounds, times)
        if model.dispersion:
            columns += distribution_columns(predictor.distribution(table, scores))
        if writer:
            columns += writer.columns(X, offset)
        if both := [cells.name for cells in columns if cells.name in kept.schema]:
            raise click.UsageError(
                f"Cannot keep {both[0]!r}: the result has a column of that name."
            )
        return pl.DataFrame([*kept, *columns])

    X, kept = for_prediction(model, data, reading, offset, keep, may_stay_on_disk=True)
    if isinstance(X, StoredFrame):
        # Nothing is written until every row has its prediction, so an error leaves no half result.
        pieces = map(predicted, X.pieces(), pieces_of(kept))
        write_table(StoredFrame.of(pieces, kept.width + model.n_outputs + (n_reasons or 0)), path)
    else:
        write_table(predicted(X, collected(kept)), path)
    if writer and adverse is None and model.task.has_classes:
        tell(f"The reasons are what {writer.subject}. To choose the class, give --adverse.")


def _check_intervals(model: Model, will_be_calibrated: bool) -> None:
    if model.task.estimates_effect:
        return
    if not model.task.estimates_y:
        what = "predicts classes" if len(model.classes) else f"is for {model.task}"
        raise click.UsageError(f"--interval is for regression, but this model {what}.")
    if not (model.has_intervals or will_be_calibrated):
        reason = "was updated" if model.updated_at else "held no rows out"
        raise click.UsageError(
            f"This model {reason}, so it does not know how large its errors are. Give "
            "--calibrate a file of rows, with targets, that it was not trained on."
        )


def _calibrate(estimator: Any, path: str, offset: str | None, reading: ReadOptions) -> None:
    from woodlot.estimators.base import model_of

    model = model_of(estimator)
    if hasattr(estimator, "calibrate") and not (model.target_name or model.target_columns):
        raise click.UsageError("--calibrate needs the target's name, which this model lacks.")
    roles = options.ColumnRoles(row_arguments={} if offset is None else {"offset": offset})
    calibrate_on_file(estimator, path, roles, reading)
