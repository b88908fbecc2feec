"""The optional dependencies."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

REQUIREMENTS = {
    "plot": ["matplotlib>=3.9"],
    "onnx": ["onnx>=1.17", "onnxruntime>=1.21", "psutil>=5.9"],
    "treelite": ["treelite>=4.8", "psutil>=5.9"],
    "cuda": ["nvidia-cuda-nvrtc-cu12>=12.0; sys_platform == 'linux'"],
    "dask": ["dask[dataframe,distributed]>=2026.1.1,<2027"],
}
"""Each extra's requirements, as in pyproject.toml. Installing them needs no compiler or source."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wraps the imports of an extra, so that a missing one gives its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, from Woodlot's {extra!r} extra. Run: pip install "
            f"{shlex.join(REQUIREMENTS[extra])} (or, in Woodlot's source folder, pip install "
            f"'.[{extra}]')",
            name=error.name,
        ) from None
