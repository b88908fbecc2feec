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

from woodlot.data.schema import Schema
from woodlot.io.tables.errors import Fix, TableError, listed
from woodlot.io.tables.forked import check_polars_runs
from woodlot.io.tables.formats import limits
from woodlot.io.tables.formats.arff import IS_ARFF, read_arff
from woodlot.io.tables.formats.delimited import read_delimited
from woodlot.io.tables.formats.json_lines import IS_JSON, read_json_lines
from woodlot.io.tables.formats.libsvm import is_libsvm, read_libsvm
from woodlot.io.tables.formats.parquet import read_parquet
from woodlot.io.tables.formats.workbook import read_sheet
from woodlot.io.tables.grid import CellGrid
from woodlot.io.tables.layout.header import lay_out
from woodlot.io.tables.read_options import ReadOptions

FilePath = str | os.PathLike[str]

_ZIP = b"PK\x03\x04"
_NO_TABLE = r"(?i)^\.|^(readme[^.]*|licen[cs]e|notes|index)(\.txt)?$|\.(md|pdf|names|html?)$"
"""The names of what is often zipped beside a table."""
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted workbook. Save it as xlsx or CSV.",
    rb"BZh[1-9]1AY&SY|\xfd7zXZ|\(\xb5/\xfd": "compressed, but not by gzip or zip. Unpack it first.",
    rb"ARROW1\0": "an Arrow file. Save it as Parquet.",
}


def load_grid(path: FilePath, options: ReadOptions, schema: Schema | None) -> CellGrid:
    """Load a file's cells. `schema` is that of the model for which it is read, if there is one."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file's path or '-', not a {type(path).__name__}.")
    source = "standard input" if path == "-" else os.fspath(path)
    if path == "-" and sys.stdin is None:
        raise TableError("Standard input is closed. Name a table file.")
    check_polars_runs()
    data = _unpacked(sys.stdin.buffer.read() if path == "-" else _read_file(path), source)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, data):
            raise TableError(f"{source} is {kind}")
    if data.startswith(_ZIP):
        return read_sheet(data, source, options, schema)
    if options.sheet is not None:
        raise TableError(f"{source} is not a workbook, so it has no sheet to choose.")
    # A header may begin with PAR1 too, but then text follows, not a Thrift field.
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or data[4:5] == b"\x15"):
        _refuse_layout(options, f"{source} is a Parquet file")
        return read_parquet(data, source)
    data = _as_utf8(data, source, options.encoding)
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
        if data.startswith(b"\x1f\x8b"):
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


def _as_utf8(data: bytes, source: str, encoding: str) -> bytes:
    """Return the text as UTF-8, with no byte-order mark and a line feed after each line."""
    try:
        if encoding != "utf-8" or not data.isascii():
            data = data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise TableError(f"There is no text encoding called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TableError(
            f"{source}, line {line}: the text is not {encoding}.",
            Fix("encoding", "cp1252", "for a Western Windows file"),
            Fix("encoding", "utf-16", "for a spreadsheet's Unicode text, or another encoding"),
        ) from None
    if b"\0" in data[:4]:
        fix = Fix("encoding", "utf-16-le", "if it is UTF-16")
        raise TableError(f"{source} is not {encoding} text, Parquet or xlsx.", fix)
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    return data if data.endswith(b"\n") else data + b"\n"
