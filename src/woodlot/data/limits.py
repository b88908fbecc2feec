"""The largest inputs that Woodlot takes, and the refusals beyond them."""

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 1_000_000
MAX_CLASSES = 1_000
MAX_STORED_VALUES = 2**31 - 1
"""The most values in a sparse matrix, whose indices are 32 bits wide."""


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows; the limit is {MAX_ROWS:,}.")
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_stored_values(n_values: int) -> None:
    if n_values > MAX_STORED_VALUES:
        raise ValueError(
            f"The sparse matrix X stores {n_values:,} values; the limit is {MAX_STORED_VALUES:,}."
        )


def check_classes(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"y has more than {MAX_CLASSES:,} different labels, which is the limit. If it is a "
            "measurement, use a Regressor; an identifier cannot be predicted."
        )
