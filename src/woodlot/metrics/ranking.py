"""How well scores order the rows of each query."""

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats

TOP = 10
"""The number of top ranks that NDCG looks at."""
MAX_RELEVANCE = 31


def check_relevance(lowest: float, highest: float) -> None:
    if lowest < 0 or highest > MAX_RELEVANCE:
        raise ValueError(
            f"For ranking, y is a grade of relevance from 0 to {MAX_RELEVANCE}, but it holds "
            f"{lowest if lowest < 0 else highest:g}. Cut a measurement into a few grades."
        )


def gains_of(relevance: Floats) -> Floats:
    return np.exp2(relevance) - 1


def ranking_metrics(
    relevance: Floats, scores: Floats, queries: NDArray[np.int64], weights: Floats | None = None
) -> dict[str, float]:
    """Return NDCG and MAP as means over the queries. A query's weight is its rows' mean weight.

    Rows of equal score share their ranks, so the order of the rows is no matter. A query with no
    relevant row, one above 0, scores 1 as any order of it is as good as another.
    """
    check_relevance(relevance.min(), relevance.max())
    _, codes, sizes = np.unique(queries, return_inverse=True, return_counts=True)
    order, gains = np.lexsort([-scores, codes]), gains_of(relevance)
    query, score, is_relevant = codes[order], scores[order], relevance[order] > 0
    firsts = np.cumsum(sizes) - sizes
    ranks = np.arange(len(order)) - firsts[query]
    ties = np.cumsum((ranks == 0) | (score != np.roll(score, 1))) - 1
    tie_sizes = np.bincount(ties)

    discounts = (ranks < TOP) / np.log2(ranks + 2)
    dcg = np.bincount(query, discounts * (np.bincount(ties, gains[order]) / tie_sizes)[ties])
    ideal = np.bincount(query, discounts * gains[np.lexsort([-gains, codes])])

    found = np.cumsum(is_relevant, dtype=np.int64)
    found -= (found - is_relevant)[firsts][query]
    precisions = (found / (ranks + 1))[np.cumsum(tie_sizes) - 1][ties]
    hits, n_relevant = np.bincount(query, precisions * is_relevant), np.bincount(query, is_relevant)

    by_query = None if weights is None else np.bincount(codes, weights) / sizes
    return {
        name: float(
            np.average(
                np.divide(earned, best, out=np.ones(len(earned)), where=best > 0), weights=by_query
            )
        )
        for name, earned, best in (("ndcg", dcg, ideal), ("map", hits, n_relevant))
    }
