"""Loading the cells of a table from a path or standard input, whatever the format."""

import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from woodlot.data.reading.stored import rows_per_piece
from woodlot.data.schema import Schema
from woodlot.io.tables.errors import TableError, listed
from woodlot.io.tables.forked import check_polars_runs
from woodlot.io.tables.formats import limits
from woodlot.io.tables.formats.arff import IS_ARFF, read_arff
from woodlot.io.tables.formats.delimited import read_delimited
from woodlot.io.tables.formats.json_lines import IS_JSON, read_json_lines
from woodlot.io.tables.formats.large_text import LargeText, Text
from woodlot.io.tables.formats.libsvm import is_libsvm, read_libsvm
from woodlot.io.tables.formats.parquet import ParquetFile, read_parquet
from woodlot.io.tables.formats.utf8 import as_utf8, large_as_utf8
from woodlot.io.tables.formats.workbook import read_sheet
from woodlot.io.tables.grid import CellGrid
from woodlot.io.tables.layout.header import lay_out
from woodlot.io.tables.read_options import ReadOptions

FilePath = str | os.PathLike[str]

LARGE_TEXT_BYTES = 64 << 20
"""The size above which a text file may stay on disk."""

_HEAD_BYTES = 1 << 20
_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_NO_TABLE = r"(?i)^\.|^(readme[^.]*|licen[cs]e|notes|index)(\.txt)?$|\.(md|pdf|names|html?)$"
"""The names of what is often zipped beside a table."""
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted workbook. Save it as xlsx or CSV.",
    rb"BZh[1-9]1AY&SY|\xfd7zXZ|\(\xb5/\xfd": "compressed, but not by gzip or zip. Unpack it first.",
    rb"ARROW1\0": "an Arrow file. Save it as Parquet.",
}


def load_grid(
    path: FilePath, options: ReadOptions, schema: Schema | None, may_stay_on_disk: bool = False
) -> CellGrid:
    """Load a file's cells. `schema` is that of the model for which it is read, if there is one.

    If they `may_stay_on_disk`, those of a large file of Parquet or of delimited text do.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file's path or '-', not a {type(path).__name__}.")
    source = "standard input" if path == "-" else os.fspath(path)
    if path == "-" and sys.stdin is None:
        raise TableError("Standard input is closed. Name a table file.")
    check_polars_runs()
    if may_stay_on_disk and path != "-" and (grid := _large_grid(source, options, schema)):
        return grid
    data = _unpacked(sys.stdin.buffer.read() if path == "-" else _read_file(path), source)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, data):
            raise TableError(f"{source} is {kind}")
    if data.startswith(_ZIP):
        return read_sheet(data, source, options, schema)
    if options.sheet is not None:
        raise TableError(f"{source} is not a workbook, so it has no sheet to choose.")
    if _is_parquet(data):
        _refuse_layout(options, f"{source} is a Parquet file")
        return read_parquet(data, source)
    data = as_utf8(data, source, options.encoding)
    if IS_ARFF.match(data):
        _refuse_layout(options, f"{source} is an ARFF file")
        return read_arff(data, source)
    if options.separator is None and IS_JSON.match(data):
        _refuse_layout(options, f"{source} is a JSON Lines file")
        return read_json_lines(data, source, options, schema)
    if options.separator is None and is_libsvm(data):
        _refuse_layout(options, f"{source} is a LIBSVM file")
        return read_libsvm(data, source, options)
    return lay_out(read_delimited(data, source, options), options, schema)


def _large_grid(source: str, options: ReadOptions, schema: Schema | None) -> CellGrid | None:
    """Return a grid whose columns stay on disk, or None if the file is to be read whole."""
    path = Path(source).expanduser()
    if not path.is_file() or options.sheet is not None:
        return None
    text = LargeText(path)
    if _is_parquet(text):
        _refuse_layout(options, f"{source} is a Parquet file")
        file = ParquetFile(path, source)
        return file.grid() if file.n_rows > rows_per_piece(len(file.names)) else None
    head = text[:_HEAD_BYTES]
    is_packed = head.startswith((_ZIP, _GZIP)) or any(re.match(s, head) for s in _OTHER_FORMATS)
    if len(text) <= LARGE_TEXT_BYTES or is_packed:
        return None
    text = large_as_utf8(text, source, options.encoding)
    head = text[:_HEAD_BYTES]
    is_other = options.separator is None and (IS_JSON.match(head) or is_libsvm(head))
    if is_other or IS_ARFF.match(head):
        return None
    return lay_out(read_delimited(text, source, options), options, schema)


def _is_parquet(data: Text) -> bool:
    # A header may begin with PAR1 too, but then text follows, not a Thrift field.
    return data[:4] == b"PAR1" and (data[-4:] == b"PAR1" or data[4:5] == b"\x15")


def _refuse_layout(options: ReadOptions, what: str) -> None:
    if options.header_line is not None or options.skip_lines or options.totals_row:
        raise TableError(f"{what}, which has no lines to choose or skip.")


def _read_file(name: FilePath) -> bytes:
    if (path := Path(name).expanduser()).is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name one table file.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    return path.read_bytes()


def _unpacked(data: bytes, source: str) -> bytes:
    """Unpack the table in a zip or gzip file. A workbook, which is a zip file too, is kept."""
    try:
        if data.startswith(_ZIP):
            archive = zipfile.ZipFile(io.BytesIO(data))
            if "xl/workbook.xml" in archive.namelist():
                return data
            data = _read_within_limit(archive.open(_only_table(archive.namelist(), source)), source)
        if data.startswith(_GZIP):
            data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), source)
    except _DAMAGE as error:
        kind = "cannot be read as an xlsx or zip" if data.startswith(_ZIP) else "is a damaged gzip"
        reason = "it needs a password" if "password" in str(error) else error
        raise TableError(f"{source} {kind} file: {reason}.") from None
    return data


def _only_table(names: list[str], source: str) -> str:
    if {"content.xml", "xl/workbook.bin", "[Content_Types].xml"}.intersection(names):
        raise TableError(f"{source} is a document but no xlsx workbook. Save it as one.")
    files = [name for name in names if not name.endswith("/")]
    tables = [name for name in files if not re.search(_NO_TABLE, PurePosixPath(name).name)]
    if len(tables or files) != 1:
        raise TableError(f"{source} holds {listed(files)}, not one table. Unpack it first.")
    return (tables or files)[0]


def _read_within_limit(file: IO[bytes] | gzip.GzipFile, source: str) -> bytes:
    # Seeking measures the content without holding it, so a refusal needs no memory.
    size = file.seek(limits.MAX_UNPACKED_BYTES + 1)
    limits.check_unpacked(size, limits.MAX_UNPACKED_BYTES, source)
    file.seek(0)
    return file.read(size + 1)
