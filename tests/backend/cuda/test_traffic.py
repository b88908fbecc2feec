"""How often the host waits for the card, and what crosses the bus."""

import ctypes
from importlib import import_module

import numpy as np
import pytest
from reference.internals import fit_result

import woodlot as w


def test_waits_and_bytes_of_a_large_table(build_stand_in, use_driver, monkeypatch):
    use_driver(ctypes.CDLL(build_stand_in(is_checked=False)))
    monkeypatch.syspath_prepend("benchmarks")
    traffic = import_module("gpu").traffic
    for leaves, most_waits in (31, 16), (255, 28):
        small, large = (traffic(n_rows, leaves, 1) for n_rows in (200_000, 1_000_000))
        assert large["waits"] <= most_waits
        for name in "bytes_sent", "bytes_fetched":
            assert large[name] < 1.5 * small[name]


@pytest.fixture
def count(driver):
    X = np.random.default_rng(0).normal(size=(400, 3))

    def traffic(**params):
        model = w.GradientBoostingRegressor(max_leaf_nodes=6, max_bins=16, device="cuda", **params)
        waits = driver.stand_in_waits()
        counted = fit_result(model, X, X[:, 0] * X[:, 1]).trained.data.device.traffic()
        return counted | {"seen by the driver": driver.stand_in_waits() - waits}

    return traffic


def test_the_driver_sees_the_waits_that_are_counted(count):
    counted = count(n_estimators=5)
    assert counted["waits"] == counted["seen by the driver"]


def test_folds_share_their_launches(count):
    one, five = (count(n_estimators=10, n_folds=n) for n in (1, 5))
    assert five["launches"] < 1.5 * one["launches"]
    assert five["waits"] < 1.5 * one["waits"]
