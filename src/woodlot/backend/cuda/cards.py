"""Opening a card once in each process, and lending it to a fit."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from threading import Lock

from woodlot._core import Card, Device, DeviceError
from woodlot.backend.cuda.compiler import kernels_for
from woodlot.backend.cuda.first_use import find_difference

__all__ = ["Card", "Device", "DeviceError", "open_card", "open_device"]

DRIVER = "libcuda.so.1"
_OPENING = Lock()


@contextmanager
def open_device(name: str) -> Iterator[Device | None]:
    """Give the device that a fit trains on, or None for the CPU.

    Its memory is freed on leaving, even if a traceback still holds the fit's objects.
    """
    if name == "cpu":
        yield None
    else:
        with closing(Device(open_card(name))) as device:
            yield device


def open_card(name: str) -> Card:
    """Return the card "cuda" or "cuda:N", provided that it grows the same trees as the CPU."""
    driver, process = _driver()
    if process != os.getpid():
        raise DeviceError(
            "This process was forked from one that had used the GPU, and CUDA does not work in "
            "such a process. Start new processes with the 'spawn' method."
        )
    with _OPENING:
        card = _loaded_card(driver, int(name.partition(":")[2] or 0))
        difference = _difference_from_cpu(card)
    if difference:
        raise DeviceError(
            f"{card.name} does not grow the same trees as the CPU, so Woodlot will not use it. "
            f"They differ in {difference}. Train on the CPU, and please report this."
        )
    return card


@cache
def _driver() -> tuple[ctypes.CDLL, int]:
    """Return the driver's library, and the process that loaded it."""
    try:
        return ctypes.CDLL(DRIVER), os.getpid()
    except OSError:
        raise DeviceError(
            f"There is no NVIDIA driver here: {DRIVER} cannot be loaded. Training on a GPU needs "
            "Linux, and a driver for CUDA 12 or later. Otherwise, train on the CPU."
        ) from None


@cache
def _loaded_card(driver: ctypes.CDLL, number: int) -> Card:
    def address_of(function: str) -> int:
        return ctypes.cast(getattr(driver, function, 0), ctypes.c_void_p).value or 0

    card = Card(address_of, number)
    card.load(kernels_for(card.capability))
    return card


@cache
def _difference_from_cpu(card: Card) -> str | None:
    with closing(Device(card)) as device:
        return find_difference(device)
