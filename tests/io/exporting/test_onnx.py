"""onnxruntime gives Woodlot's answers on rows that neither the fit nor the export has seen."""

import enum
import json
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from onnx.reference import ReferenceEvaluator

import woodlot
from woodlot.data.features import Feature
from woodlot.estimators.base import model_of, set_model
from woodlot.io.exporting import onnx_file, onnx_trees
from woodlot.io.exporting.onnx_graph import Graph
from woodlot.io.exporting.onnx_inputs import Input

TUNED = {"n_estimators": 6, "n_folds": 3, "max_leaf_nodes": 8}
TEXTBOOK = {"preset": "textbook", "n_estimators": 6}
SMALL = {"n_estimators": 5, "max_leaf_nodes": 30}
MODELS = [
    ("DecisionTree", "regression", {}),
    ("DecisionTree", "multiclass", {}),
    ("RandomForest", "regression", SMALL),
    ("RandomForest", "regression", SMALL | {"aggregation": "median"}),
    ("RandomForest", "regression", SMALL | {"aggregation": "median", "n_estimators": 4}),
    ("RandomForest", "binary", SMALL),
    ("RandomForest", "multiclass", {"n_estimators": 37, "max_depth": 3}),
    ("RandomForest", "multiclass", SMALL | {"voting": "hard", "n_estimators": 4}),
    ("AdaBoost", "regression", {"n_estimators": 10}),
    ("AdaBoost", "binary", {"n_estimators": 20}),
    ("AdaBoost", "multiclass", {"n_estimators": 20}),
    *[
        ("GradientBoosting", task, params)
        for task in ("regression", "binary", "multiclass")
        for params in (TUNED, TEXTBOOK)
    ],
    ("GradientBoosting", "regression", TUNED | {"loss": "poisson"}),
    ("GradientBoosting", "regression", TEXTBOOK | {"loss": "quantile", "quantile": 0.8}),
]


def make(family, task, **params):
    name = family + ("Regressor" if task == "regression" else "Classifier")
    return getattr(woodlot, name)(n_jobs=1, **params)


def with_fold_model(model, **changes):
    fold_model = replace(model_of(model).fold_models[0], **changes)
    set_model(model, replace(model_of(model), fold_models=(fold_model,)))
    return model


@pytest.mark.parametrize(("family", "task", "params"), MODELS)
def test_every_kind_of_model(family, task, params, mixed, target_for, assert_agrees, run, tmp_path):
    X, signal, new = mixed
    model = make(family, task, **params).fit(X, target_for(task, signal))
    session = assert_agrees(model, new)
    for n_rows in (0, 1):
        assert [len(output) for output in run(session, new[:n_rows])][-1] == n_rows

    few = new[:40].with_columns(pl.col("colour").str.to_uppercase())
    with np.errstate(invalid="ignore"):
        reference = run(session, few, ReferenceEvaluator(str(tmp_path / "model.onnx")))
    ours = model.predict(few) if task == "regression" else model.predict_proba(few)
    np.testing.assert_allclose(reference[-1], ours, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("family", "task", "params"), [m for m in MODELS if m[2]])
def test_many_leaves_are_shared_among_operators(
    family, task, params, mixed, target_for, assert_agrees, monkeypatch
):
    X, signal, new = mixed
    model = make(family, task, **params).fit(X, target_for(task, signal))
    fold_models = model_of(model).fold_models
    monkeypatch.setattr(onnx_trees, "_LEAVES_AN_OPERATOR", len(fold_models[0].trees.cover) // 3)
    operators = [node.op_type for node in onnx_file.build(model_of(model)).graph.node]
    assert operators.count("TreeEnsemble") > len(fold_models)
    assert_agrees(model, new)


def test_an_operator_whose_trees_have_no_splits(monkeypatch, assert_agrees):
    X = pl.DataFrame({"flat": [0.0] * 3, "x": [0.0, 1.0, 2.0]})
    model = make("RandomForest", "regression", n_estimators=10).fit(X, [1.0, 1.0, 4.0])
    assert set(np.diff(model_of(model).fold_models[0].trees.split_start)) == {0, 1}
    monkeypatch.setattr(onnx_trees, "_LEAVES_AN_OPERATOR", 1)
    assert_agrees(model, X)


def test_a_blend(mixed, assert_agrees):
    X, signal, new = mixed
    model = make("GradientBoosting", "regression", n_folds=2, learning_rate=0.5).fit(X, signal)
    assert sum(candidate.n_rounds > 0 for candidate in model_of(model).candidates) > 1
    assert_agrees(model, new)


def test_fold_models_keep_their_own_lookups(mixed, assert_agrees):
    X, signal, new = mixed
    model = make("GradientBoosting", "regression", **TUNED, max_features=0.3).fit(X, signal)
    used = [
        [m.features[k] for k in np.unique(m.trees.feature)] for m in model_of(model).fold_models
    ]
    lookups = {
        f.lookup.tobytes() for features in used for f in features if f.label == "mean target"
    }
    assert len(lookups) == 3
    assert {"weekday", "hour"} <= {f.reading for features in used for f in features}
    assert_agrees(model, new)


def test_inputs_and_outputs_are_as_promised(mixed, session_of):
    X, signal, _ = mixed
    X = X.with_columns(identifier=pl.format("row {}", pl.int_range(pl.len())), nothing=None)
    with pytest.warns(UserWarning, match="identifier"):
        model = make("DecisionTree", "binary", max_depth=1).fit(X, np.where(signal > 4, "y", "n"))
    session = session_of(model)
    assert [(i.name, i.type[7:-1]) for i in session.get_inputs()] == [
        ("size", "double"),
        ("town", "string"),
        ("colour", "string"),
        ("flag", "double"),
        ("when", "int64"),
        ("clock", "int64"),
        ("wait", "int64"),
    ]
    assert all(i.shape == ["rows", 1] for i in session.get_inputs())
    assert [(o.name, o.shape) for o in session.get_outputs()] == [
        ("prediction", ["rows"]),
        ("probabilities", ["rows", 2]),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["n", "y"]


def test_calendar_parts_are_those_of_the_calendar(mixed):
    import onnx
    import onnxruntime

    column = model_of(make("DecisionTree", "regression").fit(*mixed[:2])).schema.columns[4]
    proto = onnx.ModelProto(ir_version=10)
    proto.opset_import.add(version=21)
    graph = Graph(proto.graph, "calendar", ["when"])
    given = Input(graph, column, "when")
    for part in ("month", "day", "weekday", "day_of_year", "hour"):
        graph.output(given.feature(Feature(0, part)), np.float64, ["rows", 1])
    days = pl.Series(np.arange("1599-01-01", "2402-01-01", dtype="M8[D]"))
    ticks = np.r_[days.dt.epoch("us").to_numpy() + 81_000_000_000, -(2**63), 2**62]
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    parts = np.hstack(session.run(None, {"when": ticks[:, None]}))
    wanted = days.dt.month(), days.dt.day(), days.dt.weekday(), days.dt.ordinal_day()
    np.testing.assert_array_equal(parts[:-2, :4], np.column_stack(wanted))
    assert (parts[:-2, 4] == 22.5).all()
    assert np.isnan(parts[-2:]).all()


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
def test_calendar_parts_are_those_of_the_columns_zone(zone, mixed, assert_agrees):
    X, signal, new = mixed
    zoned = pl.col("when").dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    model = make("GradientBoosting", "regression", **TUNED).fit(X.select(zoned), signal)
    assert model_of(model).schema.columns[0].calendar_zone == zone
    assert_agrees(model, new.select(zoned))


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_trees_without_a_split_among_others(task, assert_agrees):
    X = pl.DataFrame({"x": [0.0, 1.0, 2.0]})
    model = make("RandomForest", task, n_estimators=30).fit(X, [0, 0, 1])
    assert {0, 1} <= set(np.diff(model_of(model).fold_models[0].trees.split_start))
    assert_agrees(model, pl.DataFrame({"x": [None, -1.0, 1.2, 1.7, 9.0]}))


@pytest.mark.parametrize("y", [[0, 0, 0, 0], [0, 1, 1, 1]])
@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("x", [1.0, "same", None])
def test_a_model_without_any_split(x, task, y, assert_agrees):
    X = pl.DataFrame({"x": [x] * 4})
    assert_agrees(make("DecisionTree", task).fit(X, y), X)


def test_no_root_has_a_leaf_and_a_split_of_one_number(assert_agrees):
    """An older onnxruntime takes such a root for a leaf."""
    X, signal = pl.DataFrame({"x": [0.0, 1.0, 2.0]}), [0.0, 10.0, 11.0]
    model = make("RandomForest", "regression", n_estimators=2, bootstrap=False)
    proto = onnx_file.build(model_of(model.fit(X, signal)))
    [node] = [node for node in proto.graph.node if node.op_type == "TreeEnsemble"]
    lists = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    assert len(lists["leaf_targetids"]) > len(model_of(model).fold_models[0].trees.cover)
    is_alike = lists["nodes_truenodeids"] == lists["nodes_falsenodeids"]
    assert not is_alike[lists["tree_roots"]].any()
    assert_agrees(model, X)


def test_infinite_thresholds_and_inputs(assert_agrees):
    X = pl.DataFrame({"x": [-np.inf, -1.0, 1.0, np.inf, None]})
    model = make("DecisionTree", "regression").fit(X, [1.0, 2.0, 3.0, 4.0, 50.0])
    assert np.isinf(model_of(model).fold_models[0].trees.threshold).any()
    big = np.finfo(float).max
    assert_agrees(model, pl.concat([X, pl.DataFrame({"x": [big, -big, 0.0, 5e-324]})]))


def test_a_tied_vote_goes_to_the_first_class(mixed, target_for, session_of, run):
    X, signal, new = mixed
    model = make("RandomForest", "binary", n_estimators=2, voting="hard")
    labels, shares = run(session_of(model.fit(X, target_for("binary", signal))), new)
    assert set(labels[shares[:, 0] == 0.5]) == {0}


def test_set_splits_in_a_chain_are_not_merged(assert_agrees):
    """Below "a" and below "b" the trees differ only in where a missing value goes."""
    X = pl.DataFrame({"c": [*"aaabbbccc"], "x": [-1.0, 1.0, None] * 3})
    model = make("DecisionTree", "regression").fit(X, np.arange(9.0))
    grown = model_of(model).fold_models[0].trees
    chain = replace(
        grown,
        split_start=np.array([0, 4]),
        feature=np.int32([0, 1, 0, 1]),
        children=np.int32([[1, 2], [~0, ~1], [3, ~4], [~2, ~3]]),
        threshold=np.array([0.0, 0.0, 1.0, 0.0]),
        missing_left=np.uint8([0, 1, 0, 0]),
        gain_share=grown.gain_share[:4],
        value_row=np.arange(5, dtype=np.int32),
        cover=grown.cover[:5],
        values=np.array([[1.0], [2.0], [1.0], [2.0], [5.0]]),
        set_start=np.array([0, 1, 2]),
        set_categories=np.uint16([0, 1]),
    )
    assert with_fold_model(model, trees=chain).predict(X).tolist() == [1, 2, 1, 1, 2, 2, 5, 5, 5]
    assert_agrees(model, X)


def test_empty_sets(mixed, assert_agrees):
    X, signal, new = mixed
    model = make("DecisionTree", "regression", max_depth=4).fit(X.select("town"), signal)
    trees = model_of(model).fold_models[0].trees
    set_start = trees.set_start.copy()
    set_start[[1, 3, 4]] = set_start[[0, 2, 2]]
    pairs = pairwise(set_start)
    sets = [np.unique(trees.set_categories[start:end]) for start, end in pairs]
    set_start = np.cumsum([0, *map(len, sets)])
    emptied = replace(trees, set_start=set_start, set_categories=np.concatenate(sets))
    assert_agrees(with_fold_model(model, trees=emptied), new)


@pytest.mark.parametrize(
    ("categories", "spellings"),
    [
        ([7, -2, 10**12], [["7", "-2", "1000000000000"], ["7.0", "-2.0", "1000000000000.0"]]),
        ([0.1, 2.0, np.inf], [["0.1", "2", "inf"], ["0.1", "2.0", "inf"]]),
        (np.float32([0.1, 0.7]), [["0.1", "0.7"], ["0.10000000149011612", "0.699999988079071"]]),
        ([True, False], [["True", "False"], ["true", "false"], ["TRUE", "FALSE"], ["1", "0"]]),
        (["None", "nan", "a\0b", "a", "A"], [["None", "nan", "a\0b", "a", "A"]]),
    ],
)
def test_categories_are_found_by_their_text(categories, spellings, session_of, run):
    X, y = pl.DataFrame({"c": list(categories) * 3}), np.arange(1.0, len(categories) + 1)
    model = make("DecisionTree", "regression", categorical_features=["c"]).fit(X, np.tile(y, 3))
    session = session_of(model)
    for texts in spellings:
        np.testing.assert_array_equal(run(session, pl.DataFrame({"c": texts}))[0], y)


def test_rare_categories_share_the_last_code(session_of, run):
    categories = [f"{i:05}" for i in range(65_540)]
    X = pl.DataFrame({"c": categories + categories[:2] + [None] * 5})
    model = make("DecisionTree", "regression", max_depth=1)
    model.fit(X, (X["c"] == "00000").fill_null(False).cast(float))
    trees = model_of(model).fold_models[0].trees
    last = {"set_start": np.array([0, 1]), "set_categories": np.uint16([65_534])}
    with_fold_model(model, trees=replace(trees, **last))
    new = pl.DataFrame({"c": ["65533", "65534", "65539", "unseen", None]})
    answers = run(session_of(model), new)[0]
    np.testing.assert_array_equal(answers, model.predict(new))
    assert answers[1] == answers[2] != answers[0] == answers[3] == answers[4]


def test_blank_text_is_a_missing_value_in_both(assert_agrees):
    X = pl.DataFrame({"c": ["", " ", None, "a", "b"] * 3})
    model = make("DecisionTree", "regression").fit(X, [1.0, 2.0, 3.0, 4.0, 5.0] * 3)
    assert model.predict(X[:5]).tolist() == pytest.approx([2, 2, 2, 4, 5])
    assert_agrees(model, X)


def test_categories_with_the_same_text_are_refused(tmp_path):
    X = pd.DataFrame({"c": pd.Categorical([1, "1", "b"] * 3)})
    model = make("DecisionTree", "regression").fit(X, [1.0, 2.0, 3.0] * 3)
    with pytest.raises(ValueError, match="Column 'c' has '1' as two categories"):
        woodlot.export(model, tmp_path / "m.onnx")


class Suit(enum.Enum):
    CLUBS, HEARTS = 1, 2


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        (["né", "yes"], np.array(["né", "yes"], object)),
        ([False, True], np.array([False, True])),
        (np.int8([-3, 5]), np.array([-3, 5])),
        (np.array([1, 2], object), np.array([1, 2])),
        (np.float32([1, 2]), np.array([1.0, 2.0])),
        (np.uint64([1, 2**64 - 1]), np.array(["1", str(2**64 - 1)], object)),
        ([b"a", b"\xff"], np.array(["a", "\\xff"], object)),
        ([date(1969, 12, 31), date(1970, 1, 2)], np.array([-86_400_000_000, 86_400_000_000])),
        (np.array([1000, 2000], "M8[ns]"), np.array([1, 2])),
        ([datetime(9999, 1, 1, 0, 0, 0, n) for n in (1, 3)], 253370764800000000 + np.array([1, 3])),
        (np.array([2**60 + 1, 2**61 + 1], "M8[us]"), np.array([2**60 + 1, 2**61 + 1])),
        ([timedelta(0), timedelta(seconds=1)], np.array([0, 1_000_000])),
        ([Suit.CLUBS, Suit.HEARTS], np.array(["Suit.CLUBS", "Suit.HEARTS"], object)),
    ],
)
def test_labels_of_any_type(labels, wanted, session_of, run):
    X = pl.DataFrame({"x": [0.0, 1.0]})
    predicted = run(session_of(make("DecisionTree", "binary").fit(X, labels)), X)[0]
    np.testing.assert_array_equal(predicted, wanted, strict=True)


def test_columns_may_have_the_names_of_the_graph(mixed, target_for, assert_agrees):
    X, signal, new = mixed
    names = ["prediction", "prediction_", "probabilities", "_0", "_1", "_30", "rows"]
    names = dict(zip(X.columns, names, strict=True))
    model = make("GradientBoosting", "multiclass", **TUNED)
    model.fit(X.rename(names), target_for("multiclass", signal))
    with pytest.warns(UserWarning, match="output of that name is"):
        session = assert_agrees(model, new.rename(names))
    assert [o.name for o in session.get_outputs()] == ["prediction__", "probabilities_"]


def test_columns_without_names(session_of, run):
    X, y = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]), [1.0, 2.0, 3.0]
    model = make("DecisionTree", "regression")
    assert run(session_of(model.fit(X, y)), pl.DataFrame(X, ["x0", "x1"]))[0].tolist() == y
    with pytest.warns(UserWarning, match="the column without one is '__'"):
        session = session_of(model.fit(pd.DataFrame(X, columns=["", "_"]), y))
    assert run(session, pl.DataFrame(X, ["__", "_"]))[0].tolist() == y


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_the_size_is_known_before_the_work(task, mixed, target_for, monkeypatch, tmp_path):
    X, signal, _ = mixed
    model = make("RandomForest", task, n_estimators=200).fit(X, target_for(task, signal))
    size = onnx_file.build(model_of(model)).ByteSize()
    assert size <= onnx_file.estimated_bytes(model_of(model)) <= 1.3 * size

    monkeypatch.setattr(onnx_file, "MOST_BYTES", size - 1)
    monkeypatch.delattr(onnx_file, "build")
    with pytest.raises(ValueError, match="the format's limit"):
        woodlot.export(model, tmp_path / "m.onnx")


def test_text_that_was_read_as_dates_amounts_and_composed_categories(tmp_path):
    import onnxruntime

    rng = np.random.default_rng(0)
    days, fees = (
        np.datetime64("2024-01-01") + rng.integers(90, size=300),
        rng.integers(99, size=300),
    )
    towns = rng.choice(["Zu\u0308rich", "ZU\u0308RICH ", "Bern"], 300)
    X = {"day": days.astype(str), "fee": [f"${fee}" for fee in fees], "town": towns}
    y = days.astype(int) % 7 + fees / 20 + 3 * (towns == "Bern")
    trained = X | {"town": np.where(towns == "Bern", "Bern", "Z\u00fcrich")}
    model = woodlot.GradientBoostingRegressor(n_estimators=10).fit(trained, y)
    woodlot.export(model, tmp_path / "m.onnx")
    feed = {
        "day": days.astype("M8[us]").astype(np.int64),
        "fee": fees * 1.0,
        "town": towns.astype(object),
    }
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (predictions,) = session.run(None, {name: cells[:, None] for name, cells in feed.items()})
    np.testing.assert_allclose(predictions, model.predict(trained))
    np.testing.assert_array_equal(model.predict(X), model.predict(trained))
