"""A whole model as one SELECT from a table named `input`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from woodlot.data.warning import warn
from woodlot.io.exporting.formula import Formula, step_name
from woodlot.io.exporting.formula_outputs import Output, input_names, outputs
from woodlot.io.exporting.sql_dialects import DIALECTS, Dialect
from woodlot.io.exporting.sql_program import SqlProgram, quoted
from woodlot.io.exporting.too_large import too_large
from woodlot.model.ensemble import Model


def sql_text(model: Model, dialect_name: str | None, keep: Sequence[str]) -> Iterator[str]:
    """Yield the query in parts. Its result has the columns in `keep`, and then the predictions."""
    if not isinstance(dialect_name, str) or dialect_name not in DIALECTS:
        given = "" if dialect_name is None else f", not {dialect_name!r}"
        raise ValueError(
            "An export to SQL needs the database's dialect, which is 'sqlite', 'duckdb' or "
            f"'postgres'{given}. Name it with dialect=."
        )
    dialect = DIALECTS[dialect_name]
    if (size := count_leaves(model)) > dialect.most_leaves:
        reason = f"its query would have {size:,} leaves, and the limit is {dialect.most_leaves:,}"
        raise too_large(dialect.title, reason)
    program = SqlProgram(model, dialect)
    kept = [(name, program.named(Formula(program, program.column(name)))) for name in keep]
    results = _with_usable_names(outputs(program, model), dialect)
    _check_names(program.names_read, input_names(model), dialect)
    taken = {dialect.key(name) for name, _ in results}
    if both := [name for name in keep if dialect.key(name) in taken]:
        raise ValueError(f"Cannot keep {both[0]!r}: the result has a column of that name.")
    yield from _query(program, [*kept, *results], dialect)


def count_leaves(model: Model) -> int:
    """Count the branches of the query's CASE expressions, nearly all of which are leaves."""
    size, columns = 0, model.schema.columns
    for fold_model in model.exported_fold_models:
        trees = fold_model.trees
        size += int((np.diff(trees.split_start) + 1)[trees.weight != 0].sum()) * len(trees.values.T)
        used = [fold_model.features[k] for k in np.unique(trees.feature).tolist()]
        size += sum(len(feature.lookup) for feature in used if feature.lookup is not None)
    size += sum(len(column.categories) for column in columns)
    if model.combine in ("median", "weighted_median"):
        size += len(model.fold_models[0].trees) ** 2
    return size


def _query(program: SqlProgram, results: Sequence[Output], dialect: Dialect) -> Iterator[str]:
    """Yield a chain of SELECTs. Each computes the steps that need only earlier SELECTs.

    Only the first one sees the user's columns, so no name of theirs can clash with a step's.
    """
    stage_of: dict[int, int] = {}
    last_use: dict[int, int] = {}
    stages = defaultdict(list)
    for number in program.steps_for(formula for _, formula in results):
        uses = program.steps[number].uses
        stage = stage_of[number] = max((stage_of[used] for used in uses), default=0) + 1
        stages[stage].append(number)
        last_use |= {used: max(last_use.get(used, 0), stage) for used in uses}
    last_use |= {used: len(stages) + 1 for _, formula in results for used in formula.uses}

    yield f"WITH /* A model from Woodlot, for {dialect.title}. */\n"
    source = f"input{dialect.first_filter}"
    held: list[int] = []
    for stage in range(1, len(stages) + 1):
        held = [number for number in held if last_use[number] > stage]
        columns = [*map(step_name, held)]
        columns += [f"{program.steps[k].text} AS {step_name(k)}" for k in stages[stage]]
        yield f"stage_{stage} AS ({_select(columns, source, dialect)}{dialect.fence})"
        yield ",\n" if stage < len(stages) else "\n"
        held, source = held + stages[stage], f"stage_{stage}"
    columns = [f"{formula.text} AS {quoted(name)}" for name, formula in results]
    yield _select(columns, source, dialect) + "\n"


def _select(columns: Sequence[str], source: str, dialect: Dialect) -> str:
    if len(columns) > dialect.most_columns:
        raise too_large(
            dialect.title,
            f"one SELECT would have {len(columns):,} columns for its features and outputs, and "
            f"the limit is {dialect.most_columns:,}",
            "Fit on fewer columns, or with fewer classes",
        )
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _check_names(read: Sequence[str], trained: Sequence[str], dialect: Dialect) -> None:
    """Refuse to read a column that the database cannot name, or would take for another one."""
    alike = defaultdict(list)
    for name in dict.fromkeys([*trained, *read]):
        alike[dialect.key(name)].append(name)
    for name in read:
        if not name or "\0" in name:
            raise ValueError(
                f"The column {name!r:.80} cannot have that name in SQL, where a name is not empty "
                "and has no NUL character. Rename the column and fit again."
            )
        first, *others = alike[dialect.key(name)]
        if others:
            raise ValueError(
                f"{dialect.title} takes the columns {first!r:.100} and {others[0]!r:.100} for the "
                "same name. Rename one of them and fit again."
            )


def _with_usable_names(results: list[Output], dialect: Dialect) -> list[Output]:
    """Number the outputs, if the database could not hold their names or tell them apart."""
    counts = Counter(dialect.key(name) for name, _ in results)
    unusable = [name for name, _ in results if "\0" in name or counts[dialect.key(name)] > 1]
    if not unusable:
        return results
    warn(
        f"{dialect.title} cannot give a column of the result its own name {unusable[0]!r:.100}. "
        "So the columns end in the position of their class or target, counted from 0."
    )
    seen, numbered = Counter[str](), []
    for name, formula in results:
        title, has_ending, _ = name.partition("_")
        numbered.append((f"{title}_{seen[title]}" if has_ending else name, formula))
        seen[title] += 1
    return numbered
