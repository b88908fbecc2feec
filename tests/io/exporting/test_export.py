"""What `export` refuses, whatever the format."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import woodlot
from woodlot.io.exporting import memory


@pytest.fixture(scope="module")
def model():
    return woodlot.DecisionTreeRegressor().fit([[0.0], [1.0]], [0.0, 1.0])


def test_only_a_fitted_estimator_is_taken(model, tmp_path):
    with pytest.raises(NotFittedError):
        woodlot.export(woodlot.DecisionTreeRegressor(), tmp_path / "m.onnx")
    with pytest.raises(TypeError, match="not Pipeline"):
        woodlot.export(make_pipeline(model), tmp_path / "m.onnx")


def test_the_name_gives_the_format(model, tmp_path):
    with pytest.raises(ValueError, match=r"m\.txt' must end in \.onnx"):
        woodlot.export(model, tmp_path / "m.txt")
    woodlot.export(model, str(tmp_path / "M.ONNX"))
    assert [path.name for path in tmp_path.iterdir()] == ["M.ONNX"]


def test_a_missing_folder_is_named(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        woodlot.export(model, tmp_path / "nowhere" / "m.onnx")


def test_the_same_model_gives_the_same_file(mixed, tmp_path):
    model = woodlot.GradientBoostingRegressor(n_estimators=2, n_jobs=1).fit(*mixed[:2])
    woodlot.export(model, tmp_path / "a.onnx")
    woodlot.export(model, tmp_path / "b.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.mark.parametrize("name", ["m.onnx", "m.c", "m.json"])
def test_text_that_is_not_unicode_is_refused(name, tmp_path):
    X = np.array([["a\udc80"], ["b"]], object)
    model = woodlot.DecisionTreeRegressor().fit(X, [0.0, 1.0])
    with pytest.raises(ValueError, match=r"UTF-8, which '.*a\\udc80.*' cannot"):
        woodlot.export(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_only_sql_takes_its_options(model, tmp_path):
    for dialect in (None, "mysql", ["sqlite"]):
        with pytest.raises(ValueError, match="dialect, which is 'sqlite', 'duckdb' or 'postgres'"):
            woodlot.export(model, tmp_path / "m.sql", dialect=dialect)
    with pytest.raises(ValueError, match="Only SQL takes a dialect or columns to keep, not C"):
        woodlot.export(model, tmp_path / "m.c", dialect="sqlite")
    with pytest.raises(TypeError, match="names of columns"):
        woodlot.export(model, tmp_path / "m.sql", dialect="sqlite", keep=[0])


def test_json_does_not_replace_a_model_of_xgboost(model, tmp_path):
    (tmp_path / "m.json").write_text('{"learner": {}}')
    with pytest.raises(ValueError, match="names a model file"):
        woodlot.export(model, tmp_path / "m.json")


@pytest.mark.parametrize(("extra", "name"), [("onnx", "m.onnx"), ("treelite", "m.tl")])
def test_a_missing_extra_gives_its_install_command(extra, name, model, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"woodlot.io.exporting.{extra}_file", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install .*\[{extra}\]"):
        woodlot.export(model, tmp_path / name)


@pytest.mark.parametrize("name", ["m.onnx", "m.tl"])
def test_an_export_that_would_not_fit_in_a_container(name, model, monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("1000000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMIT", tmp_path / "memory.max")
    with pytest.raises(ValueError, match=r"GB of memory, and 0\.00 GB is free"):
        woodlot.export(model, tmp_path / name)
    (tmp_path / "memory.max").write_text("max\n")
    woodlot.export(model, tmp_path / name)


def test_telemetry_is_off_before_onnxruntime_is_imported():
    """The import is stopped at that point, so the real onnxruntime never starts."""
    script = """
import os, sys

class Watch:
    def find_spec(self, name, path=None, target=None):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
            sys.exit()

sys.meta_path.insert(0, Watch())
import woodlot.io.exporting.onnx_file
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == "1\n"
