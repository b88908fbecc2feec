import enum
import json
import re
from datetime import datetime, timedelta

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from inspection.mixed_models import MODELS, N_ROWS, answers, fitted, mixed, tax

import woodlot


def lines_of(result):
    """Return each printed line's cells, with a bar between them."""
    return [re.sub(r" {2,}", " | ", line.strip()) for line in repr(result).splitlines()]


def whole(model, X, y, *args, **kwargs):
    return woodlot.trace(model, X, y, *args, rounds="all", rows="all", **kwargs)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_at_its_defaults_follows_from_its_resolved_settings(n_classes):
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = np.digitize(X[:, 0], [0, 0.8][: n_classes - 1])
    model = woodlot.GradientBoostingClassifier().fit(X, y)
    again = woodlot.GradientBoostingClassifier(**model.params_).fit(X, y)
    assert np.array_equal(again.predict_proba(X), model.predict_proba(X))
    assert woodlot.trace(model, X, y).rounds


def test_adaboost_prints_the_worked_example():
    result = woodlot.trace(woodlot.AdaBoostClassifier(n_estimators=6).fit(*tax()), *tax())
    header, _, *lines = lines_of(result)
    assert header.endswith("wrong rows | ε | α | new weights: {1,2,4,7}, {3,6,9}, {5,8,10}")
    assert lines[:6] == [
        "1 | Income ≤ 97.5 | No (a tie), No | 5, 8, 10 | 0.3000 | 0.4236 | 0.0714, 0.0714, 0.1667",
        "2 | Income ≤ 97.5 | Yes, No | 3, 6, 9 | 0.2143 | 0.6496 | 0.0455, 0.1667, 0.1061",
        "3 | Income ≤ 80 | No, Yes | 1, 2, 4, 7 | 0.1818 | 0.7520 | 0.1250, 0.1019, 0.0648",
        "4 | Income ≤ 97.5 | No, No | 5, 8, 10 | 0.1944 | 0.7107 | 0.0776, 0.0632, 0.1667",
        "5 | Income ≤ 97.5 | Yes, No | 3, 6, 9 | 0.1897 | 0.7261 | 0.0479, 0.1667, 0.1028",
        "6 | Income ≤ 80 | No, Yes | 1, 2, 4, 7 | 0.1915 | 0.7202 | 0.1250, 0.1031, 0.0636",
    ]
    assert set(result.rounds[0].columns["unscaled_weight"].round(4)) == {0.0655, 0.1528}


def test_boosting_prints_the_worked_example():
    model = woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=2, max_leaf_nodes=3, learning_rate=0.4
    )
    lines = lines_of(woodlot.trace(model.fit(*tax()), *tax()))
    assert "-0.8473" in lines[0]
    assert lines[2] == "round | leaf's rows | r | γ | log-odds | p"
    assert lines[4:8] == [
        "1 | {1,2,4,7} and {3,6,9} | -0.3000 | -1.4286 | -1.4187 | 0.1949",
        "1 | {5,8,10} | 0.7000 | 3.3333 | 0.4860 | 0.6192",
        "2 | {1,2,4,7} and {3,6,9} | -0.1949 | -1.2420 | -1.9155 | 0.1284",
        "2 | {5,8,10} | 0.3808 | 1.6151 | 1.1321 | 0.7562",
    ]


@pytest.mark.parametrize("name", MODELS)
def test_chosen_rounds_and_rows_are_part_of_the_whole(name):
    model, X, y = fitted(name)
    everything = whole(model, X, y)
    part = woodlot.trace(model, X, y, rounds=[everything.n_rounds], rows=[200, 7])
    expected = everything.rounds[-1].to_frame("pandas").query("row in (7, 200)")
    pd.testing.assert_frame_equal(
        part.rounds[0].to_frame("pandas"), expected.reset_index(drop=True)
    )
    assert part.rounds[0].to_frame()["target"][0] == y[6]
    assert json.loads(json.dumps(part.to_dict(), allow_nan=False))["rows"] == [7, 200]
    assert f"and 2 of {N_ROWS} rows" in part._repr_html_()
    assert len(repr(woodlot.trace(model, X, y)).splitlines()) < 200


@pytest.mark.parametrize("name", ["forest", "hard forest", "regression forest", "median"])
def test_a_forests_draws_give_its_out_of_bag_predictions(name):
    kind, _, params = MODELS[name]
    _, X, y = fitted(name)
    model = getattr(woodlot, kind)(**params, oob_score=True, n_jobs=1).fit(X, y)
    result = whole(model, X, y)
    frames = pd.concat(round_.to_frame("pandas") for round_ in result.rounds)
    unseen = frames[frames["out_of_bag"]].groupby("row")["prediction"]
    summary = pd.DataFrame(result.out_of_bag).set_index("row")
    assert (summary["n_trees"] == 0).any()
    assert summary["prediction"].isna().equals(summary["n_trees"] == 0)
    seen = summary.dropna()
    assert seen["n_trees"].tolist() == unseen.size().tolist()
    if kind == "RandomForestRegressor":
        np.testing.assert_allclose(
            seen["prediction"], unseen.agg(params.get("aggregation", "mean"))
        )
        np.testing.assert_allclose(summary["prediction"], model.oob_prediction_)
    else:
        first = model.classes_[0]
        assert seen[f"votes for {first}"].tolist() == [sum(v == first) for _, v in unseen]
        best = model.oob_decision_function_[seen.index - 1].argmax(axis=1)
        assert seen["prediction"].tolist() == model.classes_[best].tolist()

    for round_ in result.rounds:
        columns, nodes = round_.columns, [node for _, node in round_.trees[0].root.walk()]
        covers = [node.cover for node in nodes if not node.children]
        assert covers == np.bincount(columns["leaf"] - 1, columns["draws"]).tolist()
        splits = [node for node in nodes if node.children]
        assert all(node.column in node.offered for node in splits)
        assert min(len(node.offered) for node in splits) == model.params_["max_features"]


@pytest.mark.parametrize("name", ["adaboost", "samme", "resampled", "adaboost.r2"])
def test_adaboosts_figures_follow_from_each_other(name):
    model, X, y = fitted(name)
    weights, n_classes = np.full(N_ROWS, 1 / N_ROWS), 3 if name == "samme" else 2
    for round_ in whole(model, X, y).rounds:
        columns = round_.columns
        np.testing.assert_allclose(columns["weight"], weights)
        if name == "adaboost.r2":
            losses = np.abs(columns["prediction"] - y) / np.abs(columns["prediction"] - y).max()
        else:
            losses = columns["prediction"] != y
        np.testing.assert_allclose(columns.get("wrong", columns.get("loss")), losses)
        error = losses @ (columns["draws"] / N_ROWS if name == "resampled" else weights)
        say = np.log((1 - error) / error * (n_classes - 1)) / 2
        assert round_.figures == pytest.approx({"error": error, "say": say})
        drawn = columns.get("draws", weights) > 0
        unscaled = columns["unscaled_weight"][drawn]
        weights[drawn] = unscaled / unscaled.sum() * weights[drawn].sum()
        np.testing.assert_allclose(columns["new_weight"], weights)


@pytest.mark.parametrize("name", ["textbook", "textbook classes", "poisson", "tuned classes"])
def test_boostings_figures_follow_from_each_other(name):
    kind, _, params = MODELS[name]
    _, X, y = fitted(name)
    X, weights = X.drop(columns="town"), np.arange(N_ROWS) % 3 + 1
    model = getattr(woodlot, kind)(**params, n_jobs=1).fit(X, y, weights)
    result = whole(model, X, y, weights)
    scores = np.resize(result.start, len(result.rounds[0].columns["row"]))
    for round_ in result.rounds:
        frame = round_.to_frame("pandas")
        np.testing.assert_array_equal(frame["score"], scores)
        scores = frame["new_score"]
        step = model.params_["learning_rate"] * frame["gamma"]
        np.testing.assert_allclose(scores, frame["score"] + step, atol=1e-14)
        truth = (
            frame["target"] if name == "poisson" else frame["target"] == frame.get("class", "low")
        )
        residuals = truth - frame["prediction"]
        if "role" in frame:
            residuals = residuals.where(frame["role"] != "held out")
        np.testing.assert_allclose(frame["residual"], residuals, atol=1e-6)
        if name == "textbook":
            p, leaves = frame["prediction"], frame["leaf"] - 1
            sums = [np.bincount(leaves, weights * terms) for terms in (residuals, p * (1 - p))]
            np.testing.assert_allclose(frame["gamma"], (sums[0] / sums[1])[leaves], atol=1e-6)
    final = scores.to_numpy().reshape(params.get("n_folds", 1), N_ROWS, -1).mean(axis=0).squeeze()
    expected = np.log(model.predict(X)) if name == "poisson" else model.decision_function(X)
    np.testing.assert_allclose(final, expected, atol=1e-12)


def test_each_row_is_held_out_by_one_fold_model_and_the_fitted_ones_fill_the_tree():
    round_ = whole(*fitted("tuned numbers")).rounds[1]
    frame = round_.to_frame("pandas")
    assert sorted(frame.query("role == 'held out'")["row"]) == list(range(1, N_ROWS + 1))
    covers = frame.query("role == 'fitted'").groupby("fold_model").size()
    assert covers.to_dict() == {tree.fold_model: tree.root.cover for tree in round_.trees}


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"loss": "quantile", "quantile": 0.8, "n_estimators": 3},
        {"loss": "tweedie", "n_iter_no_change": 2, "n_folds": 1, "n_estimators": 9},
        {"loss": "absolute_error", "random_state": None, "n_estimators": 3},
        {"loss": "gamma", "monotonic_cst": {"size": 1}, "n_estimators": 3},
    ],
)
def test_a_saved_model_is_traced_whatever_its_settings(params, tmp_path):
    X, y = mixed()[0][:50], mixed()[1]["amount"][:50]
    woodlot.GradientBoostingRegressor(**params, n_jobs=1).fit(X, y).save(tmp_path / "m.woodlot")
    model = woodlot.load(tmp_path / "m.woodlot")
    losses = [round_.figures["loss"] for round_ in woodlot.trace(model, X, y, rounds=3).rounds]
    assert losses == model.train_loss_[:3].tolist()


def test_validation_rows_are_needed_if_fit_had_them():
    _, X, y = fitted("tuned")
    held = {"X_val": X[200:], "y_val": y[200:]}
    model = woodlot.GradientBoostingClassifier(n_estimators=3).fit(X[:200], y[:200], **held)
    result = whole(model, X[:200], y[:200], **held)
    assert [r.figures["held_out_loss"] for r in result.rounds] == model.validation_loss_.tolist()
    assert result.rows.tolist() == list(range(1, 201))
    with pytest.raises(ValueError, match=r"not the data.*X_val"):
        woodlot.trace(model, X[:200], y[:200])


def test_rows_keep_their_numbers_when_others_have_no_weight():
    X, y = tax()
    weights = [0, 1, 1, 0, 1, 1, 1, 2, 1, 1]
    model = woodlot.AdaBoostClassifier(n_estimators=2).fit(X, y, weights)
    assert woodlot.trace(model, X, y, weights, rows=3).rows.tolist() == [2, 3, 5]
    columns = woodlot.trace(model, X, y, weights, rows=[8, 9]).rounds[0].columns
    assert columns["weight"] == pytest.approx([2 / 9, 1 / 9])
    with pytest.raises(ValueError, match="Row 4 has a weight of 0"):
        woodlot.trace(model, X, y, weights, rows=[4])


def test_columns_are_matched_by_name_and_the_model_is_untouched():
    model, X, y = fitted("forest")
    before, other = answers(model, X), X[X.columns[::-1]].assign(target=y)
    assert woodlot.trace(model, other, y).to_dict() == woodlot.trace(model, X, y).to_dict()
    np.testing.assert_array_equal(answers(model, X), before)


@pytest.mark.filterwarnings("ignore:In column")
@pytest.mark.parametrize("name", ["forest", "adaboost", "tuned"])
def test_other_data_is_refused(name):
    model, X, y = fitted(name)
    for arguments in [
        (X[1:], y[1:]),
        (X[::-1], y[::-1]),
        (X, np.roll(y, 1)),
        (X.assign(size=X["size"] + 1), y),
        (X.assign(town="x" + X["town"]), y),
        (X, y, np.arange(N_ROWS) + 1),
    ]:
        with pytest.raises(ValueError, match="not the data that the model was fitted on"):
            woodlot.trace(model, *arguments)
    with pytest.raises(ValueError, match="missing the column 'day'"):
        woodlot.trace(model, X.drop(columns="day"), y)


@pytest.mark.parametrize("kind", [woodlot.RandomForestRegressor, woodlot.GradientBoostingRegressor])
def test_a_warm_start_is_traced_only_if_nothing_changed(kind):
    _, X, y = fitted("huber")
    model = kind(n_estimators=2, warm_start=True, max_depth=3, n_jobs=1).fit(X, y)
    assert len(woodlot.trace(model.set_params(n_estimators=3).fit(X, y), X, y).rounds) == 3
    with pytest.raises(ValueError, match="Round 1 grows differently"):
        woodlot.trace(model.set_params(n_estimators=4, max_depth=1).fit(X, y), X, y)
    with pytest.raises(ValueError, match="updated by a warm start"):
        woodlot.trace(model.set_params(n_estimators=5).fit(X[:99], y[:99]), X, y)


@pytest.mark.parametrize("choice", [0, [0], [1000], [], [1.5], "some", True, 2.0])
@pytest.mark.parametrize("name", ["rounds", "rows"])
def test_a_bad_choice_is_named(name, choice):
    with pytest.raises(ValueError, match=name):
        woodlot.trace(*fitted("adaboost"), **{name: choice})


def test_a_large_tree_is_cut_short_in_print_and_json_but_is_all_there():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    model = woodlot.DecisionTreeRegressor(max_bins=2000, n_jobs=1).fit(X, X[:, 0])
    result = woodlot.trace(model, X, X[:, 0])
    nodes = result.to_dict()["rounds"][0]["trees"][0]["nodes"]
    assert 500 < len(nodes) <= 1023
    assert nodes[0]["n_leaves"] == 2000
    assert len(repr(result).splitlines()) < 80
    assert sum(node.leaf is not None for _, node in result.rounds[0].trees[0].root.walk()) == 2000


Size = enum.Enum("Size", ["LARGE", "SMALL"])


@pytest.mark.parametrize("library", ["polars", "pandas", "pyarrow"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])), ["b", "a"]),
        (list(Size), ["Size.LARGE", "Size.SMALL"]),
        ([1, 2**70], ["1", str(2**70)]),
        (np.array(["2020", "2021"], "M8[s]"), [datetime(2020, 1, 1), datetime(2021, 1, 1)]),
        (np.array([1, 2], "m8[D]"), [timedelta(1), timedelta(2)]),
    ],
)
def test_a_round_becomes_a_frame_whatever_its_labels(labels, expected, library):
    X = [[0], [1]]
    round_ = woodlot.trace(woodlot.DecisionTreeClassifier().fit(X, labels), X, labels).rounds[0]
    frame = nw.from_native(round_.to_frame(library))
    assert frame["target"].to_list() == frame["prediction"].to_list() == expected
