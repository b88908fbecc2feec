import json

import numpy as np
import pandas as pd
import pytest
from inspection.drift.shops import shops
from inspection.task_models import MODELS, fitted
from model.samples import FIXTURES, table
from scipy import sparse
from scipy.stats import ks_2samp
from sklearn.ensemble import RandomForestRegressor

import woodlot

pytestmark = pytest.mark.filterwarnings("error")


def tree(X, y, **params):
    return woodlot.DecisionTreeRegressor(max_depth=4, **params).fit(X, y)


@pytest.mark.parametrize("n_rows", [1, 5, 30, 200, 20_000])
def test_rows_like_trainings_do_not_stand_out(model, n_rows):
    for seed in range(1, 6 if n_rows < 1000 else 2):
        assert woodlot.drift(model, shops(n_rows, seed)[0]).drifted == []


FAULTS = [
    ("price", lambda x: x * 1000, "another unit", "1,000 times larger"),
    ("price", lambda x: x * 2.2, "another unit", "2.2 times larger"),
    ("area", lambda x: x / 100, "another unit", "100 times smaller"),
    ("floors", lambda x: x * 1000, "another unit", "1,000 times larger"),
    ("bonus", lambda x: x * 1000, "another unit", "1,000 times larger"),
    ("bonus", lambda x: x / 1000, "another unit", "1,000 times smaller"),
    ("price", lambda x: x + 7.5, "a shift", "are above"),
    ("price", lambda x: x - 7.5, "a shift", "are at most"),
    ("floors", lambda x: x + 0.4, "a shift", "are above"),
    ("bonus", lambda x: x + x.std() / 2, "a shift", "are above"),
    ("is_open", lambda x: ~x, "a shift", "are False"),
    ("noise", lambda x: x - 50, "out of range", "100% are outside"),
    ("price", lambda x: x.mask(x.index % 8 == 0, -999), "out of range", "such as -999"),
    ("price", lambda x: x.mask(x.index % 3 == 0, 0), "out of range", "such as 0"),
    ("price", lambda x: (x + 10).mask(x.index % 8 == 0, 9999), "out of range", "such as 9"),
    ("floors", lambda x: x.mask(x.index % 4 == 0, -1), "out of range", "25% are outside"),
    ("price", lambda x: x * 0, "a single value", "every value is 0"),
    ("price", lambda x: np.nan, "more missing values", "100% are missing, against 0% in"),
    ("rating", lambda x: np.nan, "more missing values", "100% are missing"),
    ("rating", lambda x: np.linspace(0, 1, 500), "fewer missing values", "0% are missing"),
    ("town", lambda x: None, "more missing values", "100% are missing"),
    ("town", lambda x: x.replace("Oak", "Yew"), "new categories", "such as 'Yew'"),
    ("town", lambda x: x + "ton", "new categories", "100% are new, such as 'Ashton'"),
    ("town", lambda x: "Oak", "a shift", "100% are Oak"),
    ("street", lambda x: x + "a", "new categories", "100% are new"),
    ("day", lambda x: pd.NaT, "more missing values", "100% are missing"),
    ("day", lambda x: pd.Timestamp(0), "out of range", "100% are before"),
    ("note", lambda x: None, "more missing values", "100% have no known word"),
    ("note", lambda x: "tout autre chose", "other words", "100% have no known word"),
    ("note", lambda x: x.str.replace("good", "fine"), "other words", '0% contain "good"'),
]


@pytest.mark.parametrize(("name", "spoil", "cause", "detail"), FAULTS)
def test_a_fault_is_found_alone_and_named(model, rows, name, spoil, cause, detail):
    result = woodlot.drift(model, rows.assign(**{name: spoil(rows[name])}))
    assert result.drifted == [name]
    assert result.columns[0].cause == cause
    assert detail in result.columns[0].detail


@pytest.mark.parametrize(("n_periods", "n_later"), [(11, 1), (10, 2), (6, 6), (3, 3), (300, 65)])
def test_a_later_period_has_kept_its_unit_and_can_be_ignored(n_periods, n_later):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"period": rng.integers(n_periods + n_later, size=4000) + 1})
    X["price"] = rng.normal(size=len(X))
    earlier, later = X[X.period <= n_periods], X[X.period > n_periods]
    model = tree(earlier, earlier.price + earlier.period / n_periods)
    result = woodlot.drift(model, later)
    assert result.drifted == ["period"]
    assert result.columns[0].cause == ("a single value" if n_later == 1 else "out of range")
    assert "ignore=" in repr(result)
    for ignore in ("period", ["period"], 0):
        result = woodlot.drift(model, later, ignore=ignore)
        assert (result.drifted, result.ignored, result.n_left_out) == ([], ["period"], 0)
    assert "Ignored: period." in repr(result)
    assert woodlot.drift(model, later.assign(price=9.0), ignore="period").drifted == ["price"]
    with pytest.raises(ValueError, match=r"no column 'periods'\. Is 'period' meant"):
        woodlot.drift(model, later, ignore=["periods"])


def test_a_comparison_with_a_reference_does_not_speak_of_training(model, rows):
    changed = rows.assign(price=rows.price + 12, town=None, day=pd.Timestamp(0))
    text = repr(woodlot.drift(model, changed, reference=rows))
    assert text.count("the reference") == 4
    assert "training" not in text + repr(woodlot.drift(model, rows, reference=rows))


def test_the_distance_of_a_shift_is_that_of_kolmogorov_and_smirnov(model, rows):
    [worst, *_] = woodlot.drift(model, rows.assign(price=rows.price + 12)).columns
    exact = ks_2samp(shops(3000, 0)[0].price, rows.price + 12).statistic
    assert exact - 0.02 < worst.distance <= exact + 1e-12


def test_a_large_batch_with_tiny_differences_does_not_stand_out(model):
    X = shops(30_000, 2)[0]
    X = X.assign(price=X.price + 1, area=X.area * 1.03, floors=X.floors + 0.01)
    X.loc[:150, ["noise", "town"]] = np.nan, "Yew"
    assert woodlot.drift(model, X.astype({"depth": "float32"})).drifted == []


def test_the_columns_are_ranked_by_what_the_model_uses(model, rows):
    result = woodlot.drift(model, rows.assign(noise=np.nan, price=rows.price + 10, floors=np.nan))
    assert result.drifted == ["price", "floors", "noise"]
    expected = dict(zip(rows, model.feature_importances_, strict=True))
    assert {column.name: column.importance for column in result.columns} == expected


def test_dates_the_time_and_identifiers_may_move_on(model, rows):
    assert woodlot.drift(model, rows.assign(day=rows.day + pd.Timedelta(days=900))).drifted == []
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.arange(800) // 2, "order_id": np.arange(800), "x": rng.random(800)})
    timed = woodlot.GradientBoostingRegressor(n_estimators=5)
    timed.fit(X[:400], rng.random(400), time="t")
    assert woodlot.drift(timed, X[400:]).drifted == []
    [worst, *_] = woodlot.drift(timed, X[400:].assign(t=lambda X: X.t * 1000)).columns
    assert (worst.name, worst.drifted) == ("t", True)


def test_a_crowded_last_bin_is_not_taken_for_one_value():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(20_000) < 0.8, rng.integers(200, size=20_000), 260 * rng.random(20_000))
    X = x[:, None]
    assert woodlot.drift(tree(X[:10_000], x[:10_000]), X[10_000:]).drifted == []


@pytest.mark.parametrize("max_bins", [2, 12, 255, 5000])
def test_extreme_values_and_any_number_of_bins(max_bins):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6)) * [1, 1e307, 1e-310, 0, 1e-6, 1] + [0, 0, 0, 7, 1e9, 0]
    X[::7, 0], X[::9, 0], X[:, 5] = np.inf, -np.inf, rng.choice([-np.inf, 0, 1e308], 2000)
    model = tree(X[:1000], X[:1000, 4], max_bins=max_bins)
    assert woodlot.drift(model, X[1000:]).drifted == []
    assert set(woodlot.drift(model, X[1000:] + 1).drifted) >= {"x2", "x3", "x4"}


def test_a_category_that_is_split_by_its_order():
    grades = pd.CategoricalDtype(["low", "middle", "high"], ordered=True)
    X = pd.DataFrame({"grade": pd.Series(["high"] * 6 + ["low"] * 3 + ["middle"], dtype=grades)})
    X = pd.concat([X] * 50, ignore_index=True)
    model = tree(X, X.grade.cat.codes, monotonic_cst={"grade": 1})
    assert woodlot.drift(model, X).columns[0].distance == 0
    result = woodlot.drift(model, X[X.grade == "middle"])
    assert result.columns[0].detail == "100% are middle, against 10% in training"


@pytest.mark.parametrize("name", MODELS)
def test_every_task(name):
    model, X, _ = fitted(name)
    assert woodlot.drift(model, X).drifted == []


def test_a_wide_sparse_matrix_is_compared_in_the_columns_that_the_model_uses():
    rng = np.random.default_rng(0)
    signal = rng.random((1000, 1)) * (rng.random((1000, 1)) < 0.3)
    rest = sparse.random_array((1000, 20_000), density=1e-4, rng=rng)
    X, scaled = (sparse.hstack([rest, sparse.csr_array(signal * k)], "csr") for k in (1, 1000))
    model = tree(X[:500], signal[:500, 0])
    assert woodlot.drift(model, X[500:]).drifted == []
    result = woodlot.drift(model, scaled[500:])
    assert (result.drifted, result.n_left_out) == (["x20000"], 20_000)
    assert "Not compared: 20,000 columns" in repr(result)


def test_a_reference_takes_the_place_of_the_summary(model, rows):
    changed = rows.assign(price=rows.price * 2, town=rows.town.replace("Oak", "Yew"))
    same = woodlot.drift(model, changed, reference=shops(3000, 0)[0])
    expected = json.dumps(woodlot.drift(model, changed).to_dict())
    assert json.dumps(same.to_dict()) == expected.replace("training", "the reference")
    assert woodlot.drift(model, changed, reference=changed).drifted == []


def test_a_reference_may_have_many_categories_that_the_model_never_saw(model, rows):
    changed = rows.assign(town=rows.town.where(rows.town == "Oak", "Yew"))
    result = woodlot.drift(model, changed, reference=changed)
    assert result.drifted == []
    assert [column.distance for column in result.columns if column.name == "town"] == [0]


@pytest.mark.parametrize("share", [0, 0.03])
@pytest.mark.parametrize("spread", [0, 1])
def test_fewer_zeros_are_not_another_unit(share, spread):
    rng = np.random.default_rng(0)
    before, now = (
        (rng.random((999, 1)) < p) * rng.lognormal(0, spread, (999, 1)) for p in (share, 0.5)
    )
    [column] = woodlot.drift(tree(before, rng.random(999)), now).columns
    assert column.cause == ("a shift" if share else "out of range")


def test_a_model_without_a_summary_needs_a_reference():
    X = np.random.default_rng(0).random((300, 3))
    imported = woodlot.import_model(RandomForestRegressor(2, random_state=0).fit(X, X[:, 1]))
    with pytest.raises(ValueError, match=r"imported from scikit-learn.*pass reference="):
        woodlot.drift(imported, X)
    assert woodlot.drift(imported, X * [1, 1000, 1], reference=X).drifted == ["x1"]
    old, X = woodlot.load(FIXTURES / "version_2" / "forest_classifier.woodlot"), table()[0]
    with pytest.raises(ValueError, match=r"earlier version.*pass reference="):
        woodlot.drift(old, X)
    assert woodlot.drift(old, X, reference=X).drifted == []


def test_bad_input(model, rows):
    with pytest.raises(ValueError, match="X has no rows"):
        woodlot.drift(model, rows[:0])
    with pytest.raises(ValueError, match="reference has no rows"):
        woodlot.drift(model, rows, reference=rows[:0])
    with pytest.raises(ValueError, match="missing the column 'price'"):
        woodlot.drift(model, rows.drop(columns="price"))


def test_the_result_prints_and_converts(model, rows):
    result = woodlot.drift(model, rows.assign(price=rows.price * 1000))
    assert "In 500 rows, 1 of 12 columns stands out from training." in repr(result)
    assert "another unit: values are about 1,000 times larger" in result._repr_html_()
    frame = result.to_frame()
    assert frame.row(0)[:2] == ("price", True)
    assert frame["cause"].null_count() == frame.height - 1 == 11
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["drifted"] == ["price"]
    assert "With so few rows" in repr(woodlot.drift(model, rows.iloc[0].to_dict()))
