"""The command `woodlot calibrate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import woodlot
from woodlot.cli import options
from woodlot.cli.messages import tell
from woodlot.cli.outputs import checked_model_output

if TYPE_CHECKING:
    from woodlot.io.tables import ReadOptions


@click.command(cls=options.TableCommand)
@options.model_file
@options.data_file
@options.column_roles("weight", "offset", of_model=True)
@click.option("--out", metavar="MODEL", required=True, help="The model file to write.")
def calibrate(
    model_path: str, data: str, roles: options.ColumnRoles, out: str, reading: ReadOptions
) -> None:
    """Correct a model's probabilities, intervals or quantiles.

    DATA has rows with targets that the model was not trained on.
    """
    path = checked_model_output(out, data)
    estimator = woodlot.load(model_path)
    calibrate_on_file(estimator, data, roles, reading)
    estimator.save(path)
    if calibration := woodlot.describe(estimator).calibration:
        tell(f"The calibration has a slope of {calibration.slope:.3g}, where 1 is no change.")
    tell(f"Wrote {out}.")


def calibrate_on_file(
    estimator: Any, path: str, roles: options.ColumnRoles, reading: ReadOptions
) -> None:
    from woodlot.cli.inputs import for_scoring
    from woodlot.estimators.base import model_of

    model = model_of(estimator)
    if not hasattr(estimator, "calibrate"):
        raise click.UsageError(f"A model for {model.task} cannot be calibrated.")
    rows = for_scoring(model, path, reading, roles)
    rows.announce()
    given = rows.given
    estimator.calibrate(given.X, given.y, given.sample_weight, offset=given.offset)
