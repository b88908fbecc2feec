"""The most that a file may grow to in memory."""

import numpy as np

from woodlot.io.tables.errors import TableError

MAX_UNPACKED_BYTES = 2 << 30
MAX_WORKBOOK_BYTES = 1 << 30
MAX_CELLS = 50_000_000
"""The most cells of a format that leaves some out, since all take memory once it is read."""


def check_memory(n_bytes: int, source: str) -> None:
    """Check, without using any, that so much memory is there. polars would abort the process."""
    try:
        np.empty(n_bytes, np.uint8)
    except MemoryError:
        raise MemoryError(
            f"Reading {source} needs about {n_bytes / 1e9:.1f} GB more, which this process cannot "
            "have. Save it as Parquet, or with fewer rows or columns."
        ) from None


def check_unpacked(n_bytes: int, limit: int, source: str) -> None:
    if n_bytes > limit:
        raise TableError(
            f"{source} unpacks to more than the limit of {limit / 2**30:g} GiB. "
            "Save it as plain CSV, or as Parquet."
        )


def check_cells(n_rows: int, n_columns: int, source: str, advice: str) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise TableError(
            f"{source} spans {n_rows:,} rows and {n_columns:,} columns, past the limit of "
            f"{MAX_CELLS:,} cells. {advice}"
        )
