"""The command `woodlot scorecard`."""

import click

import woodlot
from woodlot.cli import options
from woodlot.cli.messages import show, tell
from woodlot.cli.outputs import checked_result_output


@click.command()
@options.model_file
@click.option(
    "--points-to-double",
    type=float,
    metavar="N",
    help="Scale the points, so that this many more double the odds against the adverse class.",
)
@click.option("--adverse", metavar="CLASS", help="The class that a low total stands for.")
@click.option("--base-points", type=float, metavar="N", help="The total at --base-odds: 600.")
@click.option("--base-odds", type=float, metavar="N", help="Those odds, to 1. By default, 50.")
@click.option(
    "--decimals", type=click.IntRange(0, 15), metavar="N", help="Round the points to N places."
)
@click.option("--out", metavar="FILE", help="Write an xlsx, CSV or Parquet file, and do not print.")
@options.as_json
def scorecard(
    model_path: str,
    points_to_double: float | None,
    adverse: str | None,
    base_points: float | None,
    base_odds: float | None,
    decimals: int | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Show an additive model as a table of points."""
    from woodlot.cli.predictions import class_named
    from woodlot.estimators.base import model_of

    path = None if out is None else checked_result_output(out, model_path)
    needed = points_to_double, adverse
    if None in needed and any(flag is not None for flag in (*needed, base_points, base_odds)):
        raise click.UsageError("Scaled points need both --points-to-double and --adverse.")
    estimator = woodlot.load(model_path)
    model, label = model_of(estimator), adverse
    if adverse is not None and model.n_classes:
        label = model.classes[class_named(model, adverse, "--adverse")]
    card = woodlot.scorecard(
        estimator,
        points_to_double=points_to_double,
        adverse=label,
        base_points=base_points,
        base_odds=base_odds,
        decimals=decimals,
    )
    if path:
        card.write(path)
        tell(f"Wrote {out}.")
    if as_json or not path:
        show(card, as_json)
