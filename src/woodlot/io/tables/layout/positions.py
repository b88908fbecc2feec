"""Finding a model's columns where the model or the file has no names for them."""

from collections.abc import Sequence
from dataclasses import replace

from woodlot.data.schema import Schema
from woodlot.data.training_file import TrainingFile
from woodlot.io.tables.cells.cell_text import is_blank
from woodlot.io.tables.errors import Fix, TableError, listed, warn
from woodlot.io.tables.grid import CellGrid, fold
from woodlot.io.tables.read_options import ReadOptions


def with_model_names(
    grid: CellGrid, schema: Schema, others: Sequence[str], groups: str | None, options: ReadOptions
) -> CellGrid:
    """Give the grid the model's column names. `others` are further columns that are asked for."""
    training = schema.training_file
    if training and training.width_without_header and not grid.has_header:
        used = {*schema.names, *(name for name in others if name != groups)}
        return _named_as_in_training(grid, training, set(map(fold, used)))
    names = schema.names
    if (grid.has_header and not schema.made_up_names) or set(names) & set(map(fold, grid.names)):
        return grid
    # The model's columns are those that nothing else names, in their order.
    taken = set(grid.find([*others, *options.drop]).values())
    free = [position for position in range(len(grid.names)) if position not in taken]
    if len(free) != len(names):
        spare = [grid.names[position] for position in free[len(names) :]]
        fixes = [Fix("drop", [*options.drop, *spare[:10]], "or whichever are spare")]
        raise TableError(
            f"{grid.source}: the model or the file has no column names, so the model takes its "
            f"{len(names):,} columns in order, but there are {len(free):,}.",
            *(fixes if spare else ()),
        )
    if grid.has_header:
        warn(f"{grid.source}: the model has no column names, so they are taken in their order.")
    renamed = dict(zip(free, names, strict=True))
    return replace(grid, names=[renamed.get(at, name) for at, name in enumerate(grid.names)])


def _named_as_in_training(grid: CellGrid, training: TrainingFile, used: set[str]) -> CellGrid:
    """Name the columns of a file without a header as those of the training file were named.

    The file may lack the target, then the weights and the like as well, or all that is not `used`.
    """
    names = [f"column_{at + 1}" for at in range(training.width_without_header or 0)]
    spare = [name for name in training.roles if name not in used]
    layouts = [[name for name in names if name not in spare[:n]] for n in range(len(spare) + 1)]
    layouts.append([name for name in names if name in used])
    # An empty last column is a separator at the end of each line, or else missing values.
    width = len(grid.names)
    widths = {width, width - is_blank(grid.cells(-1))}
    fitting = sorted((layout for layout in layouts if len(layout) in widths), key=len)
    if not fitting or fitting[0] != fitting[-1][: len(fitting[0])]:
        without = f", or {len(layouts[1]):,} without {listed(spare[:1])}" if spare else ""
        empty = ", the last of them empty" if len(widths) > 1 else ""
        raise TableError(
            f"{grid.source} has no header, and {width:,} columns{empty}, so it is not clear which "
            f"is which. The training file had {len(names):,}{without}. Give it those columns, or "
            "a header that names them column_1, column_2 and so on."
        )
    return replace(grid, names=fitting[-1], columns=grid.columns[: len(fitting[-1])])
