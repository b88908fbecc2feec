"""The categories of a table that training never saw. Encoding makes them missing values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.foreign_input import as_source_reads
from woodlot.data.categories import UNSEEN, CategoryIndex, as_category
from woodlot.data.reading.source import open_table
from woodlot.model.ensemble import Model


def new_categories(model: Model, X: Any, columns: Iterable[int]) -> dict[int, NDArray[np.object_]]:
    """Return, for the categorical `columns`, each row's category if training never saw it."""
    wanted = {j: c for j in columns if (c := model.schema.columns[j]).kind == "category"}
    if not wanted:
        return {}
    source, found = open_table(as_source_reads(model, X)), {}
    positions = {name: position for position, name in enumerate(source.names or ())}
    # LightGBM keeps a name with underscores for its spaces.
    positions = {name.replace(" ", "_"): k for name, k in positions.items()} | positions
    for j, column in wanted.items():
        cells = source.cells(positions.get(column.name, j), column.name).coded()
        index = CategoryIndex(column)
        new = [
            str(as_category(v)) if index.code(v) == UNSEEN else None for v in cells.used_values()
        ]
        found[j] = cells.spread(new, None, object)
    return found
