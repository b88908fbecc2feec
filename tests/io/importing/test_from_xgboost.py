"""An imported model predicts as XGBoost does, or is refused by name."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import mean_pinball_loss

import woodlot

SMALL = {"n_estimators": 5, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
FLOAT32 = 1e-5
XGBOOST = tuple(map(int, xgb.__version__.split(".")[:2]))


def fitted(target, X, y, **params):
    kind = xgb.XGBRegressor if target.startswith("number") else xgb.XGBClassifier
    return kind(**SMALL | params).fit(X, y)


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *[
            ("number", {"objective": f"reg:{name}"})
            for name in ("squarederror", "absoluteerror", "squaredlogerror", "gamma", "tweedie")
        ],
        ("number", {"objective": "reg:pseudohubererror", "base_score": 2}),
        ("number", {"objective": "count:poisson"}),
        ("number", {"objective": "survival:cox"}),
        ("number", {"objective": "reg:quantileerror", "quantile_alpha": 0.3}),
        ("number", {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5]}),
        ("number", {"booster": "dart", "rate_drop": 0.5}),
        ("number", {"max_cat_to_onehot": 100}),
        ("number", {"gamma": 1e9}),
        ("numbers", {}),
        ("binary", {}),
        ("binary", {"base_score": 0.2}),
        ("classes", {}),
        ("classes", {"objective": "multi:softmax"}),
        ("classes", {"num_parallel_tree": 2, "subsample": 0.5}),
        ("labels", {}),
    ],
)
def test_every_kind_of_model(target, params, data, assert_agrees):
    assert_agrees(fitted(target, data.X, data.y[target], **params), data.new, FLOAT32)


@pytest.mark.parametrize("target", ["numbers", "classes", "labels"])
def test_a_vector_in_each_leaf(target, data, assert_agrees):
    source = fitted(target, data.array, data.y[target], multi_strategy="multi_output_tree")
    assert_agrees(source, data.new_array, FLOAT32)


def test_a_ranker(data, assert_agrees):
    source = xgb.XGBRanker(**SMALL).fit(data.X, data.y["classes"], group=[20] * 30)
    assert type(assert_agrees(source, data.new, FLOAT32)) is woodlot.GradientBoostingRanker


def test_times_to_failure(data):
    y = data.y["number"]
    rows = xgb.DMatrix(data.array, label_lower_bound=y, label_upper_bound=y + 1)
    booster = xgb.train({"objective": "survival:aft", "nthread": 1}, rows, 3)
    assert_allclose(
        woodlot.import_model(booster).predict(data.array), booster.predict(rows), FLOAT32
    )


def test_values_beside_the_thresholds_of_pruned_trees(data, assert_agrees, around):
    X = data.array[:, [0, 2]]
    pruned = {"tree_method": "exact", "gamma": 20, "enable_categorical": False}
    source = fitted("number", X, data.y["number"], n_estimators=3, **pruned)
    trees = json.loads(source.get_booster().save_raw("json"))["learner"]["gradient_booster"]
    assert trees["model"]["trees"][0]["tree_param"]["num_deleted"] != "0"
    conditions = np.concatenate([tree["split_conditions"] for tree in trees["model"]["trees"]])
    assert_agrees(source, around(X, conditions), FLOAT32)


def test_an_unseen_name_is_missing(data):
    source = fitted("number", data.X, data.y["number"])
    known = data.new.assign(town=data.new["town"].mask(data.new["town"] == "town 1"))
    assert_allclose(
        woodlot.import_model(source).predict(data.unseen), source.predict(known), FLOAT32
    )


def test_an_unseen_code_is_not_missing(data, assert_agrees):
    y = data.y["number"] + 9 * np.isnan(data.array[:, 1])
    source = fitted("number", data.array, y, feature_types=[*"qcqccq"])
    new = data.new_array.copy()
    new[:100, 1] = np.resize([-1, 40, 41, 1e6], 100)
    missing = np.where(np.arange(6) == 1, np.nan, new[:100])
    assert not np.allclose(source.predict(new[:100]), source.predict(missing))
    assert_agrees(source, new, FLOAT32)


def test_a_file_without_the_names_of_categories_takes_codes(data, tmp_path):
    source = fitted("number", data.X, data.y["number"])
    document = json.loads(source.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "old.json").write_text(json.dumps(document, indent=1))
    with pytest.warns(UserWarning, match="no names for the categories of 'town'"):
        model = woodlot.import_model(tmp_path / "old.json")
    assert_allclose(model.predict(data.new_array), source.predict(data.new), FLOAT32)
    with pytest.raises(ValueError, match=r"'town' has pandas' category type.*cat\.codes"):
        model.predict(data.new)
    with pytest.raises(ValueError, match=r"'town' holds 'town \d+', which is no code"):
        model.predict(data.new.astype(object))


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_the_best_iteration(name, data, tmp_path):
    y = data.y["classes"]
    source = xgb.XGBClassifier(**SMALL | {"n_estimators": 50}, early_stopping_rounds=3)
    source.set_params(learning_rate=2, num_parallel_tree=2)
    source.fit(data.X[:300], y[:300], eval_set=[(data.X[300:], y[300:])], verbose=False)
    source.save_model(tmp_path / name)
    ours = woodlot.import_model(source).predict_proba(data.new)
    assert_allclose(ours, source.predict_proba(data.new), atol=FLOAT32)
    assert_array_equal(woodlot.import_model(tmp_path / name).predict_proba(data.new), ours)

    booster, n_best = source.get_booster(), source.best_iteration + 1
    booster.save_model(tmp_path / f"booster_{name}")
    for whole in map(woodlot.import_model, (booster, tmp_path / f"booster_{name}")):
        assert whole.n_estimators_ == 2 * (n_best + 3)
        theirs = booster.inplace_predict(data.new)
        assert_allclose(whole.predict_proba(data.new), theirs, atol=FLOAT32)
    (reloaded := xgb.XGBClassifier()).load_model(tmp_path / f"booster_{name}")
    assert_array_equal(woodlot.import_model(reloaded).predict_proba(data.new), ours)


def test_shap_values_are_xgboosts_own(data):
    booster = fitted("binary", data.array, data.y["binary"]).get_booster()
    theirs = booster.predict(xgb.DMatrix(data.new_array), pred_contribs=True)[:, :-1]
    ours = woodlot.shap_values(woodlot.import_model(booster), data.new_array).values
    assert_allclose(ours, theirs, atol=FLOAT32)


def test_a_sparse_matrix_is_refused_since_its_absent_cells_would_be_missing(data):
    model = woodlot.import_model(fitted("number", data.array, data.y["number"]))
    with pytest.raises(ValueError, match="absent cells"):
        model.predict(csr_array(data.array))


@pytest.mark.parametrize(
    ("target", "params", "message"),
    [
        ("number", {"booster": "gblinear", "max_depth": None}, "booster is 'gblinear'"),
        ("number", {"missing": -999}, "missing=-999"),
        ("number", {"objective": "reg:logistic"}, "that of a classifier"),
        ("number", {"n_estimators": 0}, "no trees"),
        ("numbers", {"objective": "count:poisson"}, "several targets"),
        ("binary", {"objective": "binary:hinge"}, "objective 'binary:hinge'"),
    ],
)
def test_a_refusal_names_the_cause(target, params, message, data):
    y = data.y["labels" if target == "numbers" else "binary"]
    source = fitted(target, data.array, y, enable_categorical=False, **params)
    with pytest.raises(ValueError, match=f"cannot import this XGB.*{message}"):
        woodlot.import_model(source)


@pytest.mark.skipif(XGBOOST >= (3, 4), reason="It stores them whole.")
def test_names_that_xgboost_cuts_short_are_refused(data):
    X = pd.DataFrame({"c": pd.Categorical.from_codes(data.y["classes"], ["a", "grün", "z"])})
    with pytest.raises(ValueError, match="column 'c' are not all ASCII"):
        woodlot.import_model(fitted("number", X, data.y["number"]))


def test_several_quantiles_are_scored_on_one_target(data):
    y, levels = data.y["number"], [0.45, 0.5]
    source = fitted("number", data.X, y, objective="reg:quantileerror", quantile_alpha=levels)
    model, expected = woodlot.import_model(source), source.predict(data.X)
    assert model.params_["quantile"] == levels
    assert np.allclose(model.predict(data.X), expected, atol=1e-4)
    losses = [
        mean_pinball_loss(y, column, alpha=q) for column, q in zip(expected.T, levels, strict=True)
    ]
    evaluation = woodlot.evaluate(model, data.X, y)
    assert evaluation.metrics["pinball_loss"] == pytest.approx(np.mean(losses), rel=1e-5)


def as_written_by(version, source, path):
    document = json.loads(source.get_booster().save_raw("json"))
    path.write_text(json.dumps(document | {"version": version}))
    return woodlot.import_model(path)


def test_quantiles_are_sorted_since_3_4(data, tmp_path):
    quantiles = {"objective": "reg:quantileerror", "quantile_alpha": [0.49, 0.5]}
    source = fitted("number", data.X, data.y["number"], n_estimators=20, **quantiles)
    margins = source.predict(data.X, output_margin=True)
    for version, order in ([3, 3, 0], np.asarray), ([3, 4, 0], np.sort):
        model = as_written_by(version, source, tmp_path / "model.json")
        assert (np.diff(model.predict(data.X)) < 0).any() == (order is np.asarray)
        assert_allclose(np.sort(model.predict(data.X)), np.sort(margins), FLOAT32)


def test_names_that_are_not_ascii_are_whole_since_3_4(data, tmp_path):
    # polars hands XGBoost the bytes, so that every version stores these as 3.4 does.
    names = np.array(["Malmö", "東京", "Åre"])
    X = pl.DataFrame({"c": pl.Series(names[data.y["classes"]], dtype=pl.Enum(names))})
    source = fitted("number", X, data.y["number"])
    model = as_written_by([3, 4, 0], source, tmp_path / "model.json")
    assert_allclose(model.predict(X), source.predict(X), FLOAT32)
    with pytest.raises(ValueError, match="column 'c' are not all ASCII"):
        as_written_by([3, 3, 0], source, tmp_path / "model.json")


@pytest.mark.parametrize(("bits", "signed_type"), [(16, 11), (32, 13)])
def test_unsigned_categories_that_ubjson_stores_as_signed(bits, signed_type, data, tmp_path):
    signed = np.array([5, -2, -1], f"int{bits}")
    X = pd.DataFrame({"c": pd.Categorical.from_codes(data.y["classes"], signed)})
    source = fitted("number", X, data.y["number"])
    contents = bytes(source.get_booster().save_raw("ubj"))
    unsigned = contents.replace(b"typei%c" % signed_type, b"typei%c" % (signed_type + 1))
    (tmp_path / "model.ubj").write_bytes(unsigned)
    values = pd.DataFrame({"c": signed.view(f"uint{bits}")[data.y["classes"]]})
    model = woodlot.import_model(tmp_path / "model.ubj")
    assert_allclose(model.predict(values), source.predict(X), FLOAT32)


def test_targets_that_never_or_always_occur(data, assert_agrees):
    y = data.y["binary"]
    assert_agrees(fitted("labels", data.X, np.c_[y, 0 * y, 0 * y + 1]), data.new, FLOAT32)
    assert_agrees(fitted("number", data.X, 0 * y, objective="count:poisson"), data.new, FLOAT32)


def test_columns_with_names_of_several_levels(data, assert_agrees):
    X = data.X.set_axis(pd.MultiIndex.from_product([["mean", 2], [*"abc"]]), axis=1)
    model = assert_agrees(fitted("number", X, data.y["number"]), X, FLOAT32)
    assert_array_equal(model.predict(X.iloc[:, ::-1]), model.predict(X))


def test_a_code_is_rounded_down_as_a_float32(data, assert_agrees):
    y = data.y["number"] + 3 * (data.array[:, 1] == 0)
    source = fitted("number", data.array, y, feature_types=[*"qcqccq"])
    new = data.new_array.copy()
    new[:, 1] += np.resize([0.5, -0.5, 1 - 1e-10], len(new))
    new[:2, 1] = -0.5, -1e-60
    assert_agrees(source, new, FLOAT32)


def test_an_array_of_numbers_holds_the_codes_of_named_categories(data, assert_agrees):
    assert_agrees(fitted("number", data.X, data.y["number"]), data.new_array, FLOAT32)
