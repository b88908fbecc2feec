"""A trace's columns as a table of the user's library."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


def as_frame(
    columns: Mapping[str, NDArray[Any]], library: Literal["polars", "pandas", "pyarrow"]
) -> Any:
    import narwhals.stable.v2 as nw

    if library not in ("polars", "pandas", "pyarrow"):
        raise ValueError(f"library must be 'polars', 'pandas' or 'pyarrow', not {library!r}.")
    converted = {name: _for_any_library(values) for name, values in columns.items()}
    return nw.from_dict(converted, backend=library).to_native()


def _for_any_library(values: NDArray[Any]) -> NDArray[Any] | list[Any]:
    if values.dtype.kind in "Mm" and values.dtype != "M8[D]":
        is_usual = np.datetime_data(values.dtype)[0] in ("ms", "us", "ns")
        return values if is_usual else values.astype(f"{values.dtype.kind}8[us]")
    if values.dtype != object:
        return values
    cells = values.tolist()
    return cells if all(map(_has_a_type, cells)) else list(map(str, cells))


def _has_a_type(label: Any) -> bool:
    if isinstance(label, int):
        return -(2**63) <= label < 2**63
    return isinstance(label, str | bytes | float | Decimal | date | time | timedelta | np.generic)
