import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.ensemble
from scipy.stats import kstest, spearmanr
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import woodlot
from woodlot import IsolationForest
from woodlot.estimators.base import model_of


def normal(n_rows, n_columns=4, seed=0):
    return np.random.default_rng(seed).standard_normal((n_rows, n_columns))


def payments(n_rows=3000):
    rng = np.random.default_rng(0)
    days = pd.to_timedelta(rng.integers(0, 700, n_rows), "D")
    hours = pd.to_timedelta(rng.uniform(9, 17, n_rows), "h")
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3, 0.5, n_rows),
            "channel": rng.choice(["shop", "web"], n_rows),
            "paid": (pd.Timestamp("2024-01-01") + days + hours).floor("s"),
            "fee": np.zeros(n_rows),
        }
    )


def average_path_length(n):
    return n - 1.0 if n <= 2 else 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n


def test_scores_agree_with_scikit_learn():
    X = np.exp(normal(256))
    ours = IsolationForest(1000).fit(X).score_samples(X)
    theirs = sklearn.ensemble.IsolationForest(n_estimators=300, random_state=0).fit(X)
    np.testing.assert_allclose(ours, theirs.score_samples(X), atol=0.03)
    assert abs(np.mean(ours - theirs.score_samples(X))) < 0.004
    assert spearmanr(ours, theirs.score_samples(X)).statistic > 0.98


def test_a_leaf_holds_the_score_of_its_path():
    X = normal(200)
    forest = IsolationForest(5).fit(X)
    lengths = np.zeros((len(X), len(forest)))
    for k, tree in enumerate(forest):
        paths = tree.decision_path(X).toarray().astype(bool)
        n_rows = paths.sum(axis=0)
        # A guard sends all of its node's rows one way, and is no step of their paths.
        for row, path in enumerate(paths):
            sizes = n_rows[path]
            lengths[row, k] = np.count_nonzero(np.diff(sizes)) + average_path_length(sizes[-1])
    expected = -(2 ** (-lengths.mean(axis=1) / average_path_length(len(X))))
    np.testing.assert_allclose(forest.score_samples(X), expected, rtol=1e-12)


def test_cuts_are_uniform_in_the_values():
    X = np.exp(2 * normal(7, 1))
    trees = model_of(IsolationForest(2000).fit(X)).fold_models[0].trees
    roots = trees.threshold[trees.split_start[:-1]]
    assert kstest(roots, "uniform", (X.min(), np.ptp(X))).pvalue > 0.01


@pytest.mark.parametrize("value", [3.0, 6.0, 50.0, -1e9])
def test_a_new_value_scores_as_if_it_had_been_drawn(value):
    X, row = normal(255, 2), np.array([[value, 0.0]])
    as_new = IsolationForest(1500).fit(np.r_[X, [[0.0, 0.0]]]).score_samples(row)
    as_drawn = IsolationForest(1500).fit(np.r_[X, row]).score_samples(row)
    np.testing.assert_allclose(as_new, as_drawn, atol=0.025)


@pytest.mark.parametrize("options", [{}, {"max_samples": 70_000, "n_estimators": 10}])
def test_bins_do_not_hide_a_far_out_value(options):
    X = normal(70_000, 2)
    X[12_345] = 1e4, 0
    assert IsolationForest(**options).fit(X).score_samples(X).argmin() == 12_345


@pytest.mark.parametrize(
    "change",
    [
        {"amount": 5000.0},
        {"amount": np.nan},
        {"amount": np.inf},
        {"channel": "phone"},
        {"channel": None},
        {"fee": 1.0},
        {"paid": pd.Timestamp("1970-01-01 12:00")},
        {"paid": pd.Timestamp("2099-01-01 12:00")},
        {"paid": pd.Timestamp("2025-01-01 03:00")},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*(unseen|never|not seen)")
def test_any_kind_of_column_can_make_a_row_odd(change):
    X = payments()
    forest = IsolationForest(300).fit(X)
    usual = {"amount": 20.0, "channel": "web", "paid": pd.Timestamp("2025-01-01 12:00"), "fee": 0.0}
    scores = forest.score_samples(pd.DataFrame([usual, usual | change]))
    assert scores[1] < scores[0] - 0.04


@pytest.mark.parametrize("share_missing", [0, 0.3])
def test_a_lone_category_is_the_oddest_among_twenty_common_ones(share_missing):
    rng, X = np.random.default_rng(0), pd.DataFrame(normal(3000, 2), columns=["a", "b"])
    X["town"] = [f"town {k}" for k in rng.integers(0, 20, len(X))]
    X.loc[rng.random(len(X)) < share_missing, "town"] = None
    X.loc[7] = 0.0, 0.0, "mistyped"
    assert IsolationForest().fit(X).score_samples(X).argmin() == 7


def test_a_rarer_category_is_odder():
    X = pd.DataFrame(normal(5000, 2), columns=["a", "b"])
    X["shop"] = [f"shop {k}" for k in np.random.default_rng(0).zipf(1.3, len(X)) % 500]
    forest, shops = IsolationForest().fit(X), X["shop"].value_counts().index
    means = [forest.score_samples(X[:50].assign(shop=shops[k])).mean() for k in (0, 4, -1)]
    assert means == sorted(means, reverse=True)


@pytest.mark.parametrize("n_others", [0, 3])
def test_a_change_among_identical_rows_is_isolated_by_the_first_cut(n_others):
    X = np.r_[np.zeros((3000, 1)), np.ones((n_others, 1))]
    forest = IsolationForest().fit(X)
    expected = -(2 ** (-1 / average_path_length(256)))
    np.testing.assert_allclose(forest.score_samples([[1e6], [-1e6]]), expected, atol=0.001)
    assert forest.predict([[0.0], [np.nan]]).tolist() == [1, -1]


def test_no_guard_isolates_a_row_that_its_tree_drew():
    rng = np.random.default_rng(0)
    towns = rng.choice(["a", "b", "c", None], 200, p=[0.6, 0.2, 0.02, 0.18])
    X = pd.DataFrame({"town": towns, "count": rng.choice([0, 1, np.nan], 200), "fee": 0})
    for tree in IsolationForest(30).fit(X):
        assert tree.tree_.n_node_samples[tree.apply(X)].all()


@pytest.mark.parametrize("first_ids", [[5, 5], [np.nan, 1]])
def test_an_identifier_with_a_repeated_or_missing_value_is_left_out(first_ids):
    X = payments(500).assign(payment_id=np.r_[first_ids, 2:500], store_id=np.arange(500) % 9)
    forest = IsolationForest().fit(X)
    scores = forest.score_samples(X)
    np.testing.assert_array_equal(forest.score_samples(X.assign(payment_id=10**7)), scores)
    assert forest.score_samples(X[:1].assign(store_id=999))[0] < scores[0] - 0.04
    grown = IsolationForest(40, warm_start=True).fit(X).set_params(n_estimators=100).fit(X)
    np.testing.assert_array_equal(grown.score_samples(X), scores)


def test_a_name_as_y_does_not_leave_the_labels_among_the_features():
    with pytest.raises(ValueError, match="Leave a column of labels out of X"):
        IsolationForest().fit(payments(50).assign(fraud=0), "fraud")


def test_a_chosen_offset_decides_the_flags_and_is_saved(tmp_path):
    X = normal(500)
    forest = IsolationForest().fit(X)
    forest.offset_ = np.float64(-0.57)
    forest.save(tmp_path / "m.woodlot")
    expected = np.where(forest.score_samples(X) < -0.57, -1, 1)
    np.testing.assert_array_equal(woodlot.load(tmp_path / "m.woodlot").predict(X), expected)
    with pytest.raises(ValueError, match="offset_ must be from -1 to 0"):
        forest.offset_ = 0.57


def test_later_dates_and_higher_ids_do_not_grow_odd():
    X = payments().assign(payment_id=np.arange(3000))
    forest = IsolationForest().fit(X)
    rows = X[:20]
    soon, later = (rows.assign(paid=rows["paid"] + pd.Timedelta(weeks=n)) for n in (110, 400))
    np.testing.assert_array_equal(
        forest.score_samples(soon), forest.score_samples(later.assign(payment_id=10**7))
    )


@pytest.mark.parametrize("n_rows", [500, 20_000])
def test_contamination_is_the_share_of_all_training_rows(n_rows):
    X = normal(n_rows)
    forest = IsolationForest(contamination=0.01)
    assert np.count_nonzero(forest.fit_predict(X) == -1) == n_rows // 100
    assert forest.offset_ == pytest.approx(np.percentile(forest.score_samples(X), 1))
    assert model_of(forest).n_rows == n_rows
    assert IsolationForest().fit(X).offset_ == -0.5


def test_trees_draw_distinct_rows_from_the_whole_table():
    samples = IsolationForest().fit(normal(30_000)).estimators_samples_
    assert {len(np.unique(rows)) for rows in samples} == {256}
    assert kstest(np.concatenate(samples), "uniform", (0, 30_000)).statistic < 0.02
    repeated = IsolationForest(bootstrap=True).fit(normal(300)).estimators_samples_
    assert all(len(np.unique(rows)) < len(rows) == 256 for rows in repeated)


def test_a_tree_keeps_to_its_features():
    trees = model_of(IsolationForest(max_features=2).fit(normal(300, 6))).fold_models[0].trees
    used = [frozenset(trees.feature[trees.splits_of(k)]) for k in range(100)]
    assert {len(features) for features in used} == {2}
    assert len(set(used)) == 15


def test_weights_act_as_repeated_rows():
    X = np.r_[normal(2000, 1), normal(20, 1) + 8]
    weights = np.r_[np.ones(2000), np.full(20, 100)]
    weighted = IsolationForest(300).fit(X, sample_weight=weights).score_samples([[0.0], [8.0]])
    assert abs(weighted[0] - weighted[1]) < 0.12
    plain = IsolationForest(300).fit(X).score_samples([[0.0], [8.0]])
    assert plain[0] - plain[1] > 0.25


def test_the_forest_is_the_same_however_the_table_comes(tmp_path, monkeypatch):
    X = normal(20_000) * (normal(20_000, seed=1) > 1.3)
    options = {"n_estimators": 20, "contamination": 0.05}
    expected = IsolationForest(**options, n_jobs=1).fit(X).decision_function(X)
    frame = pl.DataFrame(X)
    monkeypatch.setattr("woodlot.data.reading.stored.MOST_PIECE_ROWS", 3000)
    first = IsolationForest(10, warm_start=True).fit(X)
    forests = [
        IsolationForest(**options, n_jobs=2).fit(X),
        IsolationForest(**options).fit(scipy.sparse.csr_array(X)),
        first.set_params(**options).fit(X),
        pickle.loads(pickle.dumps(first)),
    ]
    first.save(tmp_path / "m.woodlot")
    for forest in [*forests, woodlot.load(tmp_path / "m.woodlot")]:
        np.testing.assert_array_equal(forest.decision_function(X), expected)
    lazy = IsolationForest(**options).fit(frame.with_columns(label=1).lazy(), "label")
    np.testing.assert_array_equal(lazy.decision_function(frame), expected)


def test_float32_rows_score_as_float64_rows_do():
    X = np.round(normal(500), 1) * [1, 1, 1, 0] + 0.1
    forest = IsolationForest().fit(X)
    np.testing.assert_array_equal(forest.score_samples(X), forest.score_samples(np.float32(X)))


@pytest.mark.parametrize("X", [np.ones((50, 2)), np.ones((1, 2)), np.full((50, 2), np.nan)])
def test_rows_that_are_all_alike_are_not_odd(X):
    forest = IsolationForest().fit(X)
    np.testing.assert_allclose(forest.score_samples(X), -0.5)
    assert (forest.predict(X) == 1).all()


def test_it_ends_a_pipeline():
    X = np.r_[normal(500), [[9, 9, 9, 9]]]
    assert make_pipeline(StandardScaler(), IsolationForest()).fit(X).predict(X)[-1] == -1


@pytest.mark.parametrize("name", ["contamination", "max_samples", "max_features"])
def test_bad_parameters_are_refused(name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        IsolationForest(**{name: 1.5}).fit(normal(50))


def test_explain_names_the_odd_column_and_adds_up():
    X = payments()
    forest, row = IsolationForest(contamination=0.01).fit(X), X[:1].assign(amount=1e5)
    explanation = woodlot.explain(forest, row)
    assert next(iter(explanation.contributions)) == "amount"
    base = woodlot.shap_values(forest, row).base_values[0]
    total = base + sum(explanation.contributions.values())
    assert np.exp(total) == pytest.approx(-forest.score_samples(row)[0])
    assert "so the row is an anomaly" in str(explanation)
    assert woodlot.reasons(forest, row)[0][0] == "amount is 100000"
    assert f"above {-forest.offset_:.3f}" in str(woodlot.describe(forest))
    with pytest.raises(ValueError, match="anomaly detection has no trace"):
        woodlot.trace(forest, X)


def test_guards_beyond_the_calendar_are_put_into_words():
    X = payments(300)
    X = X.assign(at=X["paid"].dt.time, took=X["paid"] - X["paid"].min(), web=X["channel"] == "web")
    paths = woodlot.explain(IsolationForest(600).fit(X), X[:1]).paths
    conditions = {condition for path in paths for condition in path.conditions}
    assert {"paid (weekday) > the start of the week", "at ≤ the end of the day"} <= conditions
    assert "paid (weekday) > Sunday" not in conditions


def test_shuffling_the_odd_column_lowers_the_auc():
    X, is_odd = normal(1000, 3), np.arange(1000) < 30
    X[is_odd, 1] += 8
    rises = woodlot.importance(IsolationForest(bootstrap=True).fit(X), X, is_odd).values
    assert rises[1] > 0.35 > 0.05 > np.abs(rises[[0, 2]]).max()
