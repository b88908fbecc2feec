"""Reading a file into the arguments of `fit`, `predict` or `evaluate`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray

from woodlot.cli import cells
from woodlot.cli.messages import as_flags, tell
from woodlot.cli.options import ColumnRoles
from woodlot.cli.task import task_of_targets
from woodlot.data.column import Column
from woodlot.data.reading.stored import Frame, StoredFrame
from woodlot.data.text.vocabulary import is_prose
from woodlot.data.training_file import TrainingFile
from woodlot.dataset.arguments import FitArguments
from woodlot.inspection.printing.formatting import counted
from woodlot.io.tables import (
    ParsedFile,
    ReadOptions,
    read_for_model,
    read_for_training,
    target_column,
    treatment_column,
)
from woodlot.io.tables.errors import quoted
from woodlot.io.tables.formats.arff import WEIGHT_COLUMN
from woodlot.io.tables.grid import fold
from woodlot.model.ensemble import Model, RowArgument
from woodlot.tasks import Task

_FLAGS = {"offset": "--offset", "groups": "--group", "treatment": "--treatment"}


@dataclass(frozen=True, eq=False)
class SupervisedData:
    given: FitArguments
    """The arguments. X is a frame or a LIBSVM file's sparse matrix, and y a column or a frame.

    If the table stays on disk, y and the weights are among the columns of X, and given by name. For
    anomalies without labels, y is None.
    """
    task: Task
    is_kept: pl.Series
    """A mask of the file's data rows, which marks those that have a target."""
    training_file: TrainingFile | None
    by: pl.Series | None = None
    """The column that --by names, if it was given."""

    @property
    def numbers(self) -> NDArray[np.int64]:
        """The number of each row among the file's data rows, counted from 1."""
        return np.flatnonzero(self.is_kept.to_numpy()) + 1

    def announce(self) -> None:
        n_kept = int(self.is_kept.sum())
        announce_left_out(len(self.is_kept) - n_kept, n_kept)


def announce_left_out(n_left_out: int, n_kept: int) -> None:
    if not n_kept:
        raise click.UsageError("The target has only missing values.")
    if n_left_out:
        tell(f"Left out {n_left_out:,} of {n_left_out + n_kept:,} rows for a missing target.")


def for_training(
    path: str,
    reading: ReadOptions,
    roles: ColumnRoles,
    task: Task | None,
    *,
    may_stay_on_disk: bool = False,
) -> SupervisedData:
    """Read the table to train on. The task is worked out from the target unless it is given."""
    named, names = roles.row_arguments, roles.names()
    # Two spellings of one treatment do as much harm as two of one class.
    labels = [*roles.targets, *filter(None, [named.get("treatment")])]
    contents = read_for_training(
        path, reading, names, named.get("groups"), labels, may_stay_on_disk=may_stay_on_disk
    )
    if roles.weight is None and WEIGHT_COLUMN in contents.frame.schema:
        roles = replace(roles, weight=WEIGHT_COLUMN)
        names = roles.names()
    if contents.matrix is None and contents.frame.width == len(names) - ("time" in named):
        aim = "learn from" if task and not task.learns_from_y else "predict the target from"
        raise click.UsageError(f"{contents.source} has no other column to {aim}.")
    for name, dtype in contents.frame.schema.items():
        if dtype.is_nested():
            advice = "" if name in names else f" Use {as_flags('drop', name)}."
            raise click.UsageError(
                f"{contents.source}: column {quoted(name)} holds lists or records, which "
                f"a model cannot read.{advice}"
            )
    contents, is_kept = with_targets(contents, roles)
    task = task or task_of_targets(contents.frame[list(roles.targets)], contents.matrix is None)
    for target in roles.targets:
        if task.has_classes:
            cells.check_whole(contents, target)
        elif task.estimates_y:
            cells.read_numbers(contents, target, "To predict labels, give --task classification.")
    if "offset" in named and roles.targets:
        _check_one_score(contents.frame[list(roles.targets)], task)
    _check_row_arguments(contents, named)
    if roles.event is not None and roles.event_values:
        cells.check_event_values(contents, roles.event, roles.event_values)
        written = replace(contents.training_file or TrainingFile(), event_values=roles.event_values)
        contents = replace(contents, training_file=written)
    return _supervised(_with_categories(contents, reading.text, names), roles, task, is_kept)


def _with_categories(contents: ParsedFile, texts: Collection[str], roles: list[str]) -> ParsedFile:
    """Make the features that --text names categorical, or `fit` could read them as numbers."""
    named = set(map(fold, texts))
    chosen = (name for name in contents.frame.schema if fold(name) in named and name not in roles)
    categorical = (
        column.cast(pl.Categorical)
        for column in (contents.frame[name] for name in chosen)
        if not is_prose(dict(column.drop_nulls().alias("").value_counts().iter_rows()))
    )
    return replace(contents, frame=contents.frame.with_columns(categorical))


def for_prediction(
    model: Model,
    path: str,
    reading: ReadOptions,
    offset: str | None,
    keep: Collection[str] = (),
    *,
    may_stay_on_disk: bool = False,
) -> tuple[Any, Frame]:
    """Return X, and the `keep` columns as the file has them."""
    named = _with_offset(model, offset)
    contents, kept = read_for_model(
        path,
        model,
        reading,
        offset=named.get("offset"),
        keep=keep,
        may_stay_on_disk=may_stay_on_disk,
    )
    _check_row_arguments(contents, named)
    return contents.frame if contents.matrix is None else contents.matrix, kept


def for_scoring(
    model: Model,
    path: str,
    reading: ReadOptions,
    roles: ColumnRoles,
    *,
    as_trained: bool = False,
    by: str | None = None,
    needs_labels: bool = True,
    may_stay_on_disk: bool = False,
) -> SupervisedData:
    """Read rows with targets, any offset and queries, and if `as_trained` any groups and time.

    A model that learns without y has labels as its target. Unless it `needs_labels`, they are read
    only if the file has them, and they are never read `as_trained`.
    """
    may_lack_y = not model.task.learns_from_y and (
        as_trained or not (needs_labels or roles.targets)
    )
    roles = _as_in_training(model, roles, as_trained, may_lack_y)
    if roles.weight in model.schema.names:
        raise click.UsageError(f"The model reads {quoted(roles.weight)}, so it is no weight.")
    roles.names()
    targets = [target_column(model, target) for target in roles.targets]
    required, wanted = ([], targets) if may_lack_y else (targets, [])
    if treatment := roles.row_arguments.get("treatment"):
        wanted.append(treatment_column(model, treatment))
    if roles.event is not None:
        required.append(Column(roles.event, "text"))
    if roles.weight is not None:
        required.append(Column(roles.weight, "number"))
    named = roles.row_arguments
    offset, groups = named.get("offset"), named.get("groups")
    contents, _ = read_for_model(
        path,
        model,
        reading,
        required,
        offset,
        groups,
        wanted=wanted,
        by=by,
        may_stay_on_disk=may_stay_on_disk,
    )
    roles = replace(roles, targets=tuple(y for y in roles.targets if y in contents.frame.schema))
    contents, is_kept = with_targets(contents, roles)
    _check_row_arguments(contents, named)
    for target in roles.targets:
        if len(model.classes):
            cells.check_labels(contents, target, model.classes)
        elif model.task.learns_from_y and not model.task.estimates_effect:
            cells.read_numbers(contents, target)
    rows = _supervised(contents, roles, model.task, is_kept, model.target_columns)
    return rows if by is None else replace(rows, by=_labels(contents, model, by, reading))


def _labels(contents: ParsedFile, model: Model, by: str, reading: ReadOptions) -> pl.Series:
    """Return the column that --by names. Codes become text, so they are not cut into ranges."""
    labels = contents.on_local_clocks().frame[by]
    is_category = any(c.name == by and c.kind == "category" for c in model.schema.columns)
    is_text = is_category or fold(by) in map(fold, reading.text)
    return labels.cast(pl.String) if is_text else labels


def _as_in_training(
    model: Model, roles: ColumnRoles, as_trained: bool, may_lack_y: bool
) -> ColumnRoles:
    """Fill in the roles that were not given, with the column names from the model's training."""
    event, known = roles.event, model.target_columns or tuple(filter(None, [model.target_name]))
    if "event" in model.task.needs:
        event, known = event or (known[0] if known else None), known[1:]
        if event is None:
            raise click.UsageError("This model does not know its event's name. Give --event.")
    elif event is not None:
        raise click.UsageError(f"--event is for survival, but this model's task is {model.task}.")
    targets = known if sorted(roles.targets) in ([], sorted(known)) else roles.targets
    if may_lack_y:
        targets = () if as_trained else targets
    elif not (targets or model.task.learns_from_y):
        raise click.UsageError("Give --target, the column that says which rows are anomalies.")
    elif not targets:
        raise click.UsageError("This model does not know its target's name. Give --target.")
    n_targets = model.n_targets
    if targets and len(targets) != n_targets:
        raise click.UsageError(
            f"--target is given {counted(len(targets), 'time')}, but this model needs it once"
            + (f" for each of its {n_targets} targets, in their order." if n_targets > 1 else ".")
        )

    named = _with_offset(model, roles.row_arguments.get("offset"))
    if as_trained:
        named |= {
            role: name for role, name in model.row_arguments.items() if name and role != "offset"
        }
    queries = roles.row_arguments.get("groups")
    treatment = roles.row_arguments.get("treatment")
    if treatment is not None and not model.task.estimates_effect:
        raise click.UsageError(
            f"--treatment is for effects, but this model's task is {model.task}."
        )
    if model.task.estimates_effect:
        if (treatment := treatment or model.row_arguments["treatment"]) is None:
            raise click.UsageError(
                "This model does not know its treatment's name. Give --treatment."
            )
        named["treatment"] = treatment
        if groups := queries or model.row_arguments.get("groups"):
            named["groups"] = groups
    elif model.task.has_queries:
        if (queries := queries or model.row_arguments.get("groups")) is None:
            raise click.UsageError("This model does not know its queries' name. Give --group.")
        named["groups"] = queries
    elif queries is not None and as_trained and "groups" in model.row_arguments:
        named["groups"] = queries
    elif queries is not None:
        raise click.UsageError(f"--group is for a ranker, but this model's task is {model.task}.")
    values = roles.event_values or (model.schema.training_file or TrainingFile()).event_values
    return replace(roles, targets=targets, event=event, row_arguments=named, event_values=values)


def _with_offset(model: Model, given: str | None) -> dict[RowArgument, str]:
    """Return the name of the offset's column by its role, or nothing if there is no offset."""
    if not model.has_offset:
        if given is not None:
            raise click.UsageError("This model was trained without an offset. Leave out --offset.")
        return {}
    if model.offset_width > 1:
        each = "classes" if model.n_classes else "targets"
        raise click.UsageError(
            f"This model's offset is a number for each of its {model.n_outputs} {each}, which "
            "--offset cannot give. Pass offset= in Python."
        )
    if (name := model.offset_column if given is None else given) is None:
        raise click.UsageError(
            "This model was trained with an offset, but does not know its name. Give --offset."
        )
    return {"offset": name}


def _check_one_score(y: pl.DataFrame, task: Task) -> None:
    if y.width > 1:
        raise click.UsageError("--offset is one number a row, so it suits only one --target.")
    if task.has_classes and y.n_unique() > 2:
        raise click.UsageError(
            "--offset is one number a row, which suits regression or two classes, but the target "
            f"has {y.n_unique():,} classes. For counts, give --task regression."
        )


def _check_row_arguments(contents: ParsedFile, named: Mapping[RowArgument, str]) -> None:
    for role, name in named.items():
        if name not in contents.frame.schema:
            advice = f" If it has another name, give {_FLAGS[role]}." if role in _FLAGS else ""
            raise click.UsageError(
                f"{contents.source} lacks the {role} column {quoted(name)}.{advice}"
            )
        if role == "offset":
            cells.read_numbers(contents, name, "It is the column of offsets.")
        else:
            why = f"but every row needs a {role.removesuffix('s')}."
            cells.refuse(contents, name, cells.is_missing(contents.frame[name]), why)


def with_targets(contents: ParsedFile, roles: ColumnRoles) -> tuple[ParsedFile, pl.Series]:
    """Return the rows that have every target, and a mask that marks them."""
    is_kept = pl.repeat(True, contents.frame.height, eager=True)
    for target in roles.y_names:
        is_missing = cells.is_missing(contents.frame[target])
        if (n_missing := int(is_missing.sum())) and not roles.drop_missing_target:
            more = f", the first of {n_missing:,}" if n_missing > 1 else ""
            raise click.UsageError(
                f"{contents.place(is_missing.arg_true()[0])}: the target {quoted(target)} has a "
                f"missing value{more}. Use --drop-missing-target to leave such rows out."
            )
        is_kept &= ~is_missing
    return contents if is_kept.all() else contents.filter(is_kept), is_kept


def _read_y(
    contents: ParsedFile, frame: Frame, roles: ColumnRoles, task: Task
) -> pl.Series | pl.DataFrame:
    first = roles.targets[0]
    if task.estimates_effect:
        return cells.read_outcomes(contents, first)
    if task.flags_rows:
        cells.check_two_labels(contents, first)
    y = frame[list(roles.targets)] if len(roles.targets) > 1 else frame[first]
    if task.has_non_negative_y:
        y = cells.read_non_negative(contents, first, task.wording.y_value)
    if roles.event is not None:
        y = pl.DataFrame([cells.read_events(contents, roles.event, roles.event_values), y])
    return y


def _supervised(
    contents: ParsedFile,
    roles: ColumnRoles,
    task: Task,
    is_kept: pl.Series,
    names_in_training: Sequence[str] = (),
) -> SupervisedData:
    frame, weights = contents.on_local_clocks().frame, None
    if roles.weight is not None:
        weights = cells.read_non_negative(contents, roles.weight, "weight")
    y = _read_y(contents, frame, roles, task) if roles.targets else None
    if names_in_training and isinstance(y, pl.DataFrame):
        # The library finds several columns by their names in training.
        y.columns = list(names_in_training)

    if isinstance(frame, StoredFrame):
        targets = [] if y is None else [y] if isinstance(y, pl.Series) else y.get_columns()
        frame = frame.with_columns(targets if weights is None else [*targets, weights])
        y_names = y.name if isinstance(y, pl.Series) else [c.name for c in targets] or None
        given = FitArguments(frame, y_names, roles.weight, **roles.row_arguments)
        return SupervisedData(given, task, is_kept, contents.training_file)

    X, others = contents.matrix, (*roles.y_names, roles.weight)
    named: dict[str, Any] = {role: frame[name] for role, name in roles.row_arguments.items()}
    if X is None:
        X = pl.DataFrame([column for column in frame if column.name not in others])
        named = {role: column.name for role, column in named.items()}
    given = FitArguments(X, y, None if weights is None else weights.to_numpy(), **named)
    return SupervisedData(given, task, is_kept, contents.training_file)
