"""Holding another runtime's predictions against Woodlot's own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.io.exporting.check_rows import rows_to_check
from woodlot.io.exporting.check_values import encoded
from woodlot.model.ensemble import Model

ROUNDING = 1e-11
"""The error that adding in another order may cause, as a share of the largest prediction."""
_ROWS_AT_ONCE = 512


class SelfCheck:
    """The rows on which a runtime is tried, with Woodlot's raw scores and predictions for them."""

    def __init__(self, runtime: str, predictor: Predictor) -> None:
        self._runtime = runtime
        self._rows = rows_to_check(predictor.model)
        values = tuple(map(encoded, predictor.model.schema.columns, self._rows))
        table = Table(values, len(values[0]))
        if predictor.model.has_offset:
            table = replace(table, offset=_offsets(predictor.scores(table), predictor.model))
        self.table = table
        self.scores = predictor.scores(table)
        self.predictions = predictor.link(self.scores)

    def batches(self) -> Iterator[tuple[list[Floats], Floats | None]]:
        """Yield each column's check values, and any offset, for a few rows at a time."""
        for start in range(0, len(self.scores), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            offset = None if self.table.offset is None else self.table.offset[rows]
            yield [values[rows] for values in self._rows], offset

    def require_close(self, theirs: Floats, ours: Floats, tolerance: float = ROUNDING) -> None:
        self.require(np.isclose(theirs, ours, 0, tolerance * np.abs(ours).max()), theirs, ours)

    def require(self, agrees: NDArray[np.bool_], theirs: NDArray[Any], ours: NDArray[Any]) -> None:
        wrong = np.argwhere(~agrees)
        if len(wrong):
            first = tuple(wrong[0].tolist())
            raise ValueError(
                f"The export failed its check, so nothing was written: {self._runtime} differs "
                f"from Woodlot on {len(np.unique(wrong[:, 0])):,} of {len(ours):,} rows, giving "
                f"{theirs.item(first)!r} for {ours.item(first)!r} on the first. The fault is in "
                "Woodlot or in that runtime, not in the model; a newer version may mend it."
            )


def _offsets(scores: Floats, model: Model) -> Floats:
    """Draw offsets as large as the scores, so that the tolerance hides neither of the two."""
    scale = (np.abs(scores).max() or 1.0) if model.link in ("identity", "sorted") else 1.0
    return np.random.default_rng(0).uniform(-1, 1, (len(scores), model.offset_width)) * scale
