"""Writing a file so that a failure leaves the old one whole."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_MODEL_ENDINGS = (".woodlot", ".onnx", ".tl", ".ubj", ".cbm", ".pkl", ".pickle", ".joblib")
_MODEL_STARTS = (
    rb"PK\x03\x04.{26}woodlot\.json",
    rb"tree\r?\nversion=",  # LightGBM
    rb'\{(\s*"|L\0{7}\x07)learner',  # XGBoost
    rb"\x80[\x02-\x05]",  # A pickle
)


def refuse_model_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path that has a model file's ending, or that holds a model under any name."""
    is_model = Path(path).resolve().suffix.lower() in _MODEL_ENDINGS
    if not is_model and Path(path).is_file() and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            is_model = re.match(b"|".join(_MODEL_STARTS), file.read(64), re.DOTALL) is not None
    if is_model:
        raise ValueError(
            f"{os.fspath(path)!r} names a model file, and only a model may be written there. "
            "Name another file."
        )


@contextmanager
def replacing(path: str | os.PathLike[str], *, is_model: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` once the block has ended without an error.

    `is_model` says that a model will be written. Nothing else may replace a model file.
    """
    if not is_model:
        refuse_model_path(path)
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device has no contents to protect, and must not be replaced by a file.
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    draft = final.with_name(f".woodlot-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, final)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)
