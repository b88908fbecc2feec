"""JSON Lines: one flat object on each line, whose values are read as a CSV file's cells are."""

import json
import re
from operator import methodcaller

import polars as pl

from woodlot.data.schema import Schema
from woodlot.io.tables.errors import Fix, TableError, quoted
from woodlot.io.tables.formats.limits import check_cells
from woodlot.io.tables.grid import CellGrid, fold
from woodlot.io.tables.read_options import ReadOptions

IS_JSON = re.compile(rb'\s*(?:(?:#|//|```).*+\s*+)*+(\[\s*)?(\{\s*\}[\s,]*)*\{\s*"[^"\n]*"\s*:')
_BLOCK_ROWS = 20_000


def read_json_lines(
    data: bytes, source: str, options: ReadOptions, schema: Schema | None
) -> CellGrid:
    """Read JSON Lines. A list or an object is refused, unless its key is dropped or not needed."""
    lines = pl.read_lines(data).to_series()
    numbers = lines.str.contains(r"\S").arg_true() + 1
    dropped, needed = set(map(fold, options.drop)), set(map(fold, schema.names if schema else ()))
    # A number keeps its digits, and gets the decimal mark that the text round it has.
    marked = methodcaller("replace", ".", options.decimal or ".")
    decoder = json.JSONDecoder(parse_int=str, parse_float=marked, parse_constant=str)

    def cells(line: int, text: str) -> dict[str, str | None]:
        try:
            row = dict(decoder.decode(text).items())
        except (ValueError, AttributeError, RecursionError):
            problem = f"{source} is JSON, but line {line} is not one whole object."
            raise TableError(
                f"{problem} Write one object on each line, as in JSON Lines."
            ) from None
        for key, value in row.items():
            if value is None or isinstance(value, str):
                continue
            is_read = fold(key) in needed if schema else fold(key) not in dropped
            if is_read and not isinstance(value, bool):
                problem = f"{source}, line {line}: {quoted(key)} holds a list or an object."
                raise TableError(problem, Fix("drop", [*options.drop, key], "to leave it out"))
            row[key] = json.dumps(value)
        return row

    keys, blocks = dict[str, type[pl.String]](), []
    for block in numbers.to_frame().iter_slices(_BLOCK_ROWS):
        rows = list(map(cells, block.to_series(), lines.gather(block.to_series() - 1)))
        keys |= {key: pl.String for row in rows for key in row}
        check_cells(len(numbers), len(keys), source, "Save it as Parquet, or as LIBSVM if sparse.")
        blocks.append(pl.DataFrame(rows, schema=keys))
    columns = pl.concat(blocks, how="diagonal").get_columns()
    return CellGrid(source, list(keys), columns, numbers, "line")
