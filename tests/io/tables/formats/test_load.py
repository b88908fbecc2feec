"""Columns divided by spaces, ARFF, LIBSVM, zip, and what pandas leaves in Parquet."""

import io
import multiprocessing
import zipfile
from dataclasses import replace
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from data.schemas import learn_schema
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import woodlot
from woodlot.io.tables import (
    ReadOptions,
    TableError,
    forked,
    read_for_model,
    read_for_training,
    read_table,
)
from woodlot.io.tables.formats import limits

CLEAN = {"kind": ["A1", "b c"], "price": [1.5, -20.0], "rooms": [3, None]}
ARFF = """% A comment, with @data in it
@RELATION 'two rows'
@attribute 'the kind' {'b c',Malmö}
@attribute price\tINTEGER
@attribute rooms numeric
@attribute code {0,1}
@attribute note string
@attribute sold date "dd/MM/yyyy"

@DATA
Malmö, 1.5,3,1,'it\\'s, so',01/02/2024
% Another comment
'b c',-20,?,0,?,?
"""
LIBSVM = "# made up\n+1 qid:7 1:0.5 3:2 # first\n\n-1 qid:7\n2 qid:9 2:-1e3\n"


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        'kind price rooms\nA1 1.5 3\n"b c" -20 ?\n',
        '  kind   price  rooms\n    A1    1.50      3  \n "b c"  -20.00     NA\n\n',
        'kind\tprice rooms\r\nA1 1.5\t\t3\r\n"b c" -20 ?',
        zipped({"t/": "", "t/t.csv": "kind,price,rooms\nA1,1.5,3\nb c,-20,\n", "README": "Read."}),
        zipped({"t.csv": "kind;price;rooms\nA1;1,5;3\nb c;-20;\n", "__MACOSX/._t.csv": "\0"}),
        zipped({"licenses.csv": "kind,price,rooms\nA1,1.5,3\nb c,-20,\n", "notes.txt": "a\nb"}),
    ],
    ids=range(6),
)
def test_one_table(save, content):
    assert read_table(save(content, "table.data")).to_dict(as_series=False) == CLEAN


@pytest.mark.parametrize(
    "cells", [["New York", "San Diego"], ["12 Elm", "14 Oak"], ["so it goes", "fine"]], ids=str
)
def test_one_column_of_text_is_not_split(save, cells):
    assert read_table(save("\n".join(["the place", *cells])))["the place"].to_list() == cells


def test_a_named_space_may_enclose_an_empty_cell(save):
    assert read_table(save("a b c\n1  3\n"), separator=" ").rows() == [(1, None, 3)]
    assert read_table(save("a   b\nx   y\nzz  w\n"), separator=" ")["b"].to_list() == ["y", "w"]


def test_times_with_full_stops(save):
    frame = read_table(save("a;b\n08.30.00;2024-01-15 08.30.00\n23.00.05;\n00.00.00;\n"))
    assert frame.row(0) == (time(8, 30), datetime(2024, 1, 15, 8, 30))


def test_arff(save):
    assert read_table(save(ARFF)).to_dict(as_series=False) == {
        "the kind": ["Malmö", "b c"],
        "price": [1.5, -20],
        "rooms": [3, None],
        "code": ["1", "0"],
        "note": ["it's, so", None],
        "sold": [date(2024, 2, 1), None],
    }
    sparse = "@relation r\n@attribute a real\n@attribute b {p,q}\n@data\n{0 2.5}\n{1 q}\n"
    assert read_table(save(sparse)).rows() == [(2.5, "p"), (0, "q")]


def test_libsvm(save):
    frame = read_table(save(LIBSVM))
    assert frame.columns == ["label", "qid", "x1", "x2", "x3"]
    assert frame.rows() == [(1, 7, 0.5, 0, 2), (-1, 7, 0, 0, 0), (2, 9, 0, -1000, 0)]
    model = woodlot.DecisionTreeRegressor().fit(frame.drop("label", "qid"), frame["label"])
    assert read_table(save("0 2:5 9:1\n"), model=model, target="label").rows() == [(0, 5, 0, 0)]
    assert read_table(save("0 1:5\n"), model=model).rows() == [(5, 0, 0)]


@pytest.mark.parametrize("content", ["2024-01-01 08:30\n", "1\t08:30\t5\n"])
def test_a_time_of_day_is_no_libsvm_pair(save, content):
    frame = read_table(save(content, "table.tsv"), header_line=0)
    assert any(str(cell).endswith("08:30:00") for cell in frame.row(0))


@pytest.mark.parametrize("option", [{"drop": "x1"}, {"text": "x1"}, {"na_values": "2"}], ids=str)
def test_an_option_that_libsvms_features_would_ignore(save, option):
    with pytest.raises(TableError, match="whose features cannot be"):
        read_table(save(LIBSVM), **option)


def test_one_column_of_words_and_numbers_is_not_divided(save):
    assert read_table(save("item\nsize 1\nsize 2\nsize 2\n", "items")).columns == ["item"]


def test_a_wide_libsvm_file_stays_sparse(tmp_path, model_with):
    X = scipy.sparse.random_array((600, 90_000), density=1e-4, rng=0, format="csr")
    dump_svmlight_file(scipy.sparse.csr_matrix(X), np.arange(600), path := str(tmp_path / "t"))
    contents = read_for_training(path, ReadOptions(), required=["label"])
    schema = replace(learn_schema(contents.matrix), training_file=contents.training_file)
    for matrix in (
        contents.matrix,
        read_for_model(path, model_with(schema), ReadOptions())[0].matrix,
    ):
        assert abs(matrix - X[:, : matrix.shape[1]]).max() < 1e-12
    with pytest.raises(TableError, match="It stays sparse with"):
        read_table(path)


def test_libsvm_for_a_model_of_scikit_learns_matrix(save):
    model = woodlot.DecisionTreeRegressor().fit(*load_svmlight_file(str(save(LIBSVM))))
    assert read_table(save("0 1:5 3:6\n"), model=model).rows() == [(5, 0, 6)]
    assert read_table(save("0 0:5 2:6\n"), model=model).rows() == [(5, 0, 6)]
    with pytest.raises(TableError, match=r"begin at 0 or 1.* 0:0 if at 0, or 3:0 if at 1"):
        read_table(save("0 1:5\n"), model=model)
    assert read_table(save("0 1:5 3:0\n"), model=model).rows() == [(5, 0, 0)]
    model.fit({"mass": [1]}, [1])
    with pytest.raises(TableError, match="needs the column 'mass'"):
        read_table(save(LIBSVM), model=model)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a b c\n1 2 3\n4 5 6\n7 8\n", "line 4 has 2 cells, but the header has 3"),
        (LIBSVM + "1,2 1:1\n", "line 6 is not LIBSVM's one label"),
        (LIBSVM + "1 1:x\n", "line 6"),
        (LIBSVM + "1 3:1 2:1\n", "sorted and unique"),
        (LIBSVM + "1 2000000000:1\n", "the limit is 999,999"),
        (zipped({"train.csv": "a\n1\n", "test.csv": "a\n1\n"}), "'train.csv', 'test.csv', not one"),
        (zipped({"content.xml": "", "mimetype": ""}), "no xlsx workbook"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_file_that_needs_mending(save, content, cause):
    with pytest.raises(TableError, match=cause):
        read_table(save(content))


def test_a_damaged_zip_of_another_compression(save):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("t.csv", "a,b\n1,2\n" * 50)
    with pytest.raises(TableError, match="cannot be read as an xlsx or zip"):
        read_table(save(data.getvalue()[:46] + b"\xff" * 6 + data.getvalue()[52:]))


@pytest.mark.parametrize("first", ["1", "1 qid:5", "1 # none", "1 qid:5 # none"])
def test_libsvm_whose_first_row_is_all_zeros(save, first):
    assert read_table(save(f"{first}\n0 qid:5 2:4\n")).select("label", "x2").rows() == [
        (1, 0),
        (0, 4),
    ]


def test_to_xgboost_what_libsvm_leaves_out_is_missing(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    X = scipy.sparse.csr_matrix(np.random.default_rng(0).random((200, 4)) < 0.4, dtype=float)
    y = X[:, 0].toarray().ravel()
    source = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, y), 5)
    model = woodlot.import_model(source)
    dump_svmlight_file(X, y, path := str(tmp_path / "t"))
    predicted = model.predict(read_table(path, model=model))
    np.testing.assert_allclose(predicted, source.predict(xgboost.DMatrix(X)), atol=1e-6)


@pytest.mark.parametrize("offset", ["+05:30", "-03:30", "+05:45", "+02:00"])
def test_parquet_with_a_bare_offset(tmp_path, offset):
    times = pd.to_datetime([f"2024-01-01 10:00{offset}"])
    pd.DataFrame({"t": times}).to_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t").item() == times[0]


def test_zip_past_the_limit(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(TableError, match="more than the limit"):
        read_table(save(zipped({"t.csv": "a\n" + "1\n" * 100})))


def test_periods_in_parquet_are_their_first_moments(tmp_path):
    frequencies = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s"]
    moments = pd.Series(pd.to_datetime(["1969-03-04 05:06:07", None, "2024-11-12 13:14:15"]))
    periods = pd.DataFrame(
        {frequency: moments.dt.to_period(frequency) for frequency in frequencies}
    )
    periods.to_parquet(tmp_path / "t")
    frame = read_table(tmp_path / "t")
    for name, column in periods.items():
        np.testing.assert_array_equal(frame[name].to_numpy(), column.dt.start_time.to_numpy())
    schema = learn_schema(frame)
    for X in (
        periods,
        pl.read_parquet(tmp_path / "t"),
        pytest.importorskip("pyarrow").table(periods),
    ):
        np.testing.assert_array_equal(schema.encode(X).values, schema.encode(frame).values)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_predicts_and_reads_or_says_why_not(save, monkeypatch):
    monkeypatch.setattr(forked, "PATIENCE", 0.5)
    path = save("town,n,on,at\n" + "Bath,1,true,08:30\nYork,2,false,09:00\n" * 400)
    X = pl.concat([read_table(path), pl.DataFrame({"town": [None]})], how="diagonal_relaxed")
    X = X.with_columns(
        kind=pl.col("town").cast(pl.Categorical),
        grade=pl.col("town").cast(pl.Enum(["York", "Bath"])),
        day=pl.col("n").cast(pl.Datetime("ms", "Europe/Paris")),
    )
    model = woodlot.DecisionTreeRegressor().fit(X, np.arange(len(X)) % 2)
    expected = model.predict(X)

    def in_child():
        np.testing.assert_array_equal(model.predict(X), expected)
        try:
            outcome = read_table(path).height
        except RuntimeError as error:
            outcome = "spawn" in str(error)
        assert outcome in (800, True)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0
