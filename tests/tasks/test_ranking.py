"""LambdaMART, against its formulae written out pair by pair."""

import numpy as np
import polars as pl
import pytest
from reference.internals import started
from sklearn.metrics import ndcg_score

import woodlot
from woodlot import GradientBoostingRanker

ONE_MODEL = {"n_estimators": 15, "subsample": 1.0}


def searches(n_queries=120, size=12, seed=0):
    """Make queries. Each shifts its rows' first column, which says nothing of their order."""
    rng = np.random.default_rng(seed)
    queries = np.repeat(np.arange(n_queries), size)
    X = rng.normal(size=(len(queries), 4))
    y = np.digitize(X[:, 1] + X[:, 2] * X[:, 3] + rng.normal(0, 0.3, len(X)), [0, 1, 2])
    X[:, 0] += rng.normal(size=n_queries)[queries]
    return X, y, queries


def lambdas(y, scores, top=30):
    """Return one query's gradients: each pair's logistic loss, weighted by its swap's NDCG."""
    gains, ranks = 2.0**y - 1, np.argsort(np.argsort(-scores))
    discounts = 1 / np.log2(ranks + 2)
    ideal = (np.sort(gains)[::-1] / np.log2(np.arange(len(y)) + 2))[:top].sum()
    gradient, hessian, total = np.zeros(len(y)), np.zeros(len(y)), 0.0
    for better, worse in np.argwhere(y[:, None] > y):
        if min(ranks[better], ranks[worse]) < top:
            lead = scores[better] - scores[worse]
            swap = (gains[better] - gains[worse]) * abs(discounts[better] - discounts[worse])
            weight, upset = swap / ideal / (0.01 + abs(lead)), 1 / (1 + np.exp(lead))
            gradient[[better, worse]] += -weight * upset, weight * upset
            hessian[[better, worse]] += weight * upset * (1 - upset)
            total += 2 * weight * upset
    return np.array([gradient, hessian]) * (np.log2(1 + total) / total if total else 0)


def test_gradients_are_those_of_every_pair():
    rng = np.random.default_rng(1)
    queries = rng.permutation(np.repeat(np.arange(5), [1, 2, 9, 45, 20]))
    y, scores = rng.integers(0, 4, len(queries)) * (queries != 4), rng.normal(size=len(queries))
    ranker = GradientBoostingRanker(preset="textbook")
    booster = started(ranker, rng.normal(size=(len(y), 2)), y, groups=queries)
    found = np.array(booster.gradients.evaluate(0, scores)[:2])
    for query in range(5):
        rows = queries == query
        np.testing.assert_allclose(found[:, rows], lambdas(y[rows], scores[rows]), atol=1e-5)


def test_it_orders_new_queries_and_scores_them_as_scikit_learn_does():
    (X, y, queries), (X_new, y_new, new_queries) = searches(), searches(seed=1)
    ranker = GradientBoostingRanker().fit(X, y, groups=queries)
    gains, scores = (2.0**y_new - 1).reshape(-1, 12), ranker.predict(X_new).reshape(-1, 12)
    assert gains.any(axis=1).all()
    expected = ndcg_score(gains, scores, k=10)
    assert ranker.score(X_new, y_new, groups=new_queries) == pytest.approx(expected)
    assert expected > 0.93 > ndcg_score(gains, X_new[:, 1].reshape(-1, 12), k=10)
    assert 1 - ranker.validation_loss_[-1] == pytest.approx(expected, abs=0.02)


def test_a_querys_rows_may_be_anywhere_and_its_name_anything(tmp_path):
    X, y, queries = searches()
    expected = GradientBoostingRanker(**ONE_MODEL).fit(X, y, groups=queries)
    table = pl.DataFrame(X).with_columns(search=pl.Series([f"q{q}" for q in queries]))
    order = np.argsort(np.arange(len(y)) % 12, kind="stable")
    ranker = GradientBoostingRanker(**ONE_MODEL).fit(table[order], y[order], groups="search")
    ranker.save(tmp_path / "ranker.woodlot")
    loaded = woodlot.load(tmp_path / "ranker.woodlot")
    assert "search" not in loaded.feature_names_in_
    assert np.corrcoef(loaded.predict(table.drop("search")), expected.predict(X))[0, 1] > 0.98
    assert loaded.score(table, y) == ranker.score(table, y)


def test_folds_and_subsamples_keep_a_query_whole():
    X, y, queries = searches()
    ranker = GradientBoostingRanker(n_estimators=5, n_folds=5, subsample=0.5)
    booster = started(ranker, X, y, groups=queries)
    for fold, split in enumerate(booster.validation.splits):
        for by_row in (split.row_roles, booster.backend.sampled(fold, 3)):
            by_query = by_row.reshape(-1, 12)
            assert (by_query == by_query[:, :1]).all()
            assert 0 < by_query[:, 0].mean() < 1


def test_queries_of_one_row_or_of_equal_labels_teach_nothing():
    X, y, queries = searches(30)
    idle = np.r_[100 + np.arange(36), np.full(36, 200)]
    labels = np.r_[y, np.arange(36) % 4, np.full(36, 2)]
    ranker = GradientBoostingRanker(preset="textbook")
    booster = started(ranker, np.r_[X, X[:72]], labels, groups=np.r_[queries, idle])
    gradient, hessian, _ = booster.gradients.evaluate(0, np.sin(np.arange(len(labels))))
    assert gradient[: len(y)].any()
    assert not gradient[len(y) :].any()
    assert not hessian[len(y) :].any()


def test_a_query_of_ten_thousand_rows():
    X, y, queries = searches(2, 10_000)
    ranker = GradientBoostingRanker(n_estimators=20).fit(X, y, groups=queries)
    assert ranker.score(X, y, groups=queries) > 0.99


def test_a_validation_set_has_queries_of_its_own():
    (X, y, queries), (X_val, y_val, val_queries) = searches(), searches(40, seed=1)
    ranker = GradientBoostingRanker().fit(
        X, y, groups=queries, X_val=X_val, y_val=y_val, groups_val=val_queries
    )
    score = ranker.score(X_val, y_val, groups=val_queries)
    assert 1 - ranker.validation_loss_[-1] == pytest.approx(score, abs=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y, q: (y, None), "needs groups="),
        (lambda y, q: (y, np.full(10, 12)), "groups"),
        (lambda y, q: (y - 1, q), "holds -1"),
        (lambda y, q: (y * 100, q), "from 0 to 31"),
        (lambda y, q: (y, np.arange(len(y))), "No query has two rows of different relevance"),
        (lambda y, q: (q % 3, q), "No query has two rows of different relevance"),
    ],
)
def test_what_cannot_be_ranked_is_refused(change, message):
    X, y, queries = searches(10)
    y, queries = change(y, queries)
    with pytest.raises(ValueError, match=message):
        GradientBoostingRanker().fit(X, y, groups=queries)
