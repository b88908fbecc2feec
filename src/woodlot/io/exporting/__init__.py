"""Writing a model in a format that runs without Woodlot."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from woodlot.backend.predictor import Predictor
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.extras import needing
from woodlot.io.exporting.c_file import c_source
from woodlot.io.exporting.json_file import json_text
from woodlot.io.exporting.sql_file import sql_text
from woodlot.model.atomic import replacing

__all__ = ["export"]

_FORMATS = {".onnx": "ONNX", ".tl": "Treelite", ".sql": "SQL", ".c": "C", ".json": "JSON"}


def export(
    model: Estimator,
    path: str | os.PathLike[str],
    *,
    dialect: Literal["sqlite", "duckdb", "postgres"] | None = None,
    keep: str | Sequence[str] = (),
) -> None:
    """Write a fitted model as ONNX, Treelite, SQL, C or JSON.

    An ONNX or Treelite file is written only once the format's own runtime agrees with Woodlot, on
    rows made to reach both sides of the model's splits. If anything fails, a file that is already
    at `path` stays as it was.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    path
        A name whose ending gives the format. ``.onnx`` takes the training columns by name, and
        needs the ``onnx`` extra. ``.tl`` takes a matrix of numbers and no offset or trend, and
        needs the ``treelite`` extra. ``.sql`` is one SELECT from a table named ``input``. ``.c`` is
        one file of C99. ``.json`` lists the trees for people to read.
    dialect
        The database that will run the SQL. SQL needs it, and the other formats take none.
    keep
        Columns of ``input``, such as a key, that the SQL copies to its result.

    Raises
    ------
    ValueError
        If the format cannot hold the model, or its runtime gives other predictions than Woodlot.
    """
    predictor, suffix = predictor_of(model), Path(path).suffix.lower()
    keep = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
    if suffix not in _FORMATS:
        endings = ", ".join(f"{ending} for {name}" for ending, name in _FORMATS.items())
        raise ValueError(
            f"The name {os.fspath(path)!r} must end in {endings}. For Woodlot's own model file, "
            "use save."
        )
    if suffix != ".sql" and (dialect is not None or keep):
        raise ValueError(f"Only SQL takes a dialect or columns to keep, not {_FORMATS[suffix]}.")
    if not all(isinstance(name, str) for name in keep):
        raise TypeError(f"keep must hold the names of columns, not {keep!r:.80}.")
    texts = [column.name for column in predictor.model.schema.columns if column.kind == "text"]
    if texts and suffix != ".json":
        raise ValueError(
            f"The model reads the column {texts[0]!r} as free text, and {_FORMATS[suffix]} cannot "
            "cut a text into words exactly as Woodlot does. Use save, or fit with "
            "text_features=None."
        )
    try:
        # Source code and JSON are not model files, so they must not replace another library's.
        with replacing(path, is_model=suffix in (".onnx", ".tl")) as file:
            file.writelines(_contents(predictor, suffix, dialect, keep))
    except UnicodeEncodeError as error:
        near = error.object[max(0, error.start - 30) : error.end + 30]
        raise ValueError(
            f"{_FORMATS[suffix]} holds text as UTF-8, which {near!r} cannot be written in. Correct "
            "that name, category or label and fit again."
        ) from None


def _contents(
    predictor: Predictor, suffix: str, dialect: str | None, keep: Sequence[str]
) -> Iterable[bytes]:
    if suffix == ".sql":
        return map(str.encode, sql_text(predictor.model, dialect, keep))
    if suffix == ".c":
        return map(str.encode, c_source(predictor.model))
    if suffix == ".json":
        return map(str.encode, json_text(predictor.model))
    if suffix == ".onnx":
        with needing("onnx"):
            from woodlot.io.exporting.onnx_file import checked_bytes
    else:
        with needing("treelite"):
            from woodlot.io.exporting.treelite_file import checked_bytes
    return [checked_bytes(predictor)]
