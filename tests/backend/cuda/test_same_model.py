"""A fit through the stand-in driver gives the CPU's model, bit for bit."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import woodlot as w
from woodlot.cli import main
from woodlot.inspection.device import comparison
from woodlot.inspection.device.cases import Case, random_table
from woodlot.inspection.device.comparison import compare

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"n_estimators": 3, "max_leaf_nodes": 6, "max_bins": 20}


def assert_same(estimator, X, y, **arguments):
    outcome = compare(Case("", estimator, X, y, arguments), "cuda")
    assert outcome.gpu_digest == outcome.cpu_digest, (estimator, list(arguments))


def random_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    n_rows = pick(2, 33, 257, 600, 1500, 2049, 20_001)
    X, signal = random_table(rng, n_rows)
    params = {
        "preset": pick("tuned", "tuned", "textbook"),
        "n_estimators": pick(2, 3),
        "learning_rate": pick(0.1, 1.0),
        "max_leaf_nodes": pick(2, 7, 20, None),
        "max_depth": pick(2, 4) if n_rows > 300 else pick(3, None),
        "min_samples_leaf": pick(1, 5, 40),
        "max_features": pick(1, 0.5, None),
        "max_bins": pick(2, 16, 16, 255, 700),
        "l2_regularization": pick(0.0, 1.0, 50.0),
        "split_gain": pick("newton", "newton", "squared_error"),
        "min_impurity_decrease": pick(0.0, 0.0, 1e-3),
        "random_state": int(rng.integers(1000)),
    }
    params |= pick(
        {"subsample": 1.0}, {"subsample": 0.6}, {"subsample": 0.4, "sampling": "gradient"}
    )
    if n_rows > 100:
        params |= pick({}, {"n_iter_no_change": 1, "n_folds": pick(1, 2)})
    constraints = {"monotonic_cst": {"smooth": -1, "patchy": 1}, "interaction_cst": "pairwise"}
    weights = pick(None, rng.uniform(0.5, 2, n_rows), rng.lognormal(0, 3, n_rows))
    arguments = {"sample_weight": weights}

    kind = pick("number", "number", "amount", "several", "two classes", "classes")
    if kind in ("several", "classes"):
        width = pick(3, 4, 7)
        if kind == "several":
            y = signal[:, None] ** np.arange(1, width + 1)
            return w.GradientBoostingRegressor(**params), X, y, arguments
        y = signal.argsort().argsort() * width // n_rows
        return w.GradientBoostingClassifier(**params), X, y, arguments
    params |= pick({}, constraints)
    arguments |= pick({}, {"offset": rng.normal(size=n_rows) / 3})
    if kind == "two classes":
        return w.GradientBoostingClassifier(**params), X, signal > np.median(signal), arguments
    if kind == "amount":
        estimator = w.GradientBoostingRegressor(loss=pick("poisson", "gamma", "tweedie"), **params)
        return estimator, X, np.exp(signal / 2), arguments
    loss = pick(
        {}, {"loss": "huber"}, {"loss": "absolute_error"}, {"loss": "quantile", "quantile": 0.3}
    )
    return w.GradientBoostingRegressor(**loss, **params), X, signal * pick(1, 1e-9, 1e9), arguments


@pytest.mark.parametrize("seed", range(int(os.environ.get("WOODLOT_RANDOM_CASES", 40))))
def test_a_random_case(driver, seed):
    estimator, X, y, arguments = random_case(np.random.default_rng(seed))
    assert_same(estimator, X, y, **arguments)


@pytest.fixture(scope="module")
def table():
    return random_table(np.random.default_rng(0), 400)


def test_a_default_fit_with_its_folds_early_stopping_and_blend(driver, table):
    X, y = table[0]["smooth", "town"][:150], table[1][:150] > 1
    estimator = w.GradientBoostingClassifier(max_bins=8, learning_rate=0.5, n_iter_no_change=2)
    assert_same(estimator.set_params(max_leaf_nodes=3), X, y)
    assert len(w.describe(estimator.fit(X, y)).candidates) > 2


def test_a_blend_of_several_classes(driver, table):
    X, y = table
    estimator = w.GradientBoostingClassifier(preset="best", n_folds=2, n_iter_no_change=2, **QUICK)
    assert_same(estimator, X, np.digitize(y, [0, 0.7, 1.2, 1.7, 2.5]))


def test_more_columns_than_one_group_holds(driver):
    X = np.random.default_rng(0).normal(size=(300, 70))
    assert_same(w.GradientBoostingRegressor(**QUICK), X, X[:, 5] + X[:, 40] + 2 * X[:, 69])


@pytest.mark.parametrize("n_rows", [9_000, 20_000])
def test_more_categories_and_bins_than_shared_memory_holds(driver, n_rows):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(1500, size=n_rows), rng.normal(size=n_rows)]
    y = X[:, 0] % 2 + (X[:, 1] > 1.5) + rng.normal(size=n_rows)
    settings = {"n_estimators": 1, "max_depth": 2, "max_bins": 9_000, "categorical_features": [0]}
    assert_same(w.GradientBoostingRegressor(preset="textbook", **settings), X, y)


def test_more_leaves_than_shared_memory_holds(driver):
    X = np.random.default_rng(0).integers(40, size=(2_500, 2))
    estimator = w.GradientBoostingRegressor(preset="textbook", n_estimators=1, max_depth=None)
    assert_same(estimator, X, X @ [40, 1])
    assert estimator.fit(X, X @ [40, 1]).estimators_[0, 0].get_n_leaves() > 1_024


def test_no_column_can_be_split(driver):
    assert_same(w.GradientBoostingRegressor(**QUICK), np.ones((50, 2)), np.arange(50.0))


def test_huber_loss_with_mostly_exact_rows(driver, table):
    X, y = table
    assert_same(w.GradientBoostingRegressor(loss="huber", **QUICK), X, y * (y > 3))


def test_one_very_heavy_row(driver, table):
    estimator = w.GradientBoostingRegressor(n_iter_no_change=2, n_folds=2, **QUICK)
    assert_same(estimator, *table, sample_weight=np.r_[1e4, np.ones(399)])


def test_time_validation_rows_and_a_scorer(driver, table):
    X, y = table
    stopping = w.GradientBoostingRegressor(n_iter_no_change=2, **QUICK)
    assert_same(stopping, X, y, X_val=X[:50], y_val=y[:50])
    assert_same(stopping.set_params(n_folds=2, scoring="neg_median_absolute_error"), X, y)
    stopping.set_params(preset="textbook", scoring="loss", trend=True)
    assert_same(stopping, X.with_row_index("day"), y, time="day")


@pytest.mark.parametrize("megabytes", [2, 3])
def test_a_card_with_little_memory_gives_the_same_model(driver, monkeypatch, table, megabytes):
    """Its trees grow one after another, and lose histograms that they would have subtracted."""
    estimator = w.GradientBoostingRegressor(n_estimators=1, n_folds=2, max_leaf_nodes=40)
    start = driver.stand_in_waits()
    assert_same(estimator, *table)
    with_room = driver.stand_in_waits() - start
    monkeypatch.setenv("STAND_IN_MEMORY", str(megabytes * 1_000_000))
    assert_same(estimator, *table)
    assert driver.stand_in_waits() - start > 2 * with_room


def test_a_warm_start_may_change_device(driver, table):
    def twice(first, second):
        model = w.GradientBoostingRegressor(warm_start=True, device=first, **QUICK).fit(*table)
        return model.set_params(n_estimators=5, device=second).fit(*table).predict(table[0])

    assert_array_equal(twice("cpu", "cuda"), twice("cuda", "cpu"))


def test_a_checkpoint_may_change_device_and_the_held_out_scores_come_back(driver, table, tmp_path):
    def fit(device, **arguments):
        settings = {"n_folds": 2, "n_iter_no_change": 3, "device": device} | QUICK
        return w.GradientBoostingRegressor(**settings).fit(*table, **arguments)

    fit("cpu", checkpoint=tmp_path / "rounds", callbacks=[lambda _: True])
    resumed, whole = fit("cuda", checkpoint=tmp_path / "rounds"), fit("cpu")
    assert_array_equal(resumed.predict(table[0]), whole.predict(table[0]))
    assert_array_equal(resumed.oof_prediction_, whole.oof_prediction_)


def test_fits_on_several_threads(driver, table):
    def predictions(device):
        return w.GradientBoostingRegressor(device=device, **QUICK).fit(*table).predict(table[0])

    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(predictions, ["cuda"] * 3)), [predictions("cpu")] * 3)


def test_the_model_file_is_the_same_and_needs_no_gpu(driver, table, tmp_path):
    models = {
        d: w.GradientBoostingRegressor(device=d, **QUICK).fit(*table) for d in ("cpu", "cuda")
    }
    for device, model in models.items():
        model.save(tmp_path / f"{device}.woodlot")
    assert (tmp_path / "cpu.woodlot").read_bytes() == (tmp_path / "cuda.woodlot").read_bytes()
    assert w.load(tmp_path / "cuda.woodlot").device == "cpu"

    waits = driver.stand_in_waits()
    assert repr(w.trace(models["cuda"], *table)) == repr(w.trace(models["cpu"], *table))
    assert driver.stand_in_waits() == waits


def test_train_on_the_command_line(driver, tmp_path, capsys):
    def train(*flags):
        settings = [f"--set={name}={value}" for name, value in QUICK.items()]
        arguments = ["examples/penguins.csv", "--target=species", f"--out={tmp_path / 'm.woodlot'}"]
        assert main(["train", *arguments, "--json", *settings, *flags]) == 0
        return (tmp_path / "m.woodlot").read_bytes(), json.loads(capsys.readouterr().out)["score"]

    waits = driver.stand_in_waits()
    assert train("--device", "cuda:0") == train()
    assert driver.stand_in_waits() > waits


def test_check_device_finds_the_driver_as_a_user_would(library):
    command = [sys.executable, "-m", "woodlot", "check-device", "--rows", "50"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(library.parent)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("Emulated card 0, compute capability 7.5, driver for CUDA 12.0.")
    assert "50 rows, 28 columns" in done.stdout
    assert done.stdout.endswith("All 27 models are the same, bit for bit.\n")


def test_check_device_fails_if_a_model_differs(driver, table, monkeypatch, capsys):
    def drifting_loss(y, raw_score, calls=[]):  # noqa: B006
        calls.append(1)
        return raw_score - y + len(calls), np.ones_like(y)

    case = Case(
        "a loss that drifts", w.GradientBoostingRegressor(loss=drifting_loss, **QUICK), *table
    )
    monkeypatch.setattr(comparison, "cases", lambda: [case])
    assert main(["check-device", "--rows", "0"]) == 1
    assert "DIFFERS" in capsys.readouterr().out
