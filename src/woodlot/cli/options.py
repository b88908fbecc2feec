"""The options that several commands share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

import click

if TYPE_CHECKING:
    from woodlot.model.ensemble import Model, RowArgument
    from woodlot.tasks import Task

Command = Callable[..., None]

_NEEDED_FLAGS = {
    "event": "--event. The target is the time",
    "groups": "--group, the column of queries",
    "treatment": "--treatment, the column that says which rows were treated",
}


@dataclass(frozen=True)
class ColumnRoles:
    """The columns of a file that are more than features."""

    targets: tuple[str, ...] = ()
    event: str | None = None
    weight: str | None = None
    drop_missing_target: bool = False
    row_arguments: dict[RowArgument, str] = field(default_factory=dict)
    event_values: tuple[str, ...] = ()
    """The cells of the event column that mean the event, if they are not the usual words."""

    @property
    def y_names(self) -> tuple[str, ...]:
        return self.targets if self.event is None else (*self.targets, self.event)

    def names(self) -> list[str]:
        """Return the names of the given columns, and refuse a column that has two roles."""
        given: list[tuple[str, str | None]] = [("target", name) for name in self.targets]
        given += ("event", self.event), ("weight", self.weight), *self.row_arguments.items()
        roles: dict[str, str] = {}
        for role, name in given:
            if name in roles:
                both = "given twice" if roles[name] == role else f"both {roles[name]} and {role}"
                raise click.UsageError(f"The column {name!r} cannot be {both}.")
            if name is not None:
                roles[name] = role
        return list(roles)

    def settle_task(self, name: str | None) -> Task | None:
        """Return the task that --task and these flags give, or None if the target must tell."""
        from woodlot.tasks import EFFECT, SURVIVAL, TASKS

        has_treatment = "treatment" in self.row_arguments
        if has_treatment and self.event is not None:
            raise click.UsageError("--treatment cannot go with --event. Its target is a number.")
        implied = EFFECT if has_treatment else None if self.event is None else SURVIVAL
        task = TASKS[name] if name else implied
        given = {*self.row_arguments, *(() if self.event is None else ["event"])}
        for role, purpose in ("treatment", "effects"), ("event", "survival"):
            if task and role in given.difference(task.needs):
                raise click.UsageError(f"--{role} is for {purpose}, not for --task {task}.")
        for role in task.needs if task else ():
            if role not in given:
                raise click.UsageError(f"--task {task} needs {_NEEDED_FLAGS[role]}.")
        if self.event_values and self.event is None:
            raise click.UsageError("--event-value has no effect without --event.")
        if task and not task.several_targets_task and len(self.targets) > 1:
            raise click.UsageError(f"{task.name.capitalize()} takes only one --target.")
        return task


class _ReadOption(click.Option):
    """An option of the table reader, which the help lists in a separate section."""


class TableCommand(click.Command):
    """A command that reads a table. Its function gets the flags for that as one `reading`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.extend(_read_options())

    def invoke(self, ctx: click.Context) -> Any:
        from woodlot.io.tables import ReadOptions

        given = {option.name: ctx.params.pop(option.name) for option in fields(ReadOptions)}
        if given["separator"] in ("tab", r"\t"):
            given["separator"] = "\t"
        ctx.params["reading"] = ReadOptions(**given)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, kind in (("Options", click.Option), ("Reading the table", _ReadOption)):
            params = [p for p in self.get_params(ctx) if type(p) is kind]
            with formatter.section(title):
                formatter.write_dl([r for p in params if (r := p.get_help_record(ctx))])


def _read_options() -> list[click.Option]:
    def flag(name: str, metavar: str | None, help: str, **more: Any) -> click.Option:
        return _ReadOption([name], metavar=metavar, help=help, **more)

    def switch(name: str, help: str) -> click.Option:
        return flag(f"--{name}/--no-{name}", None, help, default=None)

    line, line_or_none = click.IntRange(min=1), click.IntRange(min=0)
    return [
        flag("--encoding", "NAME", "The text's encoding, if not UTF-8.", default="utf-8"),
        flag("--separator", "CHARACTER", "The character between cells, or 'tab'."),
        flag("--sheet", "NAME", "The sheet of a workbook."),
        flag("--header-line", "LINE", "The line of column names; 0 for none.", type=line_or_none),
        flag("--skip-lines", "LINE", "A line to leave out. Repeatable.", type=line, multiple=True),
        switch("totals-row", "Whether the last row is totals."),
        flag("--fill-short-rows", None, "Pad short rows with missing values.", is_flag=True),
        switch("multiline", "Whether a cell in quotes may span lines."),
        flag("--decimal", None, "The decimal mark.", type=click.Choice([".", ","])),
        switch("percent", "Whether 5 among percentages is 5%."),
        switch("day-first", "Whether 01/02/2024 is in February."),
        flag("--earliest-year", "YEAR", "The earliest that two digits may stand for.", type=int),
        flag(
            "--na-values", "CELL", "A cell that means a missing value. Repeatable.", multiple=True
        ),
        flag("--text", "COLUMN", "A column to read as text. Repeatable.", multiple=True),
        flag("--drop", "COLUMN", "A column to leave out. Repeatable.", multiple=True),
    ]


def column_roles(
    *roles: Literal["weight", "offset", "groups", "time", "treatment"],
    of_model: bool,
    may_continue: bool = False,
) -> Callable[[Command], Command]:
    """Add the flags of the target and of these roles. The function gets them as one `roles`.

    `of_model` says that the command has a fitted model, which knows the names from its training.
    `may_continue` says that it may be given one, and so checks for itself that it has a target.
    """
    about = "The true values. By default, as in training." if of_model else "The column to predict."
    of_event = "For survival, whether the target's time ended in the event."
    of_groups = "Validate on unseen groups, such as customers. For ranking, the queries."
    of_treatment = "Estimate what this column, of two values, does to the target."
    if of_model:
        of_groups = "A ranker's queries, or the groups of a causal forest's rows."
        of_treatment = "A causal forest's treatment. By default, as in training."
    by_role = {
        "weight": _column("--weight", "weight", "The rows' weights."),
        "offset": offset
        if of_model
        else _column("--offset", "offset", "Added to boosting's raw score, as a log exposure is."),
        "groups": _column("--group", "groups", of_groups),
        "treatment": _column("--treatment", "treatment", of_treatment),
        "time": _column("--time", "time", "Validate on the rows that are later by this column."),
    }
    flags = [
        click.option(
            "--target",
            "targets",
            metavar="COLUMN",
            multiple=True,
            required=not (of_model or may_continue),
            help=f"{about} Repeatable.",
        ),
        _column("--event", "event", of_event),
        click.option(
            "--event-value",
            "event_values",
            metavar="CELL",
            multiple=True,
            help="A cell of that column that means the event; others are censored. Repeatable.",
        ),
        click.option("--drop-missing-target", is_flag=True, help="Leave out rows with no target."),
        *(by_role[role] for role in roles),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(targets: tuple[str, ...], event: str | None, **rest: Any) -> None:
            drop = rest.pop("drop_missing_target")
            given: dict[Any, str] = {
                role: name for role in roles if (name := rest.pop(role)) is not None
            }
            weight = given.pop("weight", None)
            event_values = rest.pop("event_values")
            command(roles=ColumnRoles(targets, event, weight, drop, given, event_values), **rest)

        decorated: Command = run
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return decorate


def _column(flag: str, name: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, name, metavar="COLUMN", help=help)


def task(*others: str) -> Callable[[Command], Command]:
    """Add --task, which takes these tasks besides those that have a target to predict."""
    return click.option(
        "--task",
        type=click.Choice(["classification", "regression", "ranking", "survival", *others]),
        help="By default, it is worked out from the target. A few whole numbers need it.",
    )


offset = _column("--offset", "offset", "The rows' offsets. By default, as in training.")
model_file = click.argument("model_path", metavar="MODEL")
data_file = click.argument("data")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
threshold = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="PROBABILITY",
    help="The probability of one of two classes, or the anomaly score, that flags a row.",
)
pos_label = click.option(
    "--pos-label", metavar="CLASS", help="The class to flag. By default, the second of two."
)
at = click.option(
    "--at",
    "times",
    type=click.FloatRange(min=0),
    metavar="TIME",
    multiple=True,
    help="For survival, a time to give figures for. Repeatable.",
)


def check_times(times: tuple[float, ...], model: Model) -> None:
    if times and not model.has_survival_curves:
        raise click.UsageError(f"--at is for survival, but this model's task is {model.task}.")
    if any(map(math.isnan, times)):
        raise click.UsageError("--at must be a number, not nan.")
