"""Labels and parameters as JSON. What JSON lacks is an object whose one key names the type."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from woodlot.data.clock import time_zone, zone_name
from woodlot.model.archive import Damage

MAX_ARRAY_BYTES = 64 << 20
"""The largest array to read. Text is padded to its longest item, so a short file can be huge."""

_SCALAR_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|[Mm]8\[\d{0,9}[A-Za-z]{1,2}\]")
_ARRAY_DTYPE = re.compile(rf"{_SCALAR_DTYPE.pattern}|[US]\d{{1,8}}|O|T")
_DEEPEST = 16


def to_tagged(value: Any) -> Any:
    """Turn a value into JSON with its type. Raise TypeError with the type's name if that fails."""
    if value is None or type(value) in (bool, int, str):
        return value
    match value:
        case np.str_() | np.bytes_():
            return to_tagged(value.item())
        case np.generic():
            return {"scalar": _from_array(np.asarray(value), _SCALAR_DTYPE)}
        case Enum():
            pass
        case float():
            return value if math.isfinite(value) else {"float": str(value)}
        case bytes():
            return {"bytes": value.hex()}
        case Decimal():
            return {"decimal": str(value)}
        case UUID():
            return {"uuid": str(value)}
        case datetime() if not getattr(value, "nanosecond", 0):
            return {"datetime": [value.isoformat(), zone_name(value.tzinfo)]}
        case date() if not isinstance(value, datetime):
            return {"date": value.isoformat()}
        case time():
            return {"time": value.isoformat()}
        case timedelta() if not getattr(value, "nanoseconds", 0):
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        case Mapping():
            return {"dict": [[to_tagged(key), to_tagged(item)] for key, item in value.items()]}
        case tuple():
            return {"tuple": [to_tagged(item) for item in value]}
        case list():
            return [to_tagged(item) for item in value]
    raise TypeError(f"{value!r:.60}, of type {type(value).__name__}")


def from_tagged(data: Any) -> Any:
    with _reading():
        return _read(data, 0)


def to_tagged_array(array: NDArray[Any]) -> dict[str, Any]:
    """Turn an array into JSON. No other value may hold one, so `MAX_ARRAY_BYTES` bounds a file."""
    return {"array": _from_array(array, _ARRAY_DTYPE)}


def from_tagged_array(data: Any) -> NDArray[Any]:
    with _reading():
        return _to_array(data["array"], _ARRAY_DTYPE, 0)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, ArithmeticError) as error:
        raise Damage(f"a label or a parameter cannot be read ({error!s:.100})") from error


def _from_array(array: NDArray[Any], dtypes: re.Pattern[str]) -> dict[str, Any]:
    dtype = array.dtype.kind if array.dtype.kind in "OT" else array.dtype.str[1:]
    if not dtypes.fullmatch(dtype) or array.nbytes > MAX_ARRAY_BYTES:
        raise TypeError(f"an array of {array.size:,} items of type {array.dtype}")
    items = (array.astype(np.int64) if array.dtype.kind in "Mm" else array).ravel().tolist()
    return {"dtype": dtype, "shape": list(array.shape), "items": list(map(to_tagged, items))}


def _to_array(data: Any, dtypes: re.Pattern[str], depth: int) -> NDArray[Any]:
    if not dtypes.fullmatch(data["dtype"]):
        raise ValueError("unknown dtype")
    dtype, items = np.dtype(data["dtype"]), _read_all(data["items"], depth)
    if dtype.itemsize * len(items) > MAX_ARRAY_BYTES:
        raise ValueError("array too large")
    array = np.empty(len(items), np.int64 if dtype.kind in "Mm" else dtype)
    with np.errstate(over="raise"):
        for position, item in enumerate(items):
            array[position] = item
    return (array.view(dtype) if dtype.kind in "Mm" else array).reshape(data["shape"])


def _to_datetime(text: str, zone: str | None) -> datetime:
    value = datetime.fromisoformat(text)
    return value if zone is None else value.astimezone(time_zone(str(zone)))


_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "uuid": UUID,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
}
_FROM_ITEMS: dict[str, Callable[[list[Any]], Any]] = {
    "datetime": lambda items: _to_datetime(*items),
    "timedelta": lambda items: timedelta(*items),
    "dict": dict,
    "tuple": tuple,
}


def _read(data: Any, depth: int) -> Any:
    if isinstance(data, list):
        return _read_all(data, depth)
    if not isinstance(data, dict):
        return data
    [(tag, body)] = data.items()
    if tag == "scalar":
        return _to_array(body, _SCALAR_DTYPE, depth).reshape(())[()]
    if isinstance(body, str):
        return _FROM_TEXT[tag](body)
    return _FROM_ITEMS[tag](_read_all(body, depth))


def _read_all(items: Any, depth: int) -> list[Any]:
    if not isinstance(items, list) or depth > _DEEPEST:
        raise ValueError("not a list, or nested too deeply")
    return [_read(item, depth + 1) for item in items]
