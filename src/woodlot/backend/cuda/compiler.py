"""Compiling the kernels with NVRTC, the run-time compiler of NVIDIA's own PyPI package."""

import ctypes
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from woodlot._core import DeviceError, kernel_sources
from woodlot.extras import needing

MAIN_SOURCE = "cuda/kernels/all.cu"
_OLDEST = 75
_OPTIONS = (
    "--std=c++20",
    "--device-as-default-execution-space",
    "--device-int128",
    # Each of these keeps the arithmetic the same as the CPU's.
    "--fmad=false",
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
)


@cache
def kernels_for(capability: int) -> bytes:
    """Return the kernels for a card of this compute capability, such as 75 for sm_75.

    Machine code runs on every driver for CUDA 12 or later. A card that the compiler does not know
    gets PTX, which its newer driver compiles.
    """
    nvrtc, count = _nvrtc(), ctypes.c_int()
    nvrtc.nvrtcGetNumSupportedArchs(ctypes.byref(count))
    known = (ctypes.c_int * count.value)()
    nvrtc.nvrtcGetSupportedArchs(known)
    if capability in known[:]:
        return _compile(f"sm_{capability}", "CUBIN")
    return _compile(f"compute_{_OLDEST}", "PTX")


def _compile(architecture: str, form: Literal["CUBIN", "PTX"]) -> bytes:
    nvrtc, program, headers = _nvrtc(), ctypes.c_void_p(), kernel_sources()
    main, options = headers.pop(MAIN_SOURCE), [*_OPTIONS, f"--gpu-architecture={architecture}"]
    texts, names = _strings(headers.values()), _strings(headers)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), main.encode(), None, len(names), texts, names)

    def output(name: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{name}")(program, buffer)
        return buffer.raw

    try:
        if status := nvrtc.nvrtcCompileProgram(program, len(options), _strings(options)):
            log = output("ProgramLog").decode(errors="replace").strip("\0\n")
            raise DeviceError(f"NVRTC could not compile the kernels (error {status}). {log}")
        return output(form)
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@cache
def _nvrtc() -> ctypes.CDLL:
    with needing("cuda"):
        folder = Path(import_module("nvidia.cuda_nvrtc.lib").__path__[0])
    # The compiler opens this library by its name alone, so it must be loaded already.
    for builtins in folder.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def _strings(texts: Iterable[str]) -> Any:
    encoded = [text.encode() for text in texts]
    return (ctypes.c_char_p * len(encoded))(*encoded)
