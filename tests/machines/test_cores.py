"""How many threads `n_jobs` comes to."""

import os

import joblib
import pytest
from machines.child import count_threads as threads_of_process
from machines.child import in_child
from machines.models import estimator, table
from machines.test_processes import forked

from woodlot.backend import threads
from woodlot.backend.threads import count_threads


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Pretend to be a machine of 64 cores, with the given cgroup files in place of Linux's."""

    def make(cgroups="0::/\n", files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        if cgroups is not None:
            (tmp_path / "cgroups").write_text(cgroups)

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "_PROCESS_CGROUPS", tmp_path / "cgroups")
    monkeypatch.setattr(threads, "_ALL_CGROUPS", tmp_path)
    threads._cores.cache_clear()
    yield make
    threads._cores.cache_clear()


@pytest.mark.parametrize(
    ("share", "expected"),
    [("1", 1), ("4", 4), (" 4,2", 4), ("100", 64), ("0", 64), ("", 64), ("-3", 64), ("all", 64)],
)
def test_a_negative_number_counts_from_omp_num_threads(machine, monkeypatch, share, expected):
    machine()
    assert count_threads(-1) == 64
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    found = [count_threads(n_jobs) for n_jobs in (-1, -2, 6, None)]
    assert found == [expected, max(1, expected - 1), 6, 1]


@pytest.mark.parametrize(
    ("cgroups", "files", "expected"),
    [
        ("0::/a/b\n", {"a/b/cpu.max": "250000 100000\n", "a/cpu.max": "max 100000\n"}, 3),
        ("0::/a/b/c\n", {"a/b/cpu.max": "800000 100000\n", "a/cpu.max": "100000 50000\n"}, 2),
        ("0::/a:b\n", {"a:b/cpu.max": "1000 100000\n", "other/cpu.max": "max 100000\n"}, 1),
        ("0::/a\n", {"other/cpu.max": "100000 100000\n"}, 64),
        (
            "4:memory:/x\n2:cpu,cpuacct:/a/b\n0::/\n",
            {
                "cpu,cpuacct/a/b/cpu.cfs_quota_us": "-1\n",
                "cpu,cpuacct/a/b/cpu.cfs_period_us": "100000\n",
                "cpu,cpuacct/a/cpu.cfs_quota_us": "500000\n",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000\n",
            },
            5,
        ),
        (None, {}, 64),
    ],
    ids=["innermost", "above", "a fraction", "another's", "version 1", "not Linux"],
)
def test_the_least_quota_of_nested_cgroups(machine, cgroups, files, expected):
    machine(cgroups, files)
    assert count_threads(-1) == expected


def count_on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return count_threads(-1)


def count_then_fork():
    os.environ.pop("OMP_NUM_THREADS", None)
    return count_threads(-1), forked(count_on_one_core)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="It needs cores to take away.")
def test_a_forked_child_counts_its_own_cores():
    parent, child = in_child(count_then_fork)
    assert parent > child == 1


def threads_started_with_a_share_of_one():
    os.environ["OMP_NUM_THREADS"], before = "1", threads_of_process()
    X, y = table()
    estimator("forest", n_jobs=-1).fit(X, y).predict(X)
    return threads_of_process() - before


def test_a_share_of_one_starts_no_thread():
    assert in_child(threads_started_with_a_share_of_one) == 0


def test_a_request_for_more_threads_than_cores_gets_the_cores(monkeypatch):
    assert count_threads(1000) == 8
    monkeypatch.delenv("WOODLOT_THREAD_LIMIT")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert count_threads(1000) == count_threads(-1)
