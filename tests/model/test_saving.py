"""What `save` writes, `load` gives back."""

import enum
import json
import os
import pickle
import uuid
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from model.samples import SAMPLES, answers, fit, table, unpack
from numpy.testing import assert_array_equal
from reference.internals import adopt
from sklearn import ensemble
from sklearn.exceptions import NotFittedError

import woodlot
from woodlot.estimators.base import set_model

FAMILIES = ("DecisionTree", "RandomForest", "ExtraTrees", "AdaBoost", "GradientBoosting")
X = np.random.default_rng(0).normal(size=(60, 3))
SIDE = (X[:, 0] > 0).astype(int)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.woodlot"


def reopened(model, path):
    model.save(path)
    return woodlot.load(path)


def assert_same(found, expected):
    """Compare field by field, so that a field which the file lacks is noticed."""
    assert type(found) is type(expected)
    if is_dataclass(expected):
        for field in fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, Mapping):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, strict=True)
    else:
        assert found == expected or (found != found and expected != expected)


@pytest.mark.parametrize("name", SAMPLES)
def test_everything_comes_back_bit_for_bit(name, path):
    model, (rows, _) = fit(name), table(100, seed=1)
    loaded = reopened(model, path)
    assert type(loaded) is type(model)
    assert_same(loaded._model, model._model)
    assert_same(loaded.get_params(), model.get_params())
    assert_same(loaded.params_, model.params_)
    assert_same(answers(loaded, rows), answers(model, rows))

    first = path.read_bytes()
    for again in (loaded, fit(name)):
        again.save(path)
        assert path.read_bytes() == first


def test_the_file_is_undated_json_and_arrays_that_numpy_reads(path):
    model = fit("forest_regressor")
    model.save(path)
    document, arrays = unpack(path)
    assert (document["format"], document["version"]) == ("woodlot", 3)
    assert_array_equal(arrays["members/0/children"], model._model.fold_models[0].trees.children)
    with zipfile.ZipFile(path) as archive:
        assert len(archive.infolist()) == len(arrays) + 1
        assert {entry.date_time for entry in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


def test_a_split_and_its_leaf_take_little_more_than_their_gain_and_value(path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    model = woodlot.GradientBoostingRegressor(n_estimators=300).fit(X, rng.normal(size=2000))
    assert_same(reopened(model, path)._model, model._model)
    assert path.stat().st_size < 21 * woodlot.describe(model).n_leaves


@pytest.mark.parametrize(
    "cover", [[0, 255], [0, 256], [65_535, 1], [65_536, 1], [1, 1.5], [-0.0, 1], [3e38, 1]], ids=str
)
def test_numbers_near_the_limits_of_a_narrow_type_keep_their_bits(cover, path):
    model = woodlot.DecisionTreeRegressor().fit([[0], [1]], [0.0, 1.0])
    [fold_model], cover = model._model.fold_models, np.array(cover, np.float32)
    fold_model = replace(fold_model, trees=replace(fold_model.trees, cover=cover))
    set_model(model, replace(model._model, fold_models=(fold_model,)))
    assert reopened(model, path)._model.fold_models[0].trees.cover.tobytes() == cover.tobytes()


def objects(*labels):
    return np.array(labels, object)


PARIS = ZoneInfo("Europe/Paris")
LABELS = {
    "booleans": np.array([False, True]),
    "small integers": np.array([-3, 7], np.int8),
    "huge integers": np.array([2**64 - 2, 2**64 - 1], np.uint64),
    "unbounded integers": objects(10**30, 10**31),
    "floats": np.array([1, 2], np.float32),
    "text": np.array(["näh", '"\n😀'], "U9"),
    "variable text": np.array(["a", "bc"], np.dtypes.StringDType()),
    "text objects": objects("a", "a\0"),
    "bytes": np.array([b"\xff", b"no"]),
    "nanoseconds": np.array([1, 10**18 + 1], "M8[ns]"),
    "days": np.array([1, 2], "m8[D]"),
    "dates": objects(date(2020, 1, 1), date(2021, 1, 1)),
    "datetimes": objects(datetime(2020, 1, 1, tzinfo=PARIS), datetime(2020, 7, 1, tzinfo=PARIS)),
    "times": objects(time(1, 2, 3, 4), time(5)),
    "durations": objects(timedelta(-1, 2, 3), timedelta(4)),
    "decimals": objects(Decimal("1.0"), Decimal(2)),
    "uuids": objects(uuid.UUID(int=1), uuid.UUID(int=2)),
    "numpy scalars": objects(np.int16(1), np.int16(2)),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_keep_their_type(kind, path):
    y = LABELS[kind][SIDE]
    predictions = reopened(woodlot.DecisionTreeClassifier().fit(X, y), path).predict(X)
    assert_same(predictions, y)
    assert list(map(repr, predictions)) == list(map(repr, y))


def test_pandas_timestamps_come_back_as_equal_datetimes(path):
    y = pd.Series(pd.to_datetime(SIDE, unit="D").tz_localize("Asia/Tokyo"))
    assert list(reopened(woodlot.DecisionTreeClassifier().fit(X, y), path).predict(X)) == list(y)


@pytest.mark.parametrize(
    "labels", [list(enum.IntEnum("Side", "LEFT RIGHT")), [pd.Interval(0, 1), pd.Interval(1, 2)]]
)
def test_a_label_that_cannot_be_stored_is_named_and_the_old_file_stays(labels, path):
    path.write_bytes(b"old")
    model = woodlot.DecisionTreeClassifier().fit(X, objects(*labels)[SIDE])
    with pytest.raises(ValueError, match=f"labels: .* of type {type(labels[0]).__name__}"):
        model.save(path)
    assert path.read_bytes() == b"old"


def test_parameters_come_back_in_pythons_own_types(path):
    model = woodlot.GradientBoostingClassifier(
        n_estimators=2,
        class_weight={0: 1.0, 1: np.float32(2)},
        monotonic_cst=np.array([1, 0, 0], np.int8),
        interaction_cst=[{0, 1}, (2,), ["x1", "x2"]],
        random_state=2**64 - 1,
    ).fit(X, SIDE)
    plain = {
        "class_weight": {0: 1.0, 1: 2.0},
        "monotonic_cst": [1, 0, 0],
        "interaction_cst": [[0, 1], [2], ["x1", "x2"]],
    }
    loaded = reopened(model, path)
    assert_same(loaded.get_params(), model.get_params() | plain)
    assert_same(loaded.fit(X, SIDE)._model, model._model)


@pytest.mark.parametrize("labels", [np.array(["a", "b"]), np.array([3, 4], np.int8)])
def test_class_weights_keyed_by_numpys_labels(labels, path):
    weights = dict(zip(labels, [1.0, 3.0], strict=True))
    model = woodlot.DecisionTreeClassifier(class_weight=weights).fit(X, labels[SIDE])
    assert reopened(model, path).class_weight == weights


def test_a_function_is_saved_as_true_and_a_generator_as_its_seed(path):
    forest = woodlot.RandomForestRegressor(
        n_estimators=5, oob_score=lambda y, guess: 0.25, random_state=np.random.default_rng(0)
    )
    loaded = reopened(forest.fit(X, X[:, 0]), path)
    assert loaded.oob_score is loaded.params_["oob_score"] is True
    assert loaded.oob_score_ == 0.25
    assert_array_equal(loaded.fit(X, X[:, 0]).predict(X), forest.predict(X))


def test_a_subclass_is_saved_as_its_base(path):
    class Stump(woodlot.DecisionTreeRegressor):
        def __init__(self, *, owner=None):
            super().__init__(max_depth=1)
            self.owner = owner

    stump = Stump(owner=object())
    tree = woodlot.DecisionTreeRegressor(max_depth=1).fit(X, X[:, 0])
    loaded = reopened(adopt(stump, tree._model, tree.params_ | {"owner": stump.owner}), path)
    assert type(loaded) is woodlot.DecisionTreeRegressor
    assert loaded.get_params() == tree.get_params()
    assert_array_equal(loaded.predict(X), tree.predict(X))


def test_no_file_is_written_that_could_not_be_opened(path):
    tree = woodlot.DecisionTreeRegressor()
    with pytest.raises(NotFittedError):
        tree.save(path)
    with pytest.raises(ValueError, match="max_depth must be"):
        tree.fit(X, X[:, 0]).set_params(max_depth=-2).save(path)
    adopt(
        tree.set_params(max_depth=1), replace(tree._model, prior=np.array([np.nan])), tree.params_
    )
    with pytest.raises(ValueError, match="cannot be saved: its prior"):
        tree.save(path)
    assert not path.exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "kind", [family + task for family in FAMILIES for task in ("Classifier", "Regressor")]
)
def test_degenerate_models_can_be_saved(kind, path):
    model = getattr(woodlot, kind)(n_jobs=1)
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=3)
    infinite = np.where(X > 1, np.inf, np.where(X < -1, -np.inf, np.nan))
    for rows, y, weights in [
        (X[:1], SIDE[:1], None),
        (X, SIDE * 0, None),
        (X * np.nan, SIDE, None),
        (infinite, SIDE, None),
        (X, SIDE, SIDE),
        (X, SIDE, 10.0 ** np.linspace(-100, 100, len(X))),
    ]:
        assert_same(reopened(model.fit(rows, y, weights), path)._model, model._model)


def test_a_pipe_can_carry_a_model(tmp_path):
    pipe, model = tmp_path / "pipe", woodlot.DecisionTreeRegressor().fit(X, X[:, 0])
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as writer:
        writer.submit(model.save, pipe)
        assert_same(woodlot.load(pipe)._model, model._model)


def test_a_model_that_would_deflate_beyond_the_limit_is_stored_instead(path):
    forest = woodlot.RandomForestRegressor(n_estimators=2).fit(X, X[:, 0])
    padded = replace(forest._model, measures={"out_of_bag": np.full((3_000_000, 1), np.nan)})
    assert len(reopened(adopt(forest, padded, forest.params_), path).oob_prediction_) == 3_000_000


@pytest.mark.parametrize(
    ("kind", "n_classes", "leaf"),
    [("Regressor", 0, 1), ("Classifier", 2, 1), ("Classifier", 10, 1), ("Classifier", 10, 5)],
)
def test_a_forest_takes_at_most_a_third_of_scikit_learns_pickle(kind, n_classes, leaf, path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 5))
    y = rows[:, 0] * rows[:, 1] + rows[:, 2] + rng.normal(size=len(rows))
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    params = {"n_estimators": 10, "min_samples_leaf": leaf, "random_state": 0, "n_jobs": 1}
    getattr(woodlot, f"RandomForest{kind}")(**params).fit(rows, y).save(path)
    peer = getattr(ensemble, f"RandomForest{kind}")(**params).fit(rows, y)
    assert path.stat().st_size <= len(pickle.dumps(peer)) / 3


def test_a_forest_of_a_thousand_classes_is_stored_without_its_zeros(path):
    rows, y = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000) % 1000
    forest = woodlot.RandomForestClassifier(n_estimators=3, min_samples_leaf=2, n_jobs=1)
    assert_same(reopened(forest.fit(rows, y), path)._model, forest._model)
    assert path.stat().st_size < forest._model.fold_models[0].trees.values.nbytes / 100


def test_successive_number_columns_share_one_feature_entry(tmp_path):
    X = np.random.default_rng(0).integers(3, size=(60, 9))
    model = woodlot.DecisionTreeRegressor(categorical_features=[3]).fit(X, X.sum(axis=1))
    model.save(tmp_path / "m.woodlot")
    with zipfile.ZipFile(tmp_path / "m.woodlot") as archive:
        entries = json.loads(archive.read("woodlot.json"))["model"]["members"][0]["features"]
    assert [(entry["column"], entry.get("count")) for entry in entries] == [
        (0, 3),
        (3, None),
        (4, 5),
    ]
    np.testing.assert_array_equal(woodlot.load(tmp_path / "m.woodlot").predict(X), model.predict(X))
