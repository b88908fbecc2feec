"""Factorising a pyarrow column of texts, on the fit's own threads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _core


def factorise_texts(column: Any, n_threads: int) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct texts, and each row's position among them. A missing text is empty."""
    import pyarrow as pa

    array = column.cast(pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if array.null_count:
        array = array.fill_null("")
    _, offsets, characters = array.buffers()
    starts = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    encoded = np.frombuffer(characters or b"", np.uint8)
    first_rows, codes = _core.distinct_texts(starts, encoded, n_threads)
    return array.take(first_rows).to_pylist(), codes
