"""Storing a fold model's arrays in fewer bytes, without changing any number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.model.archive import Damage
from woodlot.model.sparse_arrays import Arrays

_NARROW_TYPES = np.uint8, np.int8, np.uint16, np.int16
_SHORT_TYPES = *_NARROW_TYPES, np.float32
_MOST_DISTINCT = 1 << 16


def shortened(arrays: Arrays) -> Arrays:
    """Return the arrays of a fold model's trees as the file holds them."""
    stored = dict(arrays)
    if np.array_equal(arrays["value_row"], np.arange(len(arrays["values"]))):
        del stored["value_row"]
    # Thresholds are the edges of bins, so few differ. They are compared as bits, to keep -0.0.
    bits = arrays["threshold"].view(np.int64)
    distinct = np.unique(bits)
    if 0 < len(distinct) <= min(_MOST_DISTINCT, len(bits) // 2):
        stored["threshold"] = distinct.view(np.float64)
        stored["threshold_place"] = distinct.searchsorted(bits)
    values = stored.pop("values")
    # A table that is mostly zeros is shorter still as a sparse one, which needs 64 bits.
    if 2 * np.count_nonzero(values) > values.size and np.array_equal(in_32_bits(values), values):
        values = in_32_bits(values)
    return {name: _narrowed(array) for name, array in stored.items()} | {"values": values}


def in_32_bits(values: Floats) -> NDArray[np.float32]:
    """Round to float32. A number that is too large for it becomes infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def widened(stored: Arrays, types: dict[str, type]) -> Arrays:
    """Undo `shortened`. An array that cannot have its type is left for the caller to refuse."""
    arrays = dict(stored)
    for name in types.keys() & arrays.keys():
        if np.can_cast(arrays[name].dtype, types[name]) and arrays[name].dtype in _SHORT_TYPES:
            arrays[name] = arrays[name].astype(types[name], copy=False)
    if "value_row" not in arrays and "values" in arrays:
        if not arrays["values"].size:
            raise Damage("a leaf has no value")
        arrays["value_row"] = np.arange(len(arrays["values"]), dtype=np.int32)
    if (places := arrays.get("threshold_place")) is not None and "threshold" in arrays:
        is_list = places.dtype.kind == "u" and places.ndim == arrays["threshold"].ndim == 1
        if not is_list or places.max(initial=0) >= len(arrays["threshold"]):
            raise Damage("a split has no threshold")
        # Indexing would widen the places in a buffer, and NumPy crashes if it cannot allocate that.
        arrays["threshold"] = arrays["threshold"].take(places)
    return arrays


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Return the array in the smallest integer type that gives back the same bits, if any does."""
    if not array.size:
        return array
    least, most = array.min(), array.max()
    for narrow_type in _NARROW_TYPES:
        limits = np.iinfo(narrow_type)
        if limits.min <= least and most <= limits.max and np.can_cast(narrow_type, array.dtype):
            narrow = array.astype(narrow_type)
            if array.dtype.kind != "f":
                return narrow
            is_same = np.array_equal(narrow, array) and not np.signbit(array[narrow == 0]).any()
            return narrow if is_same else array
    return array
