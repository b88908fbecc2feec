"""A pickle holds a model file, and names no class of Woodlot's but the estimator's own."""

import copy
import enum
import pickle
import pickletools

import joblib
import numpy as np
import pytest
from estimators.cases import CASES, EXTRA_TREES, assert_same, mixed
from sklearn.base import clone

import woodlot
from woodlot.estimators.base import model_of
from woodlot.estimators.families import FAMILIES

FRAME, SIGNAL = mixed()
FRAME = FRAME.drop(columns="when")


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


class Tagged(woodlot.DecisionTreeRegressor):
    def __init__(self, tag=None):
        super().__init__()
        self.tag = tag


@pytest.mark.parametrize("case", CASES + EXTRA_TREES, ids=str)
def test_a_pickle_names_one_class(case, tmp_path):
    model = case.small().fit(FRAME, case.target(SIGNAL))
    dir(model)  # Whatever the fitted attributes keep must stay out of it.
    named = [
        text for op, text, _ in pickletools.genops(pickle.dumps(model, 3)) if op.name == "GLOBAL"
    ]
    assert named == [f"{case.cls.__module__} {case}"]
    joblib.dump(model, tmp_path / "model.joblib")
    again = joblib.load(tmp_path / "model.joblib")
    assert_same(again, FRAME, model, FRAME)
    assert (again.params_, again.get_params()) == (model.params_, model.get_params())


def test_the_modules_that_pickles_name_do_not_move():
    homes = {
        f"{cls.__module__.removeprefix('woodlot.estimators.')} {cls.__name__}"
        for by_task in FAMILIES.values()
        for cls in by_task.values()
    }
    pairs = {"tree DecisionTree", "forest RandomForest", "extra_trees ExtraTrees"}
    pairs |= {"adaboost AdaBoost", "boosting GradientBoosting"}
    assert homes >= {prefix + task for prefix in pairs for task in ("Classifier", "Regressor")}
    assert homes >= {"ranker GradientBoostingRanker", "survival GradientBoostingSurvival"}


def test_a_parameter_that_is_newer_than_the_pickle_takes_its_default():
    model = woodlot.GradientBoostingRegressor(n_estimators=2).fit(FRAME, SIGNAL)
    state = copy.deepcopy(model.__getstate__())
    del state["tol"], state["params_"]["tol"]
    again = object.__new__(type(model))
    again.__setstate__(state)
    assert (again.get_params(), again.params_) == (model.get_params(), model.params_)


def test_damage_to_the_model_is_found():
    data = pickle.dumps(woodlot.DecisionTreeRegressor().fit(FRAME, SIGNAL))
    at = data.index(b"threshold.npy") + 200
    with pytest.raises(ValueError, match="in this pickle is damaged"):
        pickle.loads(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_labels_that_no_model_file_holds_are_kept(tmp_path):
    y = np.array([Size.LARGE if value > 0 else Size.SMALL for value in SIGNAL], object)
    model = woodlot.DecisionTreeClassifier().fit(FRAME, y)
    with pytest.raises(ValueError, match="cannot hold this model's labels"):
        model.save(tmp_path / "model.woodlot")
    found = pickle.loads(pickle.dumps(model)).predict(FRAME)
    assert all(a is b for a, b in zip(found, model.predict(FRAME), strict=True))


def test_subclasses_members_and_unfitted_estimators_pickle():
    forest = woodlot.RandomForestRegressor(3).fit(FRAME, SIGNAL)
    boosted = woodlot.GradientBoostingRegressor(n_estimators=2).fit(FRAME, SIGNAL)
    for model in (Tagged([1]).fit(FRAME, SIGNAL), forest[2], boosted.estimators_[1, 0]):
        again = pickle.loads(pickle.dumps(model))
        assert (type(again), again.get_params()) == (type(model), model.get_params())
        assert_same(again, FRAME, model, FRAME)
    assert not hasattr(pickle.loads(pickle.dumps(clone(forest))), "n_features_in_")


def test_a_deep_copy_shares_only_the_model():
    model = Tagged([1]).fit(FRAME, SIGNAL)
    other = copy.deepcopy(model)
    assert model_of(other) is model_of(model)
    assert other.tag == model.tag is not other.tag
    other.fit(FRAME, -SIGNAL)
    np.testing.assert_allclose(other.predict(FRAME), -model.predict(FRAME))


def test_dask_tells_apart_two_fits_with_the_same_parameters():
    tokenize = pytest.importorskip("dask.base").tokenize
    first, second = (woodlot.DecisionTreeRegressor().fit(FRAME, y) for y in (SIGNAL, -SIGNAL))
    assert tokenize(first) != tokenize(second)
