import os
from contextlib import closing
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from reference import runtimes

import woodlot

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

NO_TIME = np.iinfo(np.int64).min


def _mixed_table(n_rows, seed):
    """Every kind of column, with missing values, and a signal to which each contributes."""
    rng = np.random.default_rng(seed)
    size, town = rng.normal(size=n_rows), rng.integers(0, 20 + 3 * seed, n_rows)
    colour, flag = rng.integers(0, 4, n_rows), rng.random(n_rows) < 0.5
    seconds = rng.integers(-3000 * 86_400, 3000 * 86_400, n_rows)
    when = [datetime(1970, 1, 1) + timedelta(seconds=int(s)) for s in seconds]
    hour, wait = rng.integers(0, 24, n_rows), rng.integers(-50, 50, n_rows)
    signal = size + town % 3 + (colour == 2) + flag + hour / 12 + wait / 40
    signal += [(w.weekday() > 4) + (w.month > 6) + (w.hour > 12) for w in when]
    size[:6] = np.inf, -np.inf, np.inf, -np.inf, 1e300, -1e300
    columns = {
        "size": size.tolist(),
        "town": [f"town {t}" for t in town],
        "colour": [["red", "grün", "青", "a b"][c] for c in colour],
        "flag": flag.tolist(),
        "when": when,
        "clock": [time(int(h), 30) for h in hour],
        "wait": [timedelta(minutes=int(w)) for w in wait],
    }
    incomplete = {k: [None if rng.random() < 0.08 else x for x in v] for k, v in columns.items()}
    return pl.DataFrame(incomplete), signal


@pytest.fixture(scope="session")
def mixed():
    """Training rows, their signal, and other rows with some unseen categories."""
    return *_mixed_table(300, 0), _mixed_table(300, 1)[0]


@pytest.fixture(scope="session")
def target_for():
    def target(task, signal):
        if task == "regression":
            return np.exp(signal / 4)
        shares = [0.5] if task == "binary" else [0.3, 0.6]
        return np.digitize(signal, np.quantile(signal, shares))

    return target


def _as_input(series, onnx_type):
    if onnx_type == "tensor(string)":
        return series.cast(pl.String).fill_null("")
    if onnx_type == "tensor(double)":
        return series.cast(pl.Float64)
    if series.dtype == pl.Time:
        return (series.cast(pl.Int64) // 1000).fill_null(NO_TIME)
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds().fill_null(NO_TIME)
    return series.dt.epoch("us").fill_null(NO_TIME)


@pytest.fixture
def session_of(tmp_path):
    """Exports a model, holds the file to ONNX's own rules, and opens it."""
    import onnx
    import onnxruntime

    def session(model):
        path = tmp_path / "model.onnx"
        woodlot.export(model, path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(path, options)

    return session


@pytest.fixture(scope="session")
def run():
    """Feeds a polars frame to a session as the manual says, with no help from Woodlot."""

    def outputs(session, frame, runtime=None):
        feed = {i.name: _as_input(frame[i.name], i.type) for i in session.get_inputs()}
        return (runtime or session).run(
            None, {name: x.to_numpy()[:, None] for name, x in feed.items()}
        )

    return outputs


@pytest.fixture
def assert_agrees(session_of, run):
    def agrees(model, frame):
        session = session_of(model)
        outputs = run(session, frame)
        if hasattr(model, "classes_"):
            np.testing.assert_allclose(outputs[1], model.predict_proba(frame), rtol=0, atol=1e-12)
            np.testing.assert_array_equal(outputs[0], model.predict(frame))
        else:
            np.testing.assert_allclose(outputs[0], model.predict(frame), rtol=1e-12, atol=1e-12)
        return session

    return agrees


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request, tmp_path):
    with _opened(request.param, tmp_path) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "c"])
def runtime(request, tmp_path):
    with _opened(request.param, tmp_path) as opened:
        yield opened


def _opened(name, folder):
    """If a server is named, as it is in the gate, a failure to reach it fails the test."""
    if name == "postgres" and not os.environ.get(runtimes.SERVER_VARIABLE):
        pytest.skip(f"{runtimes.SERVER_VARIABLE} names no PostgreSQL server.")
    return closing(runtimes.RUNTIMES[name](folder))
