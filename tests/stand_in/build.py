"""Builds a stand-in for NVIDIA's driver, which runs the installed Woodlot's kernels on the CPU.

    python tests/stand_in/build.py FOLDER [--unchecked]
    LD_LIBRARY_PATH=FOLDER python script.py

It needs GCC and Woodlot's `test` extra. With --unchecked it is several times faster, but it finds
no races and no accesses out of bounds.
"""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from woodlot._core import kernel_sources
from woodlot.backend.cuda.compiler import MAIN_SOURCE

HERE = Path(__file__).resolve().parent
COMPILER = ["g++", "-std=c++20", "-fPIC", "-fvisibility=hidden", "-Wall"]
SAME_ARITHMETIC = ["-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
CHECKS = ["-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"]


def build_driver(folder):
    """Compile all but the kernels, and return the object file."""
    folder.mkdir(parents=True, exist_ok=True)
    headers = Path(import_module("nvidia.cuda_runtime.include").__path__[0])
    whole = "".join(f'#include "{name}.cpp"\n' for name in ("threads", "memory", "driver"))
    includes = [f"-I{HERE}", f"-I{HERE.parents[1] / 'cpp'}", f"-isystem{headers}"]
    command = [*COMPILER, "-O2", *includes, "-c", "-xc++", "-", "-o", folder / "driver.o"]
    subprocess.run(command, input=whole, text=True, check=True)
    return folder / "driver.o"


def build(folder, driver, sources=None, is_checked=True):
    """Compile the kernels, or these changed sources of them, and return the library."""
    for name, text in (sources or kernel_sources()).items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_text(text, encoding="utf-8")
    options = ["-O1", *CHECKS] if is_checked else ["-O2", "-DUNCHECKED"]
    options += ["-nostdinc", f"-I{folder / 'source'}", "-Wno-unknown-pragmas", *SAME_ARITHMETIC]
    options += ["-DFOR_KERNELS", "-include", HERE / "builtins.hpp"]
    main, kernels = folder / "source" / MAIN_SOURCE, folder / "kernels.o"
    subprocess.run([*COMPILER, *options, "-c", "-xc++", main, "-o", kernels], check=True)
    library = folder / "libcuda.so.1"
    subprocess.run(
        [*COMPILER, "-shared", "-Wl,-z,defs", driver, kernels, "-o", library], check=True
    )
    return library


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--unchecked"]):
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    print(build(folder, build_driver(folder), is_checked=not sys.argv[2:]))
