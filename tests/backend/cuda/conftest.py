"""A stand-in for NVIDIA's driver, through which the real driver layer runs emulated kernels."""

import ctypes
import os
import sys

import pytest
from stand_in.build import build, build_driver

from woodlot.backend.cuda import cards

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]


@pytest.fixture(scope="session")
def build_stand_in(tmp_path_factory):
    driver = build_driver(tmp_path_factory.mktemp("driver"))
    return lambda **options: build(tmp_path_factory.mktemp("stand_in"), driver, **options)


@pytest.fixture(scope="session")
def library(build_stand_in):
    return build_stand_in()


@pytest.fixture(scope="session")
def loaded(library):
    return ctypes.CDLL(library)


@pytest.fixture
def use_driver(monkeypatch):
    """Return a function that makes a library the driver. A new handle opens new cards."""

    def use(handle):
        process = os.getpid()
        handle.stand_in_held.restype = handle.stand_in_waits.restype = ctypes.c_int64
        monkeypatch.setattr(cards, "_driver", lambda: (handle, process))
        return handle

    return use


@pytest.fixture
def driver(use_driver, loaded):
    """The stand-in, with its card open. No test may leave anything on it."""
    use_driver(loaded)
    cards.open_card("cuda")
    yield loaded
    assert loaded.stand_in_held() == 0


@pytest.fixture
def unopened_driver(use_driver, library):
    return use_driver(ctypes.CDLL(library))
