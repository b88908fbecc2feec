"""Seeded random tables, as NumPy arrays whose categories are whole numbers."""

from dataclasses import dataclass

import numpy as np


@dataclass
class RandomTable:
    X: np.ndarray
    categories: list[int]
    signal: np.ndarray
    """A noisy function of the columns, with mean 0 and spread 1."""
    weights: np.ndarray

    def target(self, n_classes):
        """Return the signal itself for 0 classes, and otherwise classes of unequal size."""
        if not n_classes:
            return self.signal
        shares = (np.arange(1, n_classes) / n_classes) ** 0.8
        return np.searchsorted(np.quantile(self.signal, shares), self.signal)


def random_table(seed, n_rows, numbers=(3, 12, 40, 200), levels=(2, 7), gaps=0.1, usual=0.0):
    """Make columns with these counts of numbers and of levels. Every other one has missing values.

    In all columns but the first, a share `usual` of the rows hold one value.
    """
    rng = np.random.default_rng(seed)
    columns, signal = [], np.zeros(n_rows)
    for j, n_values in enumerate([*numbers, *levels]):
        codes = rng.integers(n_values, size=n_rows)
        codes[rng.random(n_rows) < gaps * (j % 2)] = n_values
        codes[rng.random(n_rows) < usual * (j > 0)] = rng.integers(n_values + 1)
        is_number = j < len(numbers)
        values = np.sort(rng.normal(size=n_values)) if is_number else np.arange(n_values)
        effects = np.sin(2 * values + j) if is_number else rng.normal(size=n_values) / 2
        effect = np.append(effects, rng.normal())[codes]
        signal += effect * np.where(signal > 0, 1.0, 0.5)
        columns.append(np.append(values, np.nan)[codes])
    signal += rng.normal(size=n_rows) * signal.std() / 2
    return RandomTable(
        np.column_stack(columns),
        list(range(len(numbers), len(columns))),
        (signal - signal.mean()) / signal.std(),
        rng.uniform(0.3, 3.0, n_rows),
    )
