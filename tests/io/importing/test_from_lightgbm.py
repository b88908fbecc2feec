"""An imported model predicts as LightGBM does, or is refused by name."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import woodlot

SMALL = {"n_estimators": 6, "num_leaves": 12, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
SMALL |= {"min_data_per_group": 5, "cat_smooth": 1}
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def fitted(target, X, y, **params):
    kind = lgb.LGBMRegressor if target == "number" else lgb.LGBMClassifier
    return kind(**SMALL | params).fit(X, y)


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *[("number", {"objective": name}) for name in ("l2", "l1", "huber", "fair", "mape")],
        *[("number", {"objective": name}) for name in ("quantile", "poisson", "gamma", "tweedie")],
        ("number", {"objective": lambda y, score: (score - y, np.ones(len(y)))}),
        ("number", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("number", {"use_missing": False}),
        ("number", {"min_split_gain": 1e9}),
        ("number", BAGGED),
        ("binary", {}),
        ("binary", {"sigmoid": 0.4}),
        ("binary", {"objective": "cross_entropy"}),
        ("binary", BAGGED),
        ("classes", {}),
        ("classes", BAGGED),
    ],
)
def test_every_kind_of_model(target, params, data, assert_agrees):
    assert_agrees(fitted(target, data.X, data.y[target], **params), data.unseen)


def test_a_ranker(data, assert_agrees):
    source = lgb.LGBMRanker(**SMALL).fit(data.X, data.y["classes"], group=[20] * 30)
    assert type(assert_agrees(source, data.unseen)) is woodlot.GradientBoostingRanker


def test_labels_and_the_loss_carry_over(data, assert_agrees):
    labels = np.array(["no", "yes"])[data.y["binary"]]
    assert list(assert_agrees(fitted("binary", data.X, labels), data.new).classes_) == ["no", "yes"]
    source = fitted("number", data.X, data.y["number"], objective="quantile", alpha=0.2)
    known = {"loss": "quantile", "quantile": 0.2, "power": None, "n_estimators": 6}
    assert assert_agrees(source, data.new).params_ == known | {"random_state": 0}


def test_values_beside_the_thresholds_and_zero(data, assert_agrees, around):
    X = data.array[:, [0, 2]]
    source = fitted("number", X, data.y["number"], n_estimators=3)
    thresholds = source.booster_.trees_to_dataframe()["threshold"].dropna().to_numpy(float)
    thresholds = thresholds[abs(thresholds) < 1e30]
    assert_agrees(source, around(X, np.r_[thresholds, 0, 1e-35, -1e-35]))


def test_categories_that_are_codes_in_an_array(data, assert_agrees):
    X, new = data.array * [1, 7, 1, 1, 1, 1], data.new_array * [1, 7, 1, 1, 1, 1]
    new[:4, 1] = -1, -14, 8, 1e6
    source = lgb.LGBMRegressor(**SMALL).fit(X, data.y["number"], categorical_feature=[1, 4])
    assert not hasattr(assert_agrees(source, new), "feature_names_in_")


def test_the_best_iteration_in_an_object_and_in_its_file(data, tmp_path):
    y = data.y["number"]
    booster = lgb.train(
        {"learning_rate": 1, "verbose": -1, "num_threads": 1},
        lgb.Dataset(data.X[:300], y[:300]),
        valid_sets=[lgb.Dataset(data.X[300:], y[300:])],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    booster.save_model(tmp_path / "model.txt")
    for source in (booster, tmp_path / "model.txt"):
        model = woodlot.import_model(source)
        assert model.n_estimators_ == booster.best_iteration < booster.num_trees()
        assert_allclose(model.predict(data.unseen), booster.predict(data.unseen), rtol=1e-12)


def test_shap_values_and_importances_are_lightgbms_own(data):
    source = fitted("number", data.X, data.y["number"])
    model, gains = woodlot.import_model(source), source.booster_.feature_importance("gain")
    theirs = source.predict(data.unseen, pred_contrib=True)[:, :-1]
    assert_allclose(woodlot.shap_values(model, data.unseen).values, theirs, atol=1e-9)
    assert_allclose(model.feature_importances_, gains / gains.sum(), rtol=1e-4)


def test_a_list_of_categories_that_two_columns_could_own(data):
    flag = data.X["flag"]
    size = pd.Categorical.from_codes(data.y["binary"], ["small", "large"], ordered=True)
    X = pd.DataFrame({"flag": flag, "the size": size})
    source = fitted("number", X, data.y["number"])
    with pytest.raises(ValueError, match=r"'flag' or of 'the_size'.* pandas_categories="):
        woodlot.import_model(source)
    with pytest.raises(ValueError, match="does not name the 1 of its columns"):
        woodlot.import_model(source, pandas_categories=["size"])
    model = woodlot.import_model(source, pandas_categories=["the size"])
    assert_allclose(model.predict(X), source.predict(X), rtol=1e-12)


def test_a_blank_category_that_matters_is_refused(data):
    X = pd.DataFrame({"c": pd.Categorical.from_codes(data.y["classes"] - 1, ["", "a"])})
    with pytest.raises(ValueError, match="blank category '' of column 'c'"):
        woodlot.import_model(fitted("number", X, data.y["number"]))


@pytest.mark.parametrize(
    ("target", "params", "message"),
    [
        ("number", {"linear_tree": True}, "linear_tree=True"),
        ("number", {"zero_as_missing": True}, "zero_as_missing=True"),
        ("number", {"reg_sqrt": True}, "reg_sqrt=True"),
        ("number", {"objective": "binary"}, "objective is that of a classifier"),
        ("classes", {"objective": "multiclassova"}, "objective 'multiclassova'"),
        ("binary", {"objective": "cross_entropy_lambda"}, "objective 'cross_entropy_lambda'"),
    ],
)
def test_a_refusal_names_the_cause(target, params, message, data):
    source = fitted(
        target, data.array, data.y["classes" if target == "classes" else "binary"], **params
    )
    with pytest.raises(ValueError, match=f"cannot import this LGBM.*{message}"):
        woodlot.import_model(source)


TRAINING = {"num_leaves": 8, "min_data_per_group": 5, "num_threads": 1, "verbose": -1}
EARLY_FILE = """tree
version=v2
num_class=1
num_tree_per_iteration=1
label_index=0
max_feature_idx=1
objective={objective}
feature_names=size shop
feature_infos=[0:9] 2:0:1

Tree=0
num_leaves=3
num_cat=1
split_feature=0 1
split_gain=7 3
threshold=3.5 0
decision_type=2 1
left_child=-1 -2
right_child=1 -3
leaf_value=-0.25 0.75 1.5
leaf_count=10 20 30
internal_value=0 1
internal_count=60 50
cat_boundaries=0 1
cat_threshold=5
shrinkage=1


Tree=1
num_leaves=1
num_cat=0
leaf_value=0.125


{ending}
"""


def trained(X, y, categorical, earlier=None):
    rows = lgb.Dataset(X, y, categorical_feature=categorical, free_raw_data=False)
    return lgb.train(TRAINING, rows, 6, init_model=earlier)


@pytest.mark.parametrize("kept", [[3], range(20, 40)])
@pytest.mark.parametrize("how", ["continued", "refitted"])
def test_codes_that_the_last_training_rows_lack(how, kept, data, assert_agrees):
    X, y = data.array, data.y["number"]
    first, later = trained(X, y, [1]), np.isin(X[:, 1], kept)
    if how == "continued":
        assert_agrees(trained(X[later], y[later], [1], first), data.new_array)
    else:
        assert_agrees(first.refit(X[later], y[later]), data.new_array)


@pytest.mark.parametrize(("first", "then"), [([1], []), ([], [1])])
def test_a_column_that_is_categories_to_some_trees_only(first, then, data, assert_agrees):
    X, y, new = data.array, data.y["number"], data.new_array.copy()
    source = trained(X, y + np.nan_to_num(X[:, 1]), then, trained(X, y + (X[:, 1] > 9), first))
    new[:3, 1] = -7, 40, 1e6
    model = assert_agrees(source, new)
    with pytest.raises(ValueError, match=r"'x1' holds 0\.25, which is no code"):
        model.predict(new[:1] * 0 + 0.25)


def test_a_code_loses_its_fraction(data, assert_agrees):
    new = data.new_array.copy()
    new[:, 1] += np.resize([0.5, -0.5, 0.999], len(new))
    new[:4, 1] = -0.5, -1.5, np.inf, 1e300
    assert_agrees(trained(data.array, data.y["number"] + 3 * (data.array[:, 1] == 0), [1]), new)


@pytest.mark.parametrize("container", [np.array, np.uint32, np.ndarray.tolist, pd.DataFrame])
def test_large_integers_are_rounded_where_lightgbm_rounds_them(container, assert_agrees):
    seconds = np.arange(600)[:, None] + 1_700_000_000
    source = trained(seconds.astype(float), np.arange(600.0), [])
    assert (source.predict(seconds) != source.predict(seconds.astype(float))).any()
    model = woodlot.import_model(source)
    assert_allclose(model.predict(container(seconds)), source.predict(container(seconds)))
    assert_agrees(source, seconds)


def test_an_array_of_numbers_holds_the_codes_of_named_categories(data, assert_agrees):
    assert_agrees(trained(data.X, data.y["number"], "auto"), data.new_array)


@pytest.mark.parametrize(
    ("n_stores", "sizes"), [(3, [10, 20, 30, 40]), (4, [10, 20, 30, 40]), (3, [*"abcd"])]
)
def test_a_declared_column_need_not_own_the_list_of_categories(n_stores, sizes):
    store, size = np.arange(300) % n_stores, np.arange(300) // 75
    X = pd.DataFrame({"store": store, "size": pd.Categorical.from_codes(size, sizes, ordered=True)})
    source = trained(X, size + store % 2, ["store"])
    with pytest.raises(ValueError, match=r"'store' or of 'size'.* pandas_categories="):
        woodlot.import_model(source)
    model = woodlot.import_model(source, pandas_categories=["size"])
    assert_allclose(model.predict(X), source.predict(X))
    with pytest.raises(ValueError, match="'size' has pandas' category type"):
        woodlot.import_model(source, pandas_categories=["store"]).predict(X)


@pytest.mark.parametrize("categories", [["no", "yes"], [0, 1], [7, 8, 9]])
def test_a_flag_beside_a_category_raises_no_question(categories, data, assert_agrees):
    codes = data.y["classes"] % len(categories)
    X = pd.DataFrame({"c": pd.Categorical.from_codes(codes, categories), "flag": data.X["flag"]})
    assert_agrees(trained(X, data.y["number"], "auto"), X)


@pytest.mark.parametrize("ending", ["end of trees", "feature importances:\nsize=1"])
@pytest.mark.parametrize("objective", ["regression", "quantile", "tweedie", "xentropy"])
def test_a_file_of_format_v2(objective, ending, tmp_path):
    (tmp_path / "old.txt").write_text(EARLY_FILE.format(objective=objective, ending=ending))
    X = np.array([[1, 0], [5, 0], [5, 1], [5, 2], [np.nan, 1], [5, np.nan]])
    model = woodlot.import_model(tmp_path / "old.txt")
    ours = model.predict_proba(X)[:, 1] if objective == "xentropy" else model.predict(X)
    assert_allclose(ours, lgb.Booster(model_file=tmp_path / "old.txt").predict(X), rtol=1e-12)
