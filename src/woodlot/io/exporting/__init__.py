"""Writing a model in a format that runs without Woodlot."""

import os
from pathlib import Path

from woodlot.estimators.base import Estimator, predictor_of
from woodlot.extras import needing
from woodlot.model.atomic import replacing

__all__ = ["export"]


def export(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as ONNX or Treelite, once the format's own runtime agrees with it.

    The runtime is tried on rows made to reach both sides of the model's splits, with missing values
    and unseen categories. If anything fails, a file that is already at `path` stays as it was.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    path
        A name that ends in ``.onnx`` or ``.tl``. ONNX takes the training columns by name,
        categories and any offset included, and needs the ``onnx`` extra. Treelite takes a matrix of
        numbers and no offset or trend, and needs the ``treelite`` extra.

    Raises
    ------
    ValueError
        If the format cannot hold the model, or its runtime gives other predictions than Woodlot.
    """
    predictor, suffix = predictor_of(model), Path(path).suffix.lower()
    if texts := [c.name for c in predictor.model.schema.columns if c.kind == "text"]:
        raise ValueError(
            f"The model reads the column {texts[0]!r} as free text, and neither ONNX nor Treelite "
            "can cut a text into words exactly as Woodlot does. Use save, or fit with "
            "text_features=None."
        )
    if suffix == ".onnx":
        with needing("onnx"):
            from woodlot.io.exporting.onnx_file import checked_bytes
    elif suffix == ".tl":
        with needing("treelite"):
            from woodlot.io.exporting.treelite_file import checked_bytes
    else:
        raise ValueError(
            f"The name {os.fspath(path)!r} must end in .onnx for ONNX or .tl for Treelite. For "
            "Woodlot's own model file, use save."
        )
    with replacing(path, is_model=True) as file:
        file.write(checked_bytes(predictor))
