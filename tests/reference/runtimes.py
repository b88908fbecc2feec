"""Three databases and a C compiler, which run an export as docs/export.md describes.

Each has `load`, which takes a polars frame, and `run`, which takes an exported file and returns the
result as a frame. They have no help from Woodlot.
"""

import ctypes
import os
import sqlite3
import subprocess
from datetime import date, time, timedelta
from itertools import count, takewhile

import numpy as np
import polars as pl

import woodlot

SERVER_VARIABLE = "WOODLOT_TEST_POSTGRES"
"""The environment variable that holds the connection string of a PostgreSQL server."""


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Runtime:
    def __init__(self, folder):
        self.folder = folder

    def predict(self, model, frame, **options):
        path = self.export(model, **options)
        self.load(frame)
        return self.run(path)

    def close(self):
        pass


class Database(Runtime):
    def export(self, model, **options):
        woodlot.export(model, self.folder / "model.sql", dialect=self.name, **options)
        return self.folder / "model.sql"

    def run(self, path):
        cursor = self.connection.execute(path.read_bytes().decode())
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)

    def close(self):
        self.connection.close()


class SQLite(Database):
    name = "sqlite"

    def __init__(self, folder):
        super().__init__(folder)
        self.connection = sqlite3.connect(":memory:")

    def load(self, frame):
        def stored(value):
            if isinstance(value, timedelta):
                return value.total_seconds()
            return value.isoformat() if isinstance(value, date | time) else value

        self.connection.execute("DROP TABLE IF EXISTS input")
        self.connection.execute(f"CREATE TABLE input ({', '.join(map(quoted, frame.columns))})")
        insert = f"INSERT INTO input VALUES ({', '.join('?' * frame.width)})"
        self.connection.executemany(insert, (list(map(stored, row)) for row in frame.rows()))


class DuckDB(Database):
    name = "duckdb"

    def __init__(self, folder):
        import duckdb

        super().__init__(folder)
        settings = {"threads": 1, "autoinstall_known_extensions": False}
        self.connection = duckdb.connect(config=settings)

    def load(self, frame):
        self.connection.register("given", frame.to_arrow())
        self.connection.execute("CREATE OR REPLACE TABLE input AS FROM given")


class Postgres(Database):
    name = "postgres"
    TYPES = {
        pl.Float64: "float8",
        pl.Float32: "float4",
        pl.Boolean: "boolean",
        pl.Date: "date",
        pl.Time: "time",
        pl.Duration: "interval",
    }

    def __init__(self, folder):
        import psycopg

        super().__init__(folder)
        self.connection = psycopg.connect(os.environ[SERVER_VARIABLE], autocommit=True)

    def load(self, frame):
        def type_of(dtype):
            if dtype == pl.Datetime:
                return "timestamptz" if dtype.time_zone else "timestamp"
            return "bigint" if dtype.is_integer() else self.TYPES.get(dtype.base_type(), "text")

        columns = (f"{quoted(name)} {type_of(dtype)}" for name, dtype in frame.schema.items())
        self.connection.execute("DROP TABLE IF EXISTS pg_temp.input")
        self.connection.execute(f"CREATE TEMPORARY TABLE input ({', '.join(columns)})")
        with self.connection.cursor().copy("COPY input FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)


class Text(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_void_p), ("length", ctypes.c_size_t)]


class C(Runtime):
    name = "c"
    FLAGS = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O1", "-shared", "-fPIC"]

    def __init__(self, folder):
        super().__init__(folder)
        self._libraries, self._numbers = {}, count()

    def export(self, model):
        # A process loads a library of one name only once.
        path = self.folder / f"model_{next(self._numbers)}.c"
        woodlot.export(model, path)
        return path

    def load(self, frame):
        self.frame = frame

    def compiled(self, path):
        if path not in self._libraries:
            library = path.with_suffix(".so")
            subprocess.run(["cc", *self.FLAGS, path, "-o", library, "-lm"], check=True)
            self._libraries[path] = ctypes.CDLL(str(library))
        return self._libraries[path]

    def texts(self, path, name):
        items = ctypes.pointer(Text.in_dll(self.compiled(path), name))
        listed = takewhile(lambda text: text.bytes, (items[k] for k in count()))
        return [ctypes.string_at(text.bytes, text.length).decode() for text in listed]

    def run(self, path):
        """A predicted class is given as its text, if there is one column of them."""
        library, names = self.compiled(path), self.texts(path, "woodlot_outputs")
        inputs = enumerate(self.texts(path, "woodlot_inputs"))
        rows = np.column_stack([self._numbers_of(library, j, name) for j, name in inputs])
        outputs = np.empty((len(rows), len(names)))
        for row, answers in zip(np.ascontiguousarray(rows), outputs, strict=True):
            library.woodlot_predict(row.ctypes, answers.ctypes)
        result = pl.DataFrame(outputs, names, orient="row")
        if (classes := self.texts(path, "woodlot_classes")) and names[0] == "prediction":
            positions = result["prediction"].fill_nan(None).cast(int)
            return result.with_columns(prediction=pl.Series(classes).gather(positions))
        return result

    def _numbers_of(self, library, position, name):
        series, category = self.frame.get_column(name), library.woodlot_category
        if series.dtype in (pl.String, pl.Categorical):
            category.restype = ctypes.c_double
            category.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t]
            texts = series.cast(pl.String).cast(pl.Binary)
            return np.array([category(position, text, len(text or b"")) for text in texts])
        if series.dtype == pl.Time:
            series = series.cast(pl.Int64) // 1000
        elif series.dtype == pl.Duration:
            series = series.dt.total_microseconds()
        elif series.dtype.is_temporal():
            series = series.dt.epoch("us")
        return series.cast(pl.Float64).to_numpy()


RUNTIMES = {runtime.name: runtime for runtime in (SQLite, DuckDB, Postgres, C)}
