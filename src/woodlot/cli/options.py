"""The options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click

Command = Callable[..., None]


@dataclass(frozen=True)
class Answers:
    """Where a file has its true answers and its rows' weights."""

    target: str | None
    weight: str | None = None
    drop_target_gaps: bool = False


class _ReadOption(click.Option):
    """Listed apart in the help."""


class TableCommand(click.Command):
    """A command that reads a table. Its function gets the flags for that as one `reading`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.extend(_read_options())

    def invoke(self, ctx: click.Context) -> Any:
        from woodlot.io.tables import ReadOptions

        given = {field.name: ctx.params.pop(field.name) for field in fields(ReadOptions)}
        if given["separator"] in ("tab", r"\t"):
            given["separator"] = "\t"
        ctx.params["reading"] = ReadOptions(**given)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, kind in (("Options", click.Option), ("Reading the table", _ReadOption)):
            own = [p for p in self.get_params(ctx) if type(p) is kind]
            with formatter.section(title):
                formatter.write_dl([r for p in own if (r := p.get_help_record(ctx))])


def _read_options() -> list[click.Option]:
    def flag(name: str, metavar: str | None, help: str, **more: Any) -> click.Option:
        return _ReadOption([name], metavar=metavar, help=help, **more)

    line, line_or_none = click.IntRange(min=1), click.IntRange(min=0)
    return [
        flag("--encoding", "NAME", "The text's encoding, if not UTF-8.", default="utf-8"),
        flag("--separator", "CHARACTER", "The character between cells, or 'tab'."),
        flag("--sheet", "NAME", "The sheet of a workbook."),
        flag("--header-line", "LINE", "The line of column names; 0 for none.", type=line_or_none),
        flag("--skip-lines", "LINE", "A line to leave out. Repeatable.", type=line, multiple=True),
        flag("--totals-row/--no-totals-row", None, "Whether the last row is totals.", default=None),
        flag("--fill-short-rows", None, "A row with too few cells ends in gaps.", is_flag=True),
        flag("--decimal", None, "The decimal mark.", type=click.Choice([".", ","])),
        flag(
            "--day-first/--no-day-first", None, "Whether 01/02/2024 is in February.", default=None
        ),
        flag("--gaps", "CELL", "A cell that stands for a gap. Repeatable.", multiple=True),
        flag("--text", "COLUMN", "A column to read as text. Repeatable.", multiple=True),
        flag("--drop", "COLUMN", "A column to leave out. Repeatable.", multiple=True),
    ]


def with_answers(*, required: bool, weighted: bool = True) -> Callable[[Command], Command]:
    """Adds the flags of `Answers`, which the function gets as one `answers`."""
    about = (
        "The column to predict." if required else "The true answers. By default, as in training."
    )
    flags = [
        click.option("--target", metavar="COLUMN", required=required, help=about),
        click.option("--drop-target-gaps", is_flag=True, help="Leave out rows with no target."),
    ]
    if weighted:
        flags.append(click.option("--weight", metavar="COLUMN", help="The rows' weights."))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(target: str | None, drop_target_gaps: bool, **rest: Any) -> None:
            command(answers=Answers(target, rest.pop("weight", None), drop_target_gaps), **rest)

        return functools.reduce(lambda inner, flag: flag(inner), reversed(flags), run)

    return decorate


model_file = click.argument("model_path", metavar="MODEL")
data_file = click.argument("data")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
task = click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default, it is worked out from the target.",
)
