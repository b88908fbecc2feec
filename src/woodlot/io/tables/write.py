"""Writing a table whose text stays text when a spreadsheet opens it."""

import gzip
import io
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from woodlot.data.reading.stored import Frame, collected, pieces_of
from woodlot.io.tables.cells.cell_text import guard
from woodlot.io.tables.cells.dates import spell_durations
from woodlot.io.tables.errors import quoted
from woodlot.io.tables.formats.write_workbook import write_workbook
from woodlot.model.atomic import replacing

_BATCH_CELLS = 1_000_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Characters that would command a terminal or reorder its line, and so are spelt out there."""
_NOT_WRITTEN = re.compile(
    r"(?i)\.(xls|ods|jsonl?|ndjson|arrow|feather|zip|bz2|xz|zst|arff|(lib)?svm)(\.gz)?$"
    r"|\.(xlsx|parquet)\.gz$"
)


def write_table(frame: Frame, path: str | os.PathLike[str] | None = None) -> None:
    """Write CSV to standard output, or to a file that is replaced only once all is written.

    A name that ends in .parquet, .xlsx, .tsv, .csv.gz or .tsv.gz gives that format.
    """
    name = Path(path or "-").name.lower()
    check_format(path or "-")
    is_parquet = name.endswith((".parquet", ".pq"))
    separator = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
    for column, dtype in () if is_parquet else frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise ValueError(f"Column {quoted(column)} holds {dtype}. Write Parquet.")
    if path is None or path == "-":
        sys.stdout.flush()
        _write_delimited(frame, separator, sys.stdout.buffer)
        return
    with replacing(Path(path).expanduser()) as file:
        if is_parquet:
            _write_parquet(frame, file)
        elif name.endswith(".xlsx"):
            write_workbook(collected(frame), file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as zipped:
                _write_delimited(frame, separator, zipped)
        else:
            _write_delimited(frame, separator, file)


def check_format(path: str | os.PathLike[str]) -> None:
    """Refuse a name that promises a format which is not written."""
    if _NOT_WRITTEN.search(os.fspath(path)):
        raise ValueError(
            f"Cannot write {path} in that format. Name a .csv, .xlsx or .parquet file."
        )


def _write_parquet(frame: Frame, file: BinaryIO) -> None:
    # polars would report a full disk as an error of its own, without the cause's number.
    if isinstance(frame, pl.DataFrame):
        frame.write_parquet(packed := io.BytesIO())
        file.write(packed.getbuffer())
        return
    with tempfile.TemporaryFile() as draft:
        register_io_source(lambda *_: frame.pieces(), schema=frame.schema).sink_parquet(draft)
        draft.seek(0)
        shutil.copyfileobj(draft, file)


def _write_delimited(frame: Frame, separator: str, file: BinaryIO | gzip.GzipFile) -> None:
    names = guard(pl.Series(frame.schema.names(), dtype=pl.String))
    # An empty line would be skipped by most readers, and the rows below it would move up.
    null_value = '""' if frame.width == 1 else ""
    step = _BATCH_CELLS // max(frame.width, 1) + 1
    batches = (
        piece.slice(start, step)
        for piece in pieces_of(frame)
        for start in range(0, max(piece.height, 1), step)
    )
    for number, batch in enumerate(batches):
        safe = pl.DataFrame(dict(zip(names, map(_safe, batch), strict=True)))
        text = safe.write_csv(separator=separator, null_value=null_value, include_header=not number)
        if file.isatty():
            text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
        file.write(text.encode())
    file.flush()


def _safe(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        return guard(cells.cast(pl.String))
    return spell_durations(cells) if cells.dtype == pl.Duration else cells
