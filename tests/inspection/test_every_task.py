import json

import numpy as np
import pytest
from inspection.task_models import MODELS, N_ROWS, QUERIES, answers, fitted, rows
from scipy.special import expit
from sklearn import metrics

import woodlot
from woodlot.estimators.base import predictor_of
from woodlot.inspection.evaluate.coverage import interval_coverage
from woodlot.inspection.evaluate.scored_rows import score_rows

WEIGHTS = np.random.default_rng(0).integers(3, size=N_ROWS)
every_model = pytest.mark.parametrize("name", MODELS)


def as_json(result):
    return json.loads(json.dumps(result.to_dict(), allow_nan=False))


@every_model
def test_evaluate_finds_it_better_than_its_baseline_and_knows_its_training_rows(name):
    model, X, y = fitted(name)
    result = woodlot.evaluate(model, X, y)
    loss, baseline = result.metrics[result.loss], result.baseline[result.loss]
    assert (loss > baseline) == result.greater_is_better
    assert "no better" not in repr(result)
    assert not as_json(result)["like_training"]
    old_X, targets = rows()
    assert woodlot.evaluate(
        model, old_X.assign(query=QUERIES), targets[MODELS[name][1]]
    ).like_training


@pytest.mark.parametrize("name", ["targets", "forest of targets"])
def test_each_target_has_scikit_learns_metrics_and_its_own_intervals(name):
    model, X, y = fitted(name)
    result = woodlot.evaluate(model, X, y[["cost", "price"]], WEIGHTS)
    assert result.metrics["r2"] == pytest.approx(model.score(X, y, WEIGHTS))
    scored = score_rows(predictor_of(model), X, y, None)
    for k, column in enumerate(y):
        part, mean = result.breakdown[column], np.full(N_ROWS, rows()[1]["numbers"][column].mean())
        for figures, guess in ((part.metrics, model.predict(X)[:, k]), (part.baseline, mean)):
            rmse = metrics.root_mean_squared_error(y[column], guess, sample_weight=WEIGHTS)
            assert figures["rmse"] == pytest.approx(rmse)
        held = y[column].between(*model.predict_interval(X, 0.8)[:, k].T).mean()
        assert interval_coverage(predictor_of(model), scored, k)[0.8] == held


@pytest.mark.parametrize("name", ["labels", "forest of labels"])
def test_each_label_has_scikit_learns_metrics_and_its_own_thresholds(name):
    model, X, y = fitted(name)
    p, how = answers(model, X), {"sample_weight": WEIGHTS}
    result = woodlot.evaluate(model, X, y, WEIGHTS, threshold=0.3)
    assert result.metrics["f1"] == pytest.approx(
        metrics.f1_score(y, p >= 0.3, average="macro", **how)
    )
    for k, column in enumerate(y):
        figures = result.breakdown[column].metrics
        assert figures["roc_auc"] == pytest.approx(metrics.roc_auc_score(y[column], p[:, k], **how))
        point = woodlot.thresholds(model, X, y, WEIGHTS, pos_label=column).at(0.3)
        assert point.recall == pytest.approx(figures["recall"])


def test_each_quantile_has_its_pinball_loss_and_its_share_below():
    model, X, y = fitted("quantiles")
    result = woodlot.evaluate(model, X, y, WEIGHTS)
    for q, guess in zip((0.1, 0.5, 0.9), model.predict(X).T, strict=True):
        assert result.breakdown[f"quantile {q}"].metrics == pytest.approx(
            {
                "pinball_loss": metrics.mean_pinball_loss(y, guess, alpha=q, sample_weight=WEIGHTS),
                "share_below": np.average(y <= guess, weights=WEIGHTS),
            }
        )


def test_a_ranker_is_scored_by_query_against_a_random_order():
    model, X, y = fitted("ranking")
    result = woodlot.evaluate(model, X, y)
    gains, scores = (array.reshape(-1, 40).T for array in (2.0**y - 1, model.predict(X)))
    assert result.metrics["ndcg"] == pytest.approx(metrics.ndcg_score(gains, scores))
    assert result.baseline["ndcg"] == pytest.approx(metrics.ndcg_score(gains, 0 * scores))
    bare = X.drop(columns="query")
    assert woodlot.evaluate(model, bare, y, groups=QUERIES).metrics == result.metrics
    with pytest.raises(ValueError, match="'query'"):
        woodlot.evaluate(model, bare, y)
    sample = score_rows(predictor_of(model), X, y, None, max_rows=100)
    assert set(np.unique(QUERIES[sample.rows], return_counts=True)[1]) == {10}


def test_without_censoring_the_brier_score_is_the_plain_one():
    model, X, y = fitted("survival")
    y = y.assign(died=True)
    result = woodlot.evaluate(model, X, y, times=[2, 0.5])
    for moment in (0.5, 2):
        lasted, part = y["years"] > moment, result.breakdown[str(moment)]
        plain = metrics.brier_score_loss(lasted, model.predict_survival(X, moment))
        assert part.metrics["brier_score"] == pytest.approx(plain)
        assert part.baseline["brier_score"] == pytest.approx(lasted.var(ddof=0))
    assert (result.metrics["concordance"], result.baseline["concordance"]) == (
        model.score(X, y),
        0.5,
    )
    with pytest.raises(ValueError, match="times must"):
        woodlot.evaluate(model, X, y, times=[1e6])


@every_model
def test_describe_names_the_task_and_the_column_that_is_read_as_words(name):
    result = woodlot.describe(fitted(name)[0])
    aims = {
        "text": "a class",
        "ranking": "ranks",
        "survival": "log risk",
        "quantiles": "quantile 0.9",
    }
    aims["distribution"] = "the distribution of price"
    assert aims.get(name, "cheap, large" if "labels" in name else "price, cost") in repr(result)
    assert (result.columns[1].kind, "read as words" in repr(result)) == ("text", True)
    assert "text_features" not in as_json(result)["chosen"]


@every_model
def test_explain_adds_up_to_the_prediction_and_names_the_word(name):
    model, X, _ = fitted(name)
    row = X[X["review"].str.contains("stale") & (X["size"].abs() < 0.3)][:1]
    result = woodlot.explain(model, row)
    np.testing.assert_array_equal(result.prediction, model.predict(row)[0])
    total = sum(path.weight * np.array(path.value) for path in result.paths)
    n_sums = 6 if "forest" in name else 2
    np.testing.assert_allclose(result.base + total / n_sums, result.scores)
    assert 'review contains "stale"' in repr(result)
    assert as_json(result)["words"]['review contains "stale"']


def test_a_words_effect_is_that_of_leaving_it_out():
    X, targets = rows()
    model = woodlot.DecisionTreeRegressor(max_depth=2).fit(X, targets["number"])
    row = X[:1].assign(review="stale")
    effect = model.predict(row)[0] - model.predict(row.assign(review=""))[0]
    assert woodlot.explain(model, row).words == {'review contains "stale"': pytest.approx(effect)}


@every_model
def test_shap_values_and_interactions_add_up_to_the_raw_scores(name):
    model, X, _ = fitted(name)
    result, pairs = (woodlot.shap_values(model, X, interactions=flag) for flag in (False, True))
    total, expected = result.base_values + result.values.sum(axis=1), answers(model, X)
    total = {"text": expit, "labels": expit, "quantiles": np.sort}.get(name, np.asarray)(total)
    np.testing.assert_allclose(total, expected[:, 1] if name == "text" else expected, atol=1e-9)
    np.testing.assert_allclose(pairs.values.sum(axis=2), result.values, atol=1e-9)
    assert "review" in repr(result)
    assert "review" in repr(pairs)
    if result.outputs:
        np.testing.assert_array_equal(
            result.for_output(result.outputs[1]).values, result.values[..., 1]
        )


@every_model
@pytest.mark.parametrize("method", ["permutation", "shap", "gain"])
def test_importance_credits_the_text_column_and_not_the_noise(name, method):
    size, review, noise = woodlot.importance(*fitted(name), method=method, n_repeats=1).values
    assert min(size, review) > 2 * abs(noise)


@every_model
def test_partial_dependence_equals_changing_the_users_own_columns(name):
    model, X, _ = fitted(name)
    result = woodlot.partial_dependence(model, X, "size", n_points=2)
    expected = [answers(model, X.assign(size=value)).mean(axis=0) for value in result.grid]
    np.testing.assert_allclose(result.average, expected)
    assert result.measure in repr(result)
    # A lone word forms no pair with the rest of a text.
    pair = woodlot.partial_dependence(
        model, X.assign(review=["stale", ""] * 200), ("review", "size"), n_points=2
    )
    assert pair.labels[0] == ["as written", 'contains "stale"']
    changed = X.assign(review="stale", size=pair.grid[1][0])
    np.testing.assert_allclose(pair.average[1, 0], answers(model, changed).mean(axis=0))


def test_several_quantiles_share_one_offset():
    X, targets = rows()
    model = woodlot.GradientBoostingRegressor(quantile=[0.2, 0.8], n_estimators=2, n_jobs=1)
    model.fit(X, targets["number"], offset="noise")
    result, values = woodlot.explain(model, X[:1]), woodlot.shap_values(model, X[:1])
    np.testing.assert_allclose(result.prediction, model.predict(X[:1])[0])
    total = values.base_values + values.offset + values.values.sum(axis=1)
    np.testing.assert_allclose(total[0], result.scores)
    assert "offset" in repr(result)
    assert "(offset)" in repr(values.for_output(0.8))
    assert "offset plus" in repr(woodlot.evaluate(model, X, targets["number"]))


@pytest.mark.parametrize("name", ["ranking", "survival", "quantiles"])
def test_a_scorer_is_refused_where_none_fits(name):
    with pytest.raises(ValueError, match=f"scoring is not for {name}"):
        woodlot.importance(*fitted(name), scoring="r2")
