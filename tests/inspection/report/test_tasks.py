"""Each task's figures are those of `evaluate` or of a direct calculation."""

import numpy as np
import polars as pl
import pytest
from inspection.report.pages import share, unpacked
from scipy import stats
from sklearn.metrics import ndcg_score

import woodlot

QUICK = {"n_estimators": 10, "n_jobs": 1}


def test_a_regressors_tenths_totals_gini_and_intervals(words, shop):
    model = woodlot.GradientBoostingRegressor(n_folds=2, learning_rate=0.3, **QUICK)
    model.fit(shop[0][:300], shop[1][:300])
    X, y = shop[0][300:], shop[1][300:].to_numpy()
    text, predicted = words(model, X, y), model.predict(X)
    assert f"add up to {predicted.sum():,.0f}, and the truth to {y.sum():,.0f}" in text
    gini = np.cov(y, stats.rankdata(predicted))[0, 1] / np.cov(y, stats.rankdata(y))[0, 1]
    assert f"it scores {gini:.3f}" in text
    tenths = ((stats.rankdata(predicted) - 0.5) // 20).astype(int)
    for k in range(10):
        rows = tenths == k
        assert f" {k + 1} {rows.sum()} {predicted[rows].mean():.1f} {y[rows].mean():.1f} " in text
    for coverage in (0.5, 0.9):
        low, high = np.reshape(model.predict_interval(X, coverage), (-1, 2)).T
        assert f" {share(coverage)} {share(np.mean((low <= y) & (y <= high)))} " in text


@pytest.mark.parametrize("n_rows", [40, 300])
def test_a_ranker_is_evaluated_by_query(words, shop, n_rows):
    X, y = shop[0][:n_rows], shop[1][:n_rows].to_numpy().clip(0, 59) // 15
    queries = np.arange(n_rows) % (n_rows // 10)
    model = woodlot.GradientBoostingRanker(**QUICK).fit(X, y, groups=queries)
    text, scores = words(model, X, y, groups=queries), model.predict(X)
    ndcg = [ndcg_score([2 ** y[queries == q] - 1], [scores[queries == q]]) for q in set(queries)]
    assert f"earns {share(np.mean(ndcg))} of what the best order would" in text
    assert f"NDCG@10 {np.argmin(ndcg) + 1} 10 {min(ndcg):.3f}" in text
    assert "nothing to hold against what came true" in text
    with pytest.raises(ValueError, match="groups"):
        words(model, X, y)


@pytest.mark.parametrize("n_rows", [40, 400])
def test_survival_curves_stand_beside_kaplan_meiers(words, path, shop, n_rows):
    random, X = np.random.default_rng(0), shop[0][:n_rows]
    time = random.exponential(np.exp(-shop[1][:n_rows].to_numpy() / 20))
    event = random.random(n_rows) < 0.7
    y = pl.DataFrame({"event": event, "time": time})
    model = woodlot.GradientBoostingSurvival(min_samples_leaf=3, **QUICK).fit(X, y)
    text = words(model, X, y)
    assert f"first in {share(woodlot.evaluate(model, X, y).metrics['concordance'])} of" in text
    chances_at_time = model.predict_survival(X, time).diagonal()
    assert f" {np.argmax(chances_at_time * event) + 1} " in text.split("lasting longer")[1][:40]

    *_, observed, predicted = unpacked(path, "chart")[0]["marks"]
    riskiest = stats.rankdata(model.predict(X)) - 0.5 >= 0.75 * n_rows
    times = np.array(observed["x"])
    np.testing.assert_allclose(
        predicted["y"], model.predict_survival(X, times)[riskiest].mean(axis=0)
    )
    censored = stats.CensoredData.right_censored(time[riskiest], ~event[riskiest])
    followed = times[times <= time[riskiest].max()]
    np.testing.assert_allclose(
        observed["y"][: len(followed)], stats.ecdf(censored).sf.evaluate(followed)
    )


@pytest.mark.parametrize("n_rows", [40, 300])
def test_each_of_several_quantiles_is_held_to_its_promise(words, shop, n_rows):
    X, y = shop[0][:n_rows], shop[1][:n_rows].to_numpy()
    model = woodlot.GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.8], **QUICK)
    low, high = (y[:, None] <= model.fit(X, y).predict(X)).mean(axis=0)
    text = words(model, X, y)
    assert f"10% {share(low)} 80% {share(high)}" in text
    assert f"a loss of {woodlot.evaluate(model, X, y).metrics['pinball_loss']:#.3g} " in text


@pytest.mark.parametrize("family", ["RandomForest", "GradientBoosting"])
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_each_of_several_targets_or_labels_has_its_figures(words, shop, family, kind):
    X, y = shop[0][:140], pl.DataFrame({"sales": shop[1], "rest": 60 - shop[1] / 2})[:140]
    y = y.select(pl.all() > 42) if kind == "Classifier" else y
    model = getattr(woodlot, family + kind)(**QUICK).fit(X[:40], y[:40])
    assert "Predicting sales, rest" in words(model, X[:40], y[:40])
    text = words(model, X[40:], y[40:])
    for name, part in woodlot.evaluate(model, X[40:], y[40:]).breakdown.items():
        score, baseline = (
            next(iter(figures.values())) for figures in (part.metrics, part.baseline)
        )
        assert f"{name} {score:#.4g} {baseline:#.4g}" in text
    assert text.count("The groups that it finds hardest") == 2


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
def test_a_forest_on_its_own_rows_leads_with_the_out_of_bag_score(words, buyers, family):
    X, y = buyers[1][:300], buyers[2][:300]
    forest = getattr(woodlot, f"{family}Classifier")(n_estimators=30, bootstrap=True, n_jobs=1)
    text = words(forest.fit(X, y), X, y)
    fair, flattering = forest.set_params(oob_score=True).fit(X, y).oob_score_, forest.score(X, y)
    assert fair < flattering
    assert f"Evaluation Out of bag, the model is right for {share(fair)} " in text
    assert f"right answer. {share(fair)} {share(flattering)} " in text
    assert f"It gets {round(300 * (1 - fair))} of 300 rows wrong" in text
    assert ("An extra-trees model" in text) == (family == "ExtraTrees")
    shuffled = words(forest, X[::-1], y[::-1])
    assert shuffled.index(f"out-of-bag score there was {fair:.3f}") < shuffled.index("is right for")


def test_a_forest_with_a_time_is_evaluated_on_later_rows(words, shop):
    forest = woodlot.RandomForestRegressor(**QUICK).fit(*shop, time="day")
    assert "On later rows, the model is off by" in words(forest, *shop)


def test_an_imported_model_has_trees_but_no_training(opened, shop):
    from sklearn.ensemble import GradientBoostingRegressor

    X, y = shop[0].select(pl.col("price").fill_null(0)).to_numpy(), shop[1].to_numpy()
    theirs = GradientBoostingRegressor(n_estimators=3).fit(X, y)
    page = opened(woodlot.import_model(theirs), X, y)
    assert "imported from scikit-learn" in page.text("header")
    assert page.text(".lead strong") == f"{np.abs(y - theirs.predict(X)).mean():#.3g}"
    assert page.text("#tree-view b").startswith("x0 ≤")
    assert "left out: scikit-learn trained the model" in page.text("#how-it-learnt")
