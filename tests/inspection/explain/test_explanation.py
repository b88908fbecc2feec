import calendar
import json
import re
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.special
from inspection.mixed_models import MODELS, answers, fitted, mixed, tax

import woodlot

NEW_CASE = {"Income": 80, "Marital": "Single", "Refund": "No"}


def from_paths(result):
    """Work out the prediction by hand, from only what `to_dict` says."""
    paths = result["paths"]
    values, weights = [p["value"][0] for p in paths], np.array([p["weight"] for p in paths])
    if result["combine"] == "median":
        return np.median(values)
    if result["combine"] == "weighted_median":
        return np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    sums = np.zeros(len(result["base"]))
    for path in paths:
        sums[path["output"] :][: len(path["value"])] += np.multiply(path["value"], path["weight"])
    count = len(paths) if result["combine"] == "mean" else paths[-1]["fold_model"]
    scores = result["base"] + sums / count
    return {
        "identity": scores,
        "exp": np.exp(scores),
        "logistic": scipy.special.expit([-scores[0], scores[0]]),
        "softmax": scipy.special.softmax(scores),
        "softmax_of_twice": scipy.special.softmax(2 * scores),
    }[result["link"]]


def holds(condition, row):
    """Tell whether a condition, read as a person would, is true of a row. None means unknown."""
    pattern = r"(\w+)(?: \((.+?)\))? (≤|>|is not|is|not in|in) (.+?)( or missing)?"
    name, part, verb, text, or_missing = re.fullmatch(pattern, condition).groups()
    value = row[name]
    if part and part.startswith(("count", "mean", "share")):
        return None
    if pd.isna(value):
        return bool(or_missing) or text == "missing"
    if verb.startswith("is"):
        return (text in (str(value), "present")) == (verb == "is")
    if verb.endswith("in"):
        return (value in re.findall(r"t\d+", text)) == (verb == "in")
    if part == "month":
        value, limit = value.month, list(calendar.month_name).index(text)
    elif part == "weekday":
        value, limit = value.weekday(), list(calendar.day_name).index(text)
    elif part:
        value, limit = getattr(value, part.replace(" ", "_")), int(text)
    elif isinstance(value, pd.Timedelta):
        limit = pd.Timedelta(text.lstrip("-")) * (-1 if text[0] == "-" else 1)
    else:
        limit = {pd.Timestamp: pd.Timestamp, time: time.fromisoformat}.get(type(value), float)(text)
    return (value <= limit) == (verb == "≤")


def rows_to_try(X):
    return [0, 1, 2, 3, *(int(X[name].isna().argmax()) for name in ("size", "town", "day"))]


@pytest.mark.parametrize("name", MODELS)
def test_the_paths_add_up_to_the_prediction(name):
    model, X, _ = fitted(name)
    expected, predictions, leaves = answers(model, X), model.predict(X), model.apply(X)
    for row in rows_to_try(X):
        result = woodlot.explain(model, X.iloc[row])
        plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        np.testing.assert_allclose(from_paths(plain), expected[row], rtol=1e-12, atol=1e-12)
        assert result.prediction == predictions[row]
        assert [path.leaf for path in result.paths] == np.ravel(leaves[row]).tolist()
        assert repr(result).startswith("Prediction: ")


@pytest.mark.parametrize("name", ["regression forest", "tuned numbers", "tuned classes"])
def test_every_condition_is_true_of_the_row(name):
    model, X, _ = fitted(name)
    seen = set()
    for row in (X.iloc[i] for i in [*rows_to_try(X), *range(10, 25)]):
        for condition in {c for path in woodlot.explain(model, row).paths for c in path.conditions}:
            assert holds(condition, row) in (True, None), (condition, row)
            seen.add(condition.split()[0])
    assert seen == set(X.columns)


@pytest.mark.parametrize(
    ("low", "high"),
    [(0.12345671, 0.12345679), (1e9, 1e9 + 1e-3), (1e-9, 1.000001e-9), (1e18, 2e18)],
)
def test_a_threshold_has_the_digits_that_the_row_needs(low, high):
    model = woodlot.DecisionTreeClassifier().fit(pd.DataFrame({"x": [low, high]}), [0, 1])
    middle = low + (high - low) / 2
    for x in (low, high, middle, np.nextafter(middle, 0), np.nextafter(middle, np.inf), np.inf):
        [condition] = woodlot.explain(model, {"x": x}).paths[0].conditions
        assert holds(condition, {"x": x}), (condition, x)


def test_a_date_gains_its_time_only_if_the_row_needs_it():
    X = pd.DataFrame({"day": pd.to_datetime(["2024-03-04", "2024-03-05"])})
    model = woodlot.DecisionTreeClassifier().fit(X, [0, 1])
    for day, condition in [
        ("2024-03-04", "day ≤ 2024-03-04"),
        ("2024-03-05", "day > 2024-03-04"),
        ("2024-03-04 09:00", "day ≤ 2024-03-04 12:00:00"),
    ]:
        assert woodlot.explain(model, {"day": day}).paths[0].conditions == (condition,)


def test_the_worked_examples_new_case():
    adaboost = woodlot.AdaBoostClassifier(n_estimators=6).fit(*tax())
    text = repr(woodlot.explain(adaboost, NEW_CASE))
    assert re.search(r"No +4 +2\.6066 .*\nYes +2 +1\.3758", text)
    boosting = woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=2, max_leaf_nodes=3, learning_rate=0.4
    ).fit(*tax())
    text = repr(woodlot.explain(boosting, NEW_CASE))
    assert "Income ≤ 97.5 → Income ≤ 80" in text
    assert "-0.8473 + 0.4 × (-1.4286 - 1.2420) = -1.9155, so p = 0.1284: No." in text


def test_a_row_may_come_in_any_form():
    model = woodlot.RandomForestClassifier(n_estimators=5).fit(*tax())
    cells = list(NEW_CASE.values())
    rows = [
        dict(reversed(NEW_CASE.items())) | {"other": [1, 2]},
        pd.Series(NEW_CASE),
        pd.DataFrame([NEW_CASE]),
        pl.DataFrame([NEW_CASE]),
        pl.DataFrame([NEW_CASE]).to_arrow(),
        cells,
        [cells],
        np.array(cells, object),
    ]
    expected = woodlot.explain(model, NEW_CASE)
    assert (expected.probabilities == model.predict_proba(pd.DataFrame([NEW_CASE]))[0]).all()
    for row in rows:
        assert woodlot.explain(model, row).to_dict() == expected.to_dict()


def test_a_row_of_an_unnamed_table_may_come_in_any_form():
    X = np.random.default_rng(0).normal(size=(30, 3))
    model = woodlot.DecisionTreeRegressor().fit(X, X[:, 1])
    sparse = scipy.sparse.csr_array(X)
    for row in (X[4], pd.Series(X[4]), pl.Series(X[4]), sparse[[4]], sparse[4], tuple(X[4])):
        assert woodlot.explain(model, row).prediction == model.predict(X)[4]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (tax()[0], "one row, but this table has 10"),
        (tax()[0][:0], "one row, but this table has 0"),
        ({"Income": 80, "Marital": "Single"}, "missing the column 'Refund'"),
        (NEW_CASE | {"Income": "lots"}, "'Income'.*'lots'"),
        ([80, "Single"], "has 2 features"),
    ],
)
def test_a_bad_row_is_refused_by_its_fault(row, message):
    with pytest.raises(ValueError, match=message):
        woodlot.explain(woodlot.DecisionTreeClassifier().fit(*tax()), row)


def test_many_trees_print_briefly_and_are_all_kept():
    X, targets = mixed()
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=1000, n_jobs=1)
    result = woodlot.explain(model.fit(X[:40], targets["number"][:40]), X[:1])
    assert len(result.paths) == 1000
    assert len(repr(result).splitlines()) < 40
    assert f"= {model.predict(X[:1])[0]:.4f}." in repr(result)


def test_users_text_stays_text():
    X = pd.DataFrame({"<script>[bold]\x1b": ["<b>", "<b>", "$x_$", "$x_$"]})
    result = woodlot.explain(woodlot.DecisionTreeClassifier().fit(X, list("aabb")), X[:1])
    assert "<script>[bold]\\x1b is <b>" in repr(result)
    assert "<script>" not in result._repr_html_()
    assert "<b>" not in result._repr_html_()
