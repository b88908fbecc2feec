"""Reading tables as people really save them, and writing them safely."""

from woodlot.io.tables.errors import TableError, TableWarning
from woodlot.io.tables.read import (
    ParsedFile,
    read_for_model,
    read_for_training,
    read_table,
    target_column,
    treatment_column,
)
from woodlot.io.tables.read_options import ReadOptions
from woodlot.io.tables.write import write_table

__all__ = [
    "ParsedFile",
    "ReadOptions",
    "TableError",
    "TableWarning",
    "read_for_model",
    "read_for_training",
    "read_table",
    "target_column",
    "treatment_column",
    "write_table",
]
