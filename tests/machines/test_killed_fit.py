"""A fit with a checkpoint, in a process that is killed or whose disk is full."""

import os
import resource
import signal
import threading
import time
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from checkpoints.fits import fitted, saved
from machines.child import in_child, limit

from woodlot.checkpoints import checkpoint

LONGER = {
    "blend": {"learning_rate": 0.1, "n_iter_no_change": 10},
    "extra trees": {"n_estimators": 300},
}


def fit_until_killed(name, path, size):
    """Send SIGKILL as soon as the file has this size, which is often in the middle of a write."""

    def watch():
        while not path.exists() or path.stat().st_size < size:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGKILL)

    checkpoint.SECONDS_BETWEEN_WRITES = 0.005
    (watcher := threading.Thread(target=watch)).start()
    fitted(name, path, **LONGER[name], n_jobs=1 + size % 2)
    watcher.join()


@pytest.mark.parametrize("name", LONGER)
def test_five_kills(name, tmp_path):
    expected, path = saved(fitted(name, **LONGER[name]), tmp_path), tmp_path / "fit.checkpoint"
    fitted(name, whole := tmp_path / "whole", **LONGER[name])
    for share in np.sort(np.random.default_rng(0).uniform(0, 0.95, 5)):
        with pytest.raises(BrokenProcessPool):
            in_child(fit_until_killed, name, path, int(share * whole.stat().st_size))
    assert saved(fitted(name, path, **LONGER[name]), tmp_path) == expected


def fit_on_small_disks(path, started, size):
    with limit(resource.RLIMIT_FSIZE, 100), pytest.raises(OSError, match=path.name):
        fitted("forest", path)
    assert not list(path.parent.glob(".woodlot*"))
    assert not path.exists()
    with (
        limit(resource.RLIMIT_FSIZE, size + 999),
        pytest.warns(match="cannot be written") as caught,
    ):
        model = fitted("forest", started)
    assert len(caught) == 1
    return model


def test_a_full_disk_does_not_end_the_fit(tmp_path):
    expected, path = saved(fitted("forest"), tmp_path), tmp_path / "fit.checkpoint"
    fitted("forest", path, {"callbacks": [lambda result: result.number == 3]})
    before = path.read_bytes()
    path.rename(started := tmp_path / "started")
    assert saved(in_child(fit_on_small_disks, path, started, len(before)), tmp_path) == expected
    assert started.read_bytes() == before
    assert saved(fitted("forest", started), tmp_path) == expected
