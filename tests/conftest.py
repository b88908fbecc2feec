import gc
import os
from contextlib import contextmanager

import pytest
from threadpoolctl import threadpool_limits

# Tests of many threads must get them on a machine of few cores too.
os.environ["WOODLOT_THREAD_LIMIT"] = "8"


def pytest_collection_finish():
    # On the tests' small tables, the threads of BLAS and OpenMP only spin. Woodlot's own threads
    # are not affected, as they would be by OMP_NUM_THREADS.
    threadpool_limits(1)
    # The garbage collector then no longer searches the imported modules again and again.
    gc.freeze()


@pytest.fixture
def as_if_large(monkeypatch):
    """A context manager in which small tables stay on disk, and are read in many small pieces."""

    @contextmanager
    def as_if_large(piece_rows=70):
        with monkeypatch.context() as patch:
            patch.setattr("woodlot.data.reading.stored.MOST_PIECE_ROWS", piece_rows)
            patch.setattr("woodlot.io.tables.formats.load.LARGE_TEXT_BYTES", 0)
            patch.setattr("woodlot.io.tables.formats.large_text.READ_BYTES", 101)
            patch.setattr("woodlot.io.tables.formats.delimited.READ_BYTES", 101)
            patch.setattr("woodlot.io.tables.records.SAMPLE_ROWS", 20)
            patch.setattr("woodlot.io.tables.records.SCAN_BYTES", 257)
            patch.setattr("woodlot.io.tables.records.BLOCK_BYTES", 400)
            patch.setattr("woodlot.io.tables.records.BLOCKS_STORED_TOGETHER", 2)
            yield

    return as_if_large
