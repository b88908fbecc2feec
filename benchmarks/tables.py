"""The tables that the benchmarks run on, and the loss by which models are compared."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split


@dataclass(frozen=True)
class Split:
    task: str
    X: object
    y: np.ndarray
    X_test: object
    y_test: np.ndarray

    def loss(self, answers):
        """Return the RMSE for regression, or the log loss with probabilities clipped at 1e-6."""
        if self.task == "regression":
            return float(np.sqrt(np.mean((answers - self.y_test) ** 2)))
        probabilities = answers[np.arange(len(answers)), self.y_test]
        return float(-np.log(np.maximum(probabilities, 1e-6)).mean())

    def recoded(self, categories):
        """Convert dates to days, and categories to "category", "text" or "codes", for a peer."""
        if isinstance(self.X, np.ndarray):
            return self
        both = pd.concat([self.X, self.X_test])
        both = pd.DataFrame({f"c{j}": _recode(both[c], categories) for j, c in enumerate(both)})
        return replace(self, X=both[: len(self.y)], X_test=both[len(self.y) :])

    def filled(self):
        """Replace missing values by the training medians, for a peer that cannot take them."""
        if isinstance(self.X, np.ndarray):
            return self
        medians = self.X.median()
        return replace(self, X=self.X.fillna(medians), X_test=self.X_test.fillna(medians))


def _recode(column, categories):
    if pd.api.types.is_datetime64_any_dtype(column):
        return (column - column.min()).dt.total_seconds().to_numpy() / 86_400
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    codes = column.astype("category").cat.codes.to_numpy()
    if categories == "text":
        return codes.astype(str)
    return (
        codes if categories == "codes" else pd.Categorical.from_codes(codes, range(codes.max() + 1))
    )


def catalogue(folder):
    """Read each table's name, task and target from datasets.json. Its rows are in NAME.parquet."""
    return {entry["name"]: entry for entry in json.loads(Path(folder, "datasets.json").read_text())}


def real(folder, name, seed=0, most_rows=None):
    """Read a real table, with three quarters of its rows for training and the rest for testing."""
    entry = catalogue(folder)[name]
    X = pd.read_parquet(Path(folder, f"{name}.parquet"))
    y = X.pop(entry["target"]).to_numpy()
    of_classes = entry["task"] != "regression"
    y = np.unique(y, return_inverse=True)[1] if of_classes else y.astype(float)
    n = min(len(X), most_rows or len(X))
    X, X_test, y, y_test = train_test_split(
        X,
        y,
        train_size=n * 3 // 4,
        test_size=n // 4,
        random_state=seed,
        stratify=y if of_classes else None,
    )
    return Split(entry["task"], X, y, X_test, y_test)


def synthetic(n_rows, n_columns=28, task="binary", n_classes=2, n_test=100_000):
    """Make normal float32 columns, and a noisy target from products, sines and absolute values."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows + n_test, n_columns), np.float32)
    signal = rng.logistic(size=len(X)).astype(np.float32) * 0.7
    for j in range(0, 24, 4):
        a, b, c, d = (X[:, (j + i) % n_columns] for i in range(4))
        signal += (0.6 * a * b + np.sin(2 * c) + 0.7 * (abs(d) - 0.8) + 0.3 * a) / (1 + j / 8)
    y = signal.astype(float)
    if task != "regression":
        y = np.quantile(signal[:10_000], np.arange(1, n_classes) / n_classes).searchsorted(signal)
    return Split(task, X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])
