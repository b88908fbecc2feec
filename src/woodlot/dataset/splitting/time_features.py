"""Finding out if the features that follow the time help on later rows, or only mark the past."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from woodlot.backend.bin_matrix import BinMatrix
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import periods_of

_LEFT_OUT = (), ("number",), ("number", "month", "day", "day_of_year")
"""The readings that each candidate goes without: nothing, the trend, and the season too."""
_LEAST_CORRELATION = 0.9
_MOST_AVERAGED = 3


@dataclass(frozen=True)
class LeftOut:
    """Features that follow the time, which a model might do better without."""

    dates: frozenset[int] = frozenset()
    encodings: bool = False
    """True to leave out target encodings, which drift with the target and so tell the time."""

    def applied_to(self, matrix: BinMatrix) -> BinMatrix:
        features = enumerate(matrix.features) if self.encodings else ()
        lookups = {j for j, f in features if f.is_encoding and f.reading == "lookup"}
        return matrix.without(self.dates | lookups)


def time_feature_candidates(data: Dataset, has_encodings: bool = False) -> list[LeftOut]:
    """List the different choices, beginning with the one that leaves out nothing."""
    columns, features = _columns_in_step(data), list(enumerate(data.matrix.features))
    candidates = (
        frozenset(j for j, f in features if f.column in columns and f.reading in readings)
        for readings in _LEFT_OUT
    )
    choices = (False, True) if has_encodings else (False,)
    return [LeftOut(dates, choice) for dates in dict.fromkeys(candidates) for choice in choices]


def close_to_best(losses: Sequence[float], constants_loss: float) -> list[int]:
    """Return the best candidate, and then any that the windows cannot tell from it.

    A few windows rank near rivals by luck, and their mean does better than the winner.
    """
    best = min(losses)
    margin = max(0.0, min(0.15 * abs(best), (constants_loss - best) / 2))
    leaders = np.argsort(losses, kind="stable").tolist()[:_MOST_AVERAGED]
    return [i for i in leaders if losses[i] <= best + margin]


def _columns_in_step(data: Dataset) -> set[int]:
    """Return the column that `time` names, and any other dates that rise with it."""
    matrix, (periods, _) = data.matrix, periods_of(data)
    columns = set()
    for j, feature in enumerate(matrix.features):
        column = matrix.schema.columns[feature.column]
        if column.name == data.targets.row_arguments["time"]:
            columns.add(feature.column)
        elif column.kind == "datetime" and feature.reading == "number":
            x, y = matrix.column(j)[data.training_rows].astype(float), periods.astype(float)
            x, y = x - data.mean(x), y - data.mean(y)
            if data.mean(x * y) > _LEAST_CORRELATION * np.sqrt(data.mean(x * x) * data.mean(y * y)):
                columns.add(feature.column)
    return columns
