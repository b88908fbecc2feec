"""The pairs of columns whose effects depend most on each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table

_MOST_COLUMNS = 40
"""The number of columns, by highest gain, that are searched. A strong pair has much gain."""
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Pair:
    """Two columns that interact.

    Attributes
    ----------
    first, second
        The names of the two columns.
    strength
        The mean size of their whole interaction, on the raw score's scale, averaged over any
        classes or outputs.
    """

    first: str
    second: str
    strength: float


def strongest_pairs(predictor: Predictor, table: Table, most: int = 5) -> list[Pair]:
    """Return the strongest pairs, in little memory. A model that is no sum of trees has none."""
    model = predictor.model
    if model.combine not in ("sum", "mean") or not table.n_rows:
        return []
    columns = sorted(np.argsort(-model.gain_by_column(), kind="stable")[:_MOST_COLUMNS].tolist())
    step = max(1, _CELLS_AT_ONCE // (len(columns) ** 2 * model.n_outputs))
    sizes = np.zeros((len(columns), len(columns)))
    for rows in np.split(np.arange(table.n_rows), range(step, table.n_rows, step)):
        sizes += pair_strengths(predictor.shap_interactions(table.take(rows), columns))
    return ranked_pairs(sizes / table.n_rows, [model.schema.names[j] for j in columns], most)


def pair_strengths(values: Floats) -> Floats:
    """Sum each pair's size over the rows. `values` has halves by row, two columns and output."""
    sizes = np.zeros(values.shape[1:])
    for row in values:  # The array is too large to copy.
        sizes += np.abs(row)
    return 2 * sizes.mean(axis=2)


def ranked_pairs(strengths: Floats, names: Sequence[str], most: int) -> list[Pair]:
    # What is left of terms that cancel is rounding, not interaction.
    firsts, seconds = np.nonzero(np.triu(strengths, 1) > 1e-9 * strengths.max())
    order = np.argsort(-strengths[firsts, seconds], kind="stable")[:most]
    pairs = zip(firsts[order].tolist(), seconds[order].tolist(), strict=True)
    return [Pair(names[a], names[b], float(strengths[a, b])) for a, b in pairs]
