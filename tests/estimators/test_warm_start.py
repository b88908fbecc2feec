"""Adding trees to a fitted forest or boosted model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from estimators.cases import answers, assert_same, mixed, numbers, of_family

import woodlot

# The dates of these tables do bear on their targets.
pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore:The model leans on the date"),
    pytest.mark.filterwarnings("ignore:warm_start added only"),
]

X, SIGNAL = numbers()
FRAME, FRAME_SIGNAL = mixed()


@pytest.fixture(params=of_family("RandomForest", "GradientBoosting"), ids=str)
def case(request):
    return request.param


def started(case, table=X, signal=SIGNAL, **params):
    model = case.default(n_estimators=5, warm_start=True, **params).fit(table, case.target(signal))
    return model.set_params(n_estimators=12)


@pytest.mark.parametrize("random_state", [3, None])
def test_two_steps_give_the_model_of_one(case, random_state):
    y = case.target(FRAME_SIGNAL)
    model = started(case, FRAME, FRAME_SIGNAL, random_state=random_state).fit(FRAME, y)
    at_once = case.cls(**model.params_).fit(FRAME, y)
    np.testing.assert_allclose(answers(model, FRAME), answers(at_once, FRAME), atol=1e-6)
    assert model.apply(FRAME).shape == (200, 12)


def test_other_rows_get_new_trees_and_leave_the_old_ones(case):
    model = started(case, FRAME, FRAME_SIGNAL)
    leaves, (other, signal) = model.apply(FRAME), mixed(150, seed=1)
    other.loc[:20, ["colour", "count"]] = "pink", np.nan
    before = model.score(other, case.target(-signal))
    model.fit(other.iloc[:, ::-1], case.target(-signal))
    np.testing.assert_array_equal(model.apply(FRAME)[:, :5], leaves)
    assert model.score(other, case.target(-signal)) > before + 0.3


def test_later_rows_may_lack_a_class_but_not_bring_one():
    y = np.digitize(SIGNAL, [-1, 1])
    for cls in (woodlot.RandomForestClassifier, woodlot.GradientBoostingClassifier):
        model = cls(n_estimators=5, warm_start=True).fit(X, y)
        model.set_params(n_estimators=8).fit(X[y > 0], y[y > 0])
        assert model.classes_.tolist() == [0, 1, 2]
        assert model.score(X[y > 0], y[y > 0]) > 0.85
        with pytest.raises(ValueError, match=r"label 3 .* not among the model's classes"):
            model.set_params(n_estimators=9).fit(X, y + 1)


def test_no_more_trees_is_a_warning_and_fewer_an_error(case):
    model, y = started(case), case.target(SIGNAL)
    with pytest.warns(UserWarning, match="adds no trees"):
        model.set_params(n_estimators=5).fit(X, y[::-1])
    assert_same(model, X, started(case), X)
    with pytest.raises(ValueError, match="n_estimators=4 is below the 5"):
        model.set_params(n_estimators=4).fit(X, y)


def test_a_change_that_the_old_trees_would_ignore_is_refused(case):
    changes = {
        "max_bins": 7,
        "categorical_features": [0],
        "random_state": 1,
        "bootstrap": False,
        "voting": "hard",
        "preset": "textbook",
        "monotonic_cst": [1, 0, 0],
        "interaction_cst": "pairwise",
    } | ({} if case.of_classes else {"loss": "huber"})
    for name in changes.keys() & case.cls().get_params():
        model = started(case, max_bins=200).set_params(**{name: changes[name]})
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match=f"warm_start cannot change {name}"):
            model.fit(X, case.target(SIGNAL))
        assert pickle.dumps(model) == before


def test_without_warm_start_a_fit_starts_afresh(case):
    y = case.target(-SIGNAL)
    model = started(case).set_params(warm_start=False).fit(X, y)
    assert_same(model, X, case.default(n_estimators=12).fit(X, y), X)


def test_the_number_of_fold_models_cannot_change():
    model = woodlot.GradientBoostingRegressor(n_estimators=3, n_folds=2).fit(X, SIGNAL)
    with pytest.raises(ValueError, match="fold models from 2 to n_folds=3"):
        model.set_params(n_estimators=6, n_folds=3, warm_start=True).fit(X, SIGNAL)


@pytest.mark.parametrize("case", of_family("RandomForest"), ids=str)
def test_out_of_bag_covers_all_the_trees_or_is_refused(case):
    y = case.target(SIGNAL)
    model = started(case).set_params(oob_score=True).fit(X, y)
    assert model.oob_score_ == case.default(n_estimators=12, oob_score=True).fit(X, y).oob_score_
    for params, rows in [({}, slice(None, None, -1)), ({"max_samples": 50}, slice(None))]:
        model = started(case, oob_score=True).set_params(**params)
        with pytest.raises(ValueError, match="other rows or another max_samples"):
            model.fit(X[rows], y[rows])
        model.set_params(oob_score=False).fit(X[rows], y[rows])
        assert not hasattr(model, "oob_score_")
        with pytest.raises(ValueError, match="other rows or another max_samples"):
            model.set_params(oob_score=True, n_estimators=15).fit(X[rows], y[rows])


def test_intervals_do_not_outlive_the_rows_that_they_were_measured_on():
    model = woodlot.RandomForestRegressor(n_estimators=9, warm_start=True).fit(X, SIGNAL)
    model.set_params(n_estimators=12).fit(X, SIGNAL * 100)
    with pytest.raises(ValueError, match="Call calibrate"):
        model.predict_interval(X)


def visits(first_day):
    days = first_day + np.arange(200)
    return pd.DataFrame({"x": X[:200, 0], "day": days, "shop": days % 20}), SIGNAL[:200] + days / 50


def with_roles(**roles):
    model = woodlot.GradientBoostingRegressor(n_estimators=3, n_iter_no_change=3, warm_start=True)
    return model.fit(*visits(0), **roles).set_params(n_estimators=6, n_iter_no_change=1)


@pytest.mark.parametrize("roles", [{"time": "day"}, {"groups": "shop"}], ids=str)
def test_named_columns_keep_their_roles(roles):
    omitted, repeated = with_roles(**roles), with_roles(**roles)
    omitted.fit(*visits(200))
    repeated.fit(*visits(200), **roles)
    np.testing.assert_array_equal(omitted.validation_loss_, repeated.validation_loss_)
    assert omitted._model.row_arguments == roles


@pytest.mark.parametrize(
    ("roles", "change", "cause"),
    [
        ({"groups": "shop"}, lambda rows: rows.drop(columns="shop"), "no such column"),
        ({"groups": "shop"}, lambda rows: rows.assign(shop=1), "groups has 1"),
        ({"time": "day"}, lambda rows: rows.assign(day=rows["day"].shift()), "missing"),
    ],
)
def test_a_role_that_the_new_rows_cannot_fill_is_dropped_with_a_warning(roles, change, cause):
    model, (rows, y) = with_roles(**roles), visits(200)
    with pytest.warns(UserWarning, match=f"went on without it.*{cause}"):
        model.fit(change(rows), y)
    assert model.n_estimators_ > 3


@pytest.mark.parametrize("cls", [woodlot.GradientBoostingRegressor, woodlot.RandomForestRegressor])
@pytest.mark.parametrize("values", [(0.5, 1.5), ("old", "new")])
@pytest.mark.parametrize("others", [["x"], []])
def test_a_column_that_was_all_missing_is_learnt(cls, values, others, tmp_path):
    is_high = X[:, 1] > 0
    rows = pd.DataFrame({"late": np.array(values)[is_high.astype(int)], "x": X[:, 0]})
    rows = rows[["late", *others]]
    model = cls(n_estimators=1, warm_start=True).fit(rows.assign(late=None), X[:, 0] / 10)
    model.set_params(n_estimators=60, **{"learning_rate": 0.3} if "Boost" in cls.__name__ else {})
    model.fit(rows.iloc[:, ::-1], 20.0 * is_high).save(tmp_path / "model")
    np.testing.assert_allclose(woodlot.load(tmp_path / "model").predict(rows), 20 * is_high, atol=1)


def test_a_column_that_is_still_empty_or_absent_stays_ignored():
    rows = pd.DataFrame({"late": None, "x": X[:, 0]})
    model = woodlot.GradientBoostingRegressor(n_estimators=1, warm_start=True).fit(rows, SIGNAL)
    model.set_params(n_estimators=2).fit(rows, SIGNAL)
    model.set_params(n_estimators=3).fit(rows[["x"]], SIGNAL)
    assert [column.kind for column in woodlot.describe(model).columns] == ["ignored", "number"]


def test_a_date_gains_the_parts_that_new_rows_span(tmp_path):
    rows = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1460, freq="h")})
    rows["shop"] = (np.arange(1460) % 40).astype(str).astype(object) + "th"
    y = 20.0 * (rows["day"].dt.day_of_week == 5).to_numpy()
    params = {"learning_rate": 0.5, "n_folds": 2, "blend": None}
    model = woodlot.GradientBoostingRegressor(n_estimators=2, **params).fit(rows[:90], y[:90])
    model.set_params(warm_start=True, n_estimators=20).fit(rows[90:1040], y[90:1040])
    model.save(tmp_path / "model")
    # Without the weekday, no tree could tell a later Saturday from the days around it.
    later, is_saturday = woodlot.load(tmp_path / "model").predict(rows[1040:]), y[1040:] > 0
    assert np.median(later[is_saturday]) > np.median(later[~is_saturday]) + 5
