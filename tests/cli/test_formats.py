"""LIBSVM in, and xlsx out."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import woodlot

QUERIES = np.arange(120) // 10


@pytest.fixture
def rows():
    X = sparse.random(120, 30, density=0.3, format="csr", random_state=0)
    dump_svmlight_file(X, (X[:, :4].sum(axis=1).A1 > 0.5).astype(int), "t.svm", query_id=QUERIES)
    return load_svmlight_file("t.svm")


def test_a_libsvm_file_trains_a_ranker_that_every_command_takes(run, rows):
    X, y = rows
    run("train t.svm --target label --task ranking --group qid --set n_estimators=4 --out m")
    model = woodlot.GradientBoostingRanker(n_estimators=4).fit(X, y, groups=QUERIES)
    result = run("predict m t.svm --keep qid").table
    assert_array_equal(result, np.column_stack([QUERIES, model.predict(X)]))
    ndcg = run("evaluate m t.svm --json").json["metrics"]["ndcg"]
    assert ndcg == pytest.approx(model.score(X, y, groups=QUERIES))
    assert run("explain m t.svm --row 3 --json").json["prediction"] == result["prediction"][2]
    assert len(run("trace m t.svm --json").json["rounds"]) == 4
    assert run("report m t.svm --out r.html").err == "Wrote r.html.\n"


def test_a_later_libsvm_file_may_lack_the_last_features(run, rows):
    run("train t.svm --target label --model tree --out m")
    Path("new.svm").write_text("0 1:0.9\n0 7:0.9\n")
    expected = woodlot.DecisionTreeClassifier().fit(*rows).predict(0.9 * np.eye(30)[[1, 7]])
    assert_array_equal(run("predict m new.svm").table["prediction"], expected)


def test_predictions_are_written_as_a_workbook(run):
    run("train tax.csv --target Evade --model tree --out m")
    run("predict m tax.csv --keep Marital --out p.xlsx")
    written = pl.read_excel("p.xlsx", engine="openpyxl")
    assert written.rows() == run("predict m tax.csv --keep Marital").table.rows()
