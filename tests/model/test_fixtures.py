"""Files that earlier releases wrote open with the same predictions. Never write them afresh."""

import json

import numpy as np
import pytest
from model.samples import FIXTURES, SAMPLES, answers, fixture_rows, table, unpack
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import woodlot
from woodlot.model.archive import VERSION
from woodlot.tasks import TASKS

FILES = sorted(FIXTURES.glob("*/*.woodlot"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_predictions_are_those_recorded(path):
    found = answers(woodlot.load(path), fixture_rows())
    expected = json.loads(path.with_suffix(".json").read_text())
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        if found[method].dtype.kind == "f":
            assert_allclose(found[method], values, rtol=1e-12, err_msg=method)
        else:
            assert_array_equal(found[method], values, err_msg=method)


def test_this_version_has_fixtures_that_use_every_part_of_the_format():
    folder = FIXTURES / f"version_{VERSION}"
    models = [woodlot.load(folder / f"{name}.woodlot")._model for name in SAMPLES]
    fold_models = [fold_model for model in models for fold_model in model.fold_models]
    readings = {m.features[j].reading for m in fold_models for j in np.unique(m.trees.feature)}
    assert readings >= {"number", "category", "lookup", "weekday", "word", "word_sum"}
    assert {model.task.name for model in models} == set(TASKS)
    parts = "candidates", "imported_from", "has_offset", "target_columns", "later_intervals"
    for part in (*parts, "trend", "summary", "updated_at", "calibration"):
        assert any(getattr(model, part) for model in models), part
    assert "members/0/values.nonzero" in unpack(folder / "many_classes.woodlot")[1]
    _, short = unpack(folder / "compact.woodlot")
    assert short["members/0/values"].dtype == np.float32
    assert "members/0/threshold_place" in short
    assert any(intervals.fold_models for model in models for intervals in model.intervals)
    assert any(model.dispersion and model.dispersion.fold_models for model in models)
    assert any(i.drift and i.zero_shares is not None for model in models for i in model.intervals)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("version_1/*.woodlot")), ids=lambda p: p.stem)
def test_an_old_file_is_described_and_saved_again(path, tmp_path):
    model, rows = woodlot.load(path), fixture_rows()
    assert "600 rows" in str(woodlot.describe(model))
    model.save(tmp_path / "new.woodlot")
    assert_equal(answers(woodlot.load(tmp_path / "new.woodlot"), rows), answers(model, rows))


@pytest.mark.parametrize("name", ["forest_classifier", "boosting_textbook"])
def test_a_warm_start_adds_to_an_old_file(name):
    model, (X, targets) = woodlot.load(FIXTURES / "version_1" / f"{name}.woodlot"), table()
    before = model.apply(X)
    after = model.set_params(n_estimators=6).fit(X, targets["size"]).apply(X)
    assert after.shape[1] > before.shape[1]
    assert_array_equal(after[:, : before.shape[1]], before)


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_file_is_traced_with_its_own_thresholds_after_another_save(version, tmp_path):
    old = woodlot.load(FIXTURES / f"version_{version}" / "forest_classifier.woodlot")
    old.save(tmp_path / "new.woodlot")
    X, targets = table()
    traced = woodlot.trace(woodlot.load(tmp_path / "new.woodlot"), X, targets["size"], rounds=2)
    assert len(traced.rounds) == 2
