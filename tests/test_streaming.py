"""A LazyFrame is read in pieces, and gives the model of the table in memory."""

import datetime
import itertools

import numpy as np
import polars as pl
import pytest
from model.samples import unpack
from polars.io.plugins import register_io_source
from sklearn.base import clone
from sklearn.model_selection import KFold

import woodlot

N_ROWS = 300
QUICK = {"learning_rate": 0.3, "n_iter_no_change": 2, "blend": None, "random_state": 0}
FEW = {"n_estimators": 4, "random_state": 0}
FEATURES = ["size", "town", "day", "note", "late"]


@pytest.fixture(scope="module")
def table():
    """A table in which the first pieces lack some classes, categories and values."""
    rng = np.random.default_rng(0)
    size, row = rng.normal(size=N_ROWS), np.arange(N_ROWS)
    words = ["red", "old", "very small", "with a garden", "near the river", "quiet", "damp"]
    return pl.DataFrame(
        {
            "size": size,
            "town": [f"town {rng.integers(2 + i // 15)}" for i in row],
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(3 * int(i)) for i in row],
            "note": [" ".join(rng.choice(words, 6)) for _ in row],
            "late": pl.Series(np.where(row < 200, np.nan, rng.random(N_ROWS)), nan_to_null=True),
            "price": 3 * size + rng.normal(size=N_ROWS),
            "kind": np.where(row > 250, "c", np.where(size > 0, "a", "b")),
            "grade": rng.integers(3, size=N_ROWS),
            "sold": rng.random(N_ROWS) < 0.7,
            "wait": rng.exponential(size=N_ROWS),
            "weight": np.where((row > 60) & (row < 150), 0, rng.random(N_ROWS)),
            "base": rng.normal(size=N_ROWS),
            "street": [f"street {i}" for i in rng.integers(30, size=N_ROWS)],
        }
    )


@pytest.fixture
def saved(tmp_path):
    def saved(estimator):
        estimator.save(tmp_path / "model.woodlot")
        document, arrays = unpack(tmp_path / "model.woodlot")
        return document, {name: array.tobytes() for name, array in arrays.items()}

    return saved


@pytest.mark.filterwarnings("ignore:The model leans on the date")
@pytest.mark.parametrize(
    ("estimator", "y", "named"),
    [
        (woodlot.GradientBoostingClassifier(**QUICK), "kind", {}),
        (woodlot.GradientBoostingClassifier(**FEW, class_weight={"b": 0}), "kind", {}),
        (woodlot.GradientBoostingRegressor(**QUICK), "price", {"sample_weight": "weight"}),
        (woodlot.GradientBoostingRegressor(**QUICK), "price", {"offset": "base"}),
        (woodlot.GradientBoostingRegressor(**QUICK), "price", {"groups": "street"}),
        (woodlot.GradientBoostingRegressor(**QUICK, trend=True), "price", {"time": "day"}),
        (woodlot.GradientBoostingRegressor(**FEW), ["price", "wait"], {}),
        (woodlot.GradientBoostingRanker(**FEW), "grade", {"groups": "street"}),
        (woodlot.GradientBoostingSurvival(**FEW), ["sold", "wait"], {}),
        (woodlot.RandomForestRegressor(n_estimators=30, oob_score=True), "price", {}),
        (woodlot.AdaBoostClassifier(**FEW), "kind", {"sample_weight": "weight"}),
        (woodlot.DecisionTreeClassifier(), "sold", {}),
    ],
)
def test_a_lazy_frame_gives_the_model_of_the_table_in_memory(
    table, saved, as_if_large, estimator, y, named
):
    estimator.set_params(random_state=0)
    targets = [y] if isinstance(y, str) else y
    lazy = table.lazy().select(list(dict.fromkeys([*FEATURES, *targets, *named.values()])))
    weights = {"sample_weight": table["weight"]} if "sample_weight" in named else {}
    X = lazy.collect().drop(*targets, "weight", strict=False)
    expected = saved(clone(estimator).fit(X, table[y], **(named | weights)))
    with as_if_large():
        assert saved(clone(estimator).fit(lazy, y, **named)) == expected


def test_a_lazy_frame_of_one_piece_is_read_in_the_same_way(table, saved):
    model = woodlot.GradientBoostingRegressor(**FEW)
    expected = saved(clone(model).fit(table[FEATURES], table["price"], table["weight"]))
    lazy = table.lazy().select(*FEATURES, "price", "weight")
    assert saved(model.fit(lazy, "price", "weight")) == expected


def test_a_warm_start_and_a_validation_set_work_in_pieces(table, saved, as_if_large):
    X, y = table[FEATURES], table["price"]
    held_out = {"X_val": X[::7], "y_val": y[::7]}
    whole, in_pieces = (
        woodlot.GradientBoostingRegressor(**FEW, warm_start=True)
        .fit(X[::2], y[::2])
        .set_params(n_estimators=8)
        for _ in range(2)
    )
    with as_if_large():
        in_pieces.fit(X.hstack([y]).lazy(), "price", **held_out)
    assert saved(in_pieces) == saved(whole.fit(X, y, **held_out))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame, run: frame.sample(fraction=1, shuffle=True, seed=run),
        lambda frame, run: frame[: 280 + 5 * run],
        lambda frame, run: frame[: 300 - 30 * run],
        lambda frame, run: frame.with_columns(frame["size"].clone().scatter(299, run // 3)),
    ],
    ids=["another order", "more rows", "fewer rows", "one cell in the last pass"],
)
def test_a_query_whose_rows_change_is_trained_on_one_of_its_runs(table, saved, as_if_large, change):
    frame, runs, results = table["size", "town", "price"], itertools.count(), []

    def source(columns, *_):
        results.append(change(frame, next(runs)))
        yield results[-1].select(columns or pl.all())

    model = woodlot.GradientBoostingRegressor(**FEW)
    with as_if_large():
        fitted = clone(model).fit(register_io_source(source, schema=frame.schema), "price")
    assert saved(fitted) == saved(model.fit(results[-1].drop("price"), results[-1]["price"]))
    with pytest.raises(AttributeError, match="gave other rows, or another order"):
        _ = fitted.oof_prediction_
    assert len(fitted.fit(frame.drop("price"), frame["price"]).oof_prediction_) == len(frame)


@pytest.mark.parametrize(
    ("y", "named", "error", "message"),
    [
        (np.zeros(N_ROWS), {}, TypeError, "y must be the name of one of its columns"),
        ("price", {"sample_weight": np.ones(N_ROWS)}, TypeError, "sample_weight must be the name"),
        ("prise", {}, ValueError, "'prise', which X does not have. Is 'price' meant"),
        ("price", {"time": "price"}, ValueError, "'price' is named by both y and time"),
        ("price", {"sample_weight": "late"}, ValueError, "piece of X that begins at row 0"),
        (["price", "late"], {"offset": "size"}, ValueError, "no column to learn from"),
    ],
)
def test_a_mistake_is_named(table, as_if_large, y, named, error, message):
    lazy = table.lazy().select("size", "late", "price")
    with as_if_large(), pytest.raises(error, match=message):
        woodlot.GradientBoostingRegressor().fit(lazy, y, **named)


def test_cv_and_a_table_without_rows_are_refused(table, as_if_large):
    lazy = table.lazy().select("size", "price")
    with as_if_large(), pytest.raises(ValueError, match="cv is not available"):
        woodlot.GradientBoostingRegressor(cv=KFold(3)).fit(lazy, "price")
    with pytest.raises(ValueError, match="X has no rows"):
        woodlot.GradientBoostingRegressor().fit(lazy.filter(pl.col("size") > 99), "price")


def test_a_name_as_y_of_a_collected_frame_is_explained():
    table = pl.DataFrame({"x": [1, 2, 3], "sold": [4, 5, 6]})
    with pytest.raises(ValueError, match=r"the text 'sold'\. Pass the column itself"):
        woodlot.GradientBoostingRegressor().fit(table, "sold")
