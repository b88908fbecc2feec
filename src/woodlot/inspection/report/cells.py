"""The rows' values as the reader knows them, with the categories that training never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.new_categories import new_categories
from woodlot.data.column import Column
from woodlot.inspection.arguments import read_columns
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import brief_cell, short_labels
from woodlot.inspection.printing.formatting import category_text, excerpt
from woodlot.inspection.report.inputs import Inputs

_COLUMNS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class ShownColumn:
    """One column of some rows, which can write its values as text."""

    position: int
    label: str
    column: Column
    scored: ScoredRows
    values: Floats
    """The values from `read_columns`, with codes for the new categories after the known ones."""
    new: Sequence[str] = ()

    def value_text(self, value: float) -> str:
        if self.column.kind != "category" or value < 0:
            return brief_cell(self.column, value)
        is_new = value >= len(self.column.categories)
        return self._categories[int(value)] + " (new)" * bool(is_new)

    def row_text(self, row: int) -> str:
        if self.column.kind == "text":
            return excerpt(self.scored.table.text(self.position, row), 160)
        return self.value_text(self.values[row])

    @cached_property
    def _categories(self) -> list[str]:
        return short_labels(list(map(category_text, (*self.column.categories, *self.new))), 40)


def shown_columns(
    inputs: Inputs, scored: ScoredRows, wanted: Sequence[int]
) -> Iterator[ShownColumn]:
    """Yield the wanted columns. Few are read at a time, as a sparse table may have very many."""
    model = inputs.model
    for first in range(0, len(wanted), _COLUMNS_AT_ONCE):
        some = list(wanted[first : first + _COLUMNS_AT_ONCE])
        read = read_columns(model, scored.table, some)
        unseen = new_categories(model, inputs.given.X, (j for j in some if (read[j] < 0).any()))
        for j in some:
            column, values, new = model.schema.columns[j], read[j], []
            if j in unseen:
                names = unseen[j][scored.rows]
                is_new, values = np.array([name is not None for name in names]), values.copy()
                distinct, codes = np.unique(names[is_new], return_inverse=True)
                values[is_new], new = len(column.categories) + codes, distinct.tolist()
            yield ShownColumn(j, inputs.column_labels[j], column, scored, values, new)
