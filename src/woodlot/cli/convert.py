"""The commands that convert a model from or to another format."""

from typing import Literal

import click

import woodlot
from woodlot.cli import options
from woodlot.cli.messages import tell
from woodlot.cli.outputs import checked_model_output, checked_output


@click.command()
@options.model_file
@click.option(
    "--out", metavar="FILE", required=True, help="A .onnx, .tl, .sql, .c or .json file to write."
)
@click.option(
    "--dialect",
    type=click.Choice(["sqlite", "duckdb", "postgres"]),
    help="For SQL, the database that will run it.",
)
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="For SQL, a column to copy. Repeatable."
)
def export(
    model_path: str,
    out: str,
    dialect: Literal["sqlite", "duckdb", "postgres"] | None,
    keep: tuple[str, ...],
) -> None:
    """Convert a model to ONNX, Treelite, SQL, C or JSON."""
    path = checked_output(out, model_path)
    woodlot.export(woodlot.load(model_path), path, dialect=dialect, keep=keep)
    tell(f"Wrote {out}.")


@click.command("import")
@click.argument("file")
@click.option("--out", metavar="MODEL", required=True, help="The model file to write.")
@click.option(
    "--pandas-category",
    "categories",
    metavar="COLUMN",
    multiple=True,
    help="For LightGBM, a column of pandas' category type, if an error asks. Repeatable.",
)
def import_(file: str, out: str, categories: tuple[str, ...]) -> None:
    """Convert a model from LightGBM or XGBoost.

    FILE is what the library's save_model wrote.
    """
    path = checked_model_output(out, file)
    woodlot.import_model(file, pandas_categories=categories or None).save(path)
    tell(f"Wrote {out}.")
