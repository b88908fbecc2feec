"""The same model and predictions, bit for bit, whatever the threads and the instruction set."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from reference.digests import FITS, digest

from woodlot import _core

LEVELS = ["portable", "avx2", "avx512"]


@cache
def on_one_thread(name):
    return digest(name, 1)


def run_python(level, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"WOODLOT_SIMD": level},
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.mark.parametrize("name", FITS)
def test_on_one_two_and_five_threads(name):
    assert digest(name, 2) == digest(name, 5) == on_one_thread(name)


@pytest.mark.parametrize("level", [level for level in LEVELS if level != _core.simd()])
def test_on_each_instruction_set(level):
    child = run_python(level, "-m", "reference.digests")
    assert child.returncode == 0, child.stderr
    answer = json.loads(child.stdout)
    if LEVELS.index(answer["simd"]) < LEVELS.index(level):
        pytest.skip(f"This processor has no {level}.")
    assert answer == {"simd": level, "digests": {name: on_one_thread(name) for name in FITS}}


def test_an_unknown_instruction_set_is_refused():
    child = run_python("sse9", "-c", "import woodlot._core")
    assert "WOODLOT_SIMD must be portable, avx2 or avx512, not 'sse9'" in child.stderr
