"""A table as the library that trained an imported model would take it."""

from typing import Any

import numpy as np

from woodlot.data.categories import parse_number
from woodlot.data.column import Category
from woodlot.data.reading.series import is_a
from woodlot.data.schema import Schema
from woodlot.model.ensemble import Model


def as_source_reads(model: Model, X: Any) -> Any:
    """Give X the source library's column names and precision, or refuse what would be misread."""
    library = model.imported_from
    if library == "XGBoost" and hasattr(X, "nnz"):
        raise ValueError(
            "XGBoost reads the absent cells of a sparse matrix as missing values, and Woodlot "
            "as zeros. Pass a dense array, with NaN in them."
        )
    if not model.reads_as_source:
        return X
    if not is_a(X, "pandas", "DataFrame"):
        X = _integers_as_float32(X) if library == "LightGBM" else X
        return _with_names_for_codes(model.schema, X)
    if X.columns.nlevels > 1:
        X = X.set_axis([" ".join(map(str, levels)) for levels in X.columns], axis=1)
    _refuse_unknown_numbering(model, X)
    return X


def _integers_as_float32(X: Any) -> Any:
    """Round an array of integers or long doubles as LightGBM does, though not in a frame."""
    if isinstance(X, list) and X and all(map(_is_row_of_integers, X)):
        X = np.array(X) if len(set(map(len, X))) == 1 else X
    is_rounded = isinstance(X, np.ndarray) and (X.dtype.kind in "iu" or X.dtype.char == "g")
    return X.astype(np.float32) if is_rounded else X


def _is_row_of_integers(row: Any) -> bool:
    is_row = isinstance(row, list | tuple | np.ndarray)
    return is_row and all(isinstance(cell, int | np.integer) for cell in row)


def _with_names_for_codes(schema: Schema, X: Any) -> Any:
    """Turn pandas' codes into category names, which an array of numbers cannot hold."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "biuf":
        return X
    if X.shape[1:] != (len(schema.columns),):
        return X
    named = [(j, c) for j, c in enumerate(schema.columns) if c.categories and not c.code_rule]
    if not any(all(map(_is_word, column.categories)) for _, column in named):
        return X
    cells = dict(zip(schema.names, X.T, strict=True))
    for j, column in named:
        codes = np.ma.filled(X[:, j].astype(np.float64), np.nan)
        positions = np.where((codes >= 0) & (codes < column.n_codes), codes, -1).astype(np.intp)
        cells[column.name] = np.array([*column.categories, None], object)[positions]
    return cells


def _is_word(category: Category) -> bool:
    return isinstance(category, str) and parse_number(category) is None


def _refuse_unknown_numbering(model: Model, frame: Any) -> None:
    """Refuse a pandas category whose names the model lacks, since its codes may have changed."""
    schema = model.schema
    nameless = {c.name for c in schema.columns if c.kind == "number" or c.code_rule}
    for position, dtype in enumerate(frame.dtypes.tolist()):
        if not is_a(dtype, "pandas", "CategoricalDtype"):
            continue
        name = str(frame.columns[position])
        spellings = [f"x{position}"] if schema.made_up_names else [name, name.replace(" ", "_")]
        if nameless.isdisjoint(spellings):
            continue
        if dtype.categories.tolist() != list(range(len(dtype.categories))):
            advice = ""
            if model.imported_from == "LightGBM":
                advice = " If it had this type in training, import with pandas_categories=."
            raise ValueError(
                f"Column {name!r} has pandas' category type, but the model from "
                f"{model.imported_from} has no names for its categories. Pass the numbers that "
                f"the model was trained on, which are its values or its cat.codes.{advice}"
            )
