from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import woodlot


def _table(n_rows, seed):
    rng = np.random.default_rng(seed)
    size, whole = rng.normal(size=n_rows), rng.integers(-3, 4, n_rows)
    town, shop, grade = (rng.integers(n, size=n_rows) for n in (40, 5, 3))
    X = pd.DataFrame(
        {
            "floor area": size,
            "town": pd.Categorical.from_codes(town, [f"town {k}" for k in range(40)]),
            "whole": whole.astype(float),
            "grade": pd.Categorical.from_codes(grade, ["low", "fair", "high"], ordered=True),
            "shop": pd.Categorical.from_codes(shop, [3, 10, 20, 700, 2**40]),
            "flag": rng.random(n_rows) < 0.5,
        }
    )
    # Only later rows lack "whole", and the libraries differ in where they then send it.
    for name in ("floor area", "town", "grade", "shop", *["whole"] * seed):
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
    signal = size + town % 3 + whole / 3 + grade + shop % 2 + X["flag"] + 2 * X["town"].isna()
    return X, signal.to_numpy()


@pytest.fixture(scope="session")
def data():
    """Training rows with their targets, later rows, and both as arrays of numbers and codes."""
    (X, signal), (new, _) = _table(600, 0), _table(400, 1)
    y = {
        "number": np.exp(signal / 4),
        "binary": (signal > 3).astype(int),
        "classes": np.digitize(signal, [2, 4]),
        "numbers": np.c_[signal, -(signal**2)],
        "labels": np.c_[signal > 3, X["flag"]].astype(int),
    }

    def coded(frame):
        columns = (
            column.cat.codes.mask(column.isna()) if column.dtype == "category" else column
            for _, column in frame.items()
        )
        return np.column_stack([column.to_numpy(float) for column in columns])

    unseen = new.assign(town=new["town"].cat.rename_categories({"town 1": "elsewhere"}))
    return SimpleNamespace(X=X, y=y, new=new, unseen=unseen, array=coded(X), new_array=coded(new))


@pytest.fixture
def assert_agrees(tmp_path):
    """Compare the imported estimator, after a save and a load, with the one that it came from."""

    def agrees(source, X, tolerance=1e-12):
        woodlot.import_model(source).save(tmp_path / "imported.woodlot")
        model = woodlot.load(tmp_path / "imported.woodlot")
        if hasattr(source, "predict_proba"):
            ours, theirs = model.predict_proba(X), source.predict_proba(X)
            if isinstance(ours, list) and not isinstance(theirs, list):
                ours = np.column_stack([label[:, 1] for label in ours])
            assert_allclose(ours, theirs, rtol=0, atol=tolerance)
            assert_array_equal(model.predict(X), source.predict(X))
        else:
            assert_allclose(model.predict(X), source.predict(X), rtol=tolerance, atol=tolerance)
        return model

    return agrees


@pytest.fixture(scope="session")
def around():
    """Rows with each column in turn on and beside the values, in float32 and in float64."""

    def rows(X, values):
        single = np.float32(values)
        near = np.r_[single, np.nextafter(single, np.inf), np.nextafter(single, -np.inf)]
        near = np.r_[values, near, (near + np.tile(single, 3).astype(float)) / 2]
        near = np.r_[near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)]
        parts = np.tile(np.resize(X, (len(near), X.shape[1])), (X.shape[1], 1, 1))
        for j, part in enumerate(parts):
            part[:, j] = near
        return np.concatenate(parts)

    return rows
