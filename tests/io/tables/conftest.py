import warnings
from dataclasses import replace

import openpyxl
import pytest

from woodlot import DecisionTreeRegressor
from woodlot.estimators.base import model_of
from woodlot.io.tables import TableWarning


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", TableWarning)
        yield


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def save_workbook(tmp_path):
    def save_workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return save_workbook


@pytest.fixture
def model_with():
    """A function that makes a model with a given schema and one tree without splits."""
    stump = model_of(DecisionTreeRegressor().fit([[0]], [0]))
    return lambda schema: replace(stump, schema=schema)
