import itertools

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, ndcg_score

from woodlot.metrics.ranking import ranking_metrics


def dcg(relevance):
    return sum((2**grade - 1) / np.log2(rank + 2) for rank, grade in enumerate(relevance[:10]))


def mean_ndcg_over_orders(relevance, scores):
    """Return the mean NDCG over every order that the scores allow."""
    orders = map(list, itertools.permutations(range(len(scores))))
    found = [dcg(relevance[order]) for order in orders if (np.diff(scores[order]) <= 0).all()]
    return np.mean(found) / dcg(np.sort(relevance)[::-1])


@pytest.mark.parametrize("seed", range(5))
def test_they_are_weighted_means_of_scikit_learns_for_each_query(seed):
    rng = np.random.default_rng(seed)
    queries = rng.permutation(np.repeat([7, -3, 2**40, 5, 0, 9], [1, 2, 9, 30, 14, 4]))
    relevance = rng.integers(4, size=60) * (queries != 9) * 1.0
    scores, weights = rng.integers(6, size=60) / 3, rng.uniform(0.1, 3, 60)
    by_query, query_weights = [], []
    for rows in (queries == key for key in np.unique(queries)):
        query_weights.append(weights[rows].mean())
        if rows.sum() == 1 or not relevance[rows].any():
            by_query.append([1, 1])
        else:
            ndcg = ndcg_score([2 ** relevance[rows] - 1], [scores[rows]], k=10)
            by_query.append([ndcg, average_precision_score(relevance[rows] > 0, scores[rows])])
    for given, shares in ((weights, query_weights), (None, None)):
        result = ranking_metrics(relevance, scores, queries, given)
        assert [result["ndcg"], result["map"]] == pytest.approx(np.average(by_query, 0, shares))


def test_equal_scores_count_as_every_order_of_them():
    relevance, scores = np.array([3.0, 0, 1, 2, 0]), np.array([1.0, 1, 2, 0, 1])
    result = ranking_metrics(relevance, scores, np.zeros(5, np.int64))
    assert result["ndcg"] == pytest.approx(mean_ndcg_over_orders(relevance, scores))


@pytest.mark.parametrize("grade", [-1.0, 32.0])
def test_a_grade_out_of_range_is_named(grade):
    with pytest.raises(ValueError, match=f"holds {grade:g}"):
        ranking_metrics(np.array([1, grade]), np.zeros(2), np.zeros(2, np.int64))
