"""Faults planted in the kernels, which the emulator or the check on first use must catch."""

import ctypes
import re
from itertools import count

import numpy as np
import pytest

import woodlot as w
from woodlot._core import kernel_sources
from woodlot.backend.cuda import cards
from woodlot.inspection.device.cases import random_table

RACE, OUT_OF_BOUNDS = "a race between threads", "an access out of bounds"
OTHER_TREES = "does not grow the same trees as the CPU"

# Each is a pattern of an expression, what takes its place, and the error that must follow.
FAULTS = [
    (r"__syncthreads\(\)", "void()", RACE),
    (r"__syncwarp\(\)", "void()", RACE),
    (r"atomicAdd\((.*), (.*\)|size)\)(?=;| :)", r"(*(\1) += \2) - (\2)", RACE),
    (r"atomicMax\((.*), (.*)\)(?=;)", r"*(\1) = std::max(*(\1), \2)", RACE),
    (r"(?<=task\.leaves\[)row(?=\] = ~node)", "row + 1", OUT_OF_BOUNDS),
    (r"(?<=halves\[)1(?=\] =)", "row + 1 < a.n_rows ? 1 : 2", OUT_OF_BOUNDS),
    (r"(?<=shared\.clear\()n_copies \* n_sums", "kSharedLeafSums + 1", OUT_OF_BOUNDS),
    (
        r"warp_sum\(term\)",
        "leads_warp() ? warp_sum(term) : __ballot_sync(~0U, 1, 1)",
        "different lines",
    ),
    (r"task\.steps\[task\.leaves\[row\]\]", "float(task.steps[task.leaves[row]])", OTHER_TREES),
    (r"entry\.value\(\)", "entry.value() | 1", OTHER_TREES),
]


def plant(sources):
    """Put each fault behind a test of the environment. Return their places and errors."""
    numbers, planted = count(1), {}
    for name in [name for name in sources if name.startswith("cuda/")]:
        for pattern, fault, error in FAULTS:

            def either(match, name=name, fault=fault, error=error):
                line = match.string.count("\n", 0, match.start()) + 1
                planted[number := next(numbers)] = f"{name}:{line}: {match[0]}", error
                return f"(emulator::is_planted({number}) ? ({match.expand(fault)}) : ({match[0]}))"

            sources[name] = re.sub(pattern, either, sources[name])
    return planted


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_planted_fault_is_caught(build_stand_in, use_driver, monkeypatch):
    sources = kernel_sources()
    assert all(re.search(pattern, "".join(sources.values())) for pattern, _, _ in FAULTS)
    planted = plant(sources)
    library = build_stand_in(sources=sources)
    X, y = random_table(np.random.default_rng(0), 500)

    def outcome(number):
        monkeypatch.setenv("STAND_IN_FAULT", str(number))
        handle = use_driver(ctypes.CDLL(library))
        try:
            cards.open_card("cuda")
            w.GradientBoostingRegressor(n_estimators=1, device="cuda").fit(X, y)
        except w.DeviceError as error:
            return str(error)
        finally:
            assert handle.stand_in_held() == 0
        return "no error"

    assert outcome(0) == "no error"
    found = {place: (error, outcome(number)) for number, (place, error) in planted.items()}
    assert {place: got for place, (error, got) in found.items() if error not in got} == {}
