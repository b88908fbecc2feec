import dataclasses
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inspection import mixed_models, task_models
from scipy import sparse
from scipy.special import logit, softmax

import woodlot
from woodlot.inspection.explain import reasons as module


def loans():
    """Every combination, equally often. A late payment, a loan and no income each add risk."""
    X = pd.DataFrame(
        [
            (late, home, income)
            for late in (0, 3)
            for home in ("own", "rent")
            for income in (9, None)
        ]
        * 10,
        columns=["late", "home", "income"],
    ).assign(same=1.0)
    return X, 4.0 * (X["late"] > 0) + 2.0 * (X["home"] == "rent") + X["income"].isna()


def test_reasons_are_the_columns_that_raised_the_score_in_order_and_no_others():
    X, risk = loans()
    found = woodlot.reasons(woodlot.DecisionTreeRegressor().fit(X, risk), X[:8])
    assert found[7] == ("late is 3", "home is rent", "income is missing")
    assert list(found)[:3] == [(), ("income is missing",), ("home is rent",)]
    np.testing.assert_allclose(found.effects[7], [2, 1, 0.5, np.nan])
    assert found.to_frame().row(1, named=True) == {
        **{
            f"{name}_{k}": None
            for k in (1, 2, 3, 4)
            for name in ("reason", "column", "value", "effect")
        },
        **{"reason_1": "income is missing", "column_1": "income", "effect_1": pytest.approx(0.5)},
    }
    assert "(no column did)" in repr(found)


def test_the_direction_the_names_and_the_number_can_be_chosen():
    X, risk = loans()
    model = woodlot.DecisionTreeRegressor().fit(X, risk.rename("risk"))
    found = woodlot.reasons(model, X, 2, adverse="low", names={"late": "Late payments"})
    assert (found[0], found[7]) == (("Late payments is 0", "home is own"), ())
    assert (found.subject, found.columns[0, 0]) == ("lowered the predicted risk", "late")
    assert woodlot.reasons(model, X, 10**9).phrases.shape == (80, 4)


@pytest.mark.parametrize("kind", ["GradientBoosting", "AdaBoost", "RandomForest", "DecisionTree"])
def test_the_adverse_class_may_be_the_first_or_the_second(kind):
    X, risk = loans()
    params = {"preset": "textbook", "n_estimators": 5} if kind == "GradientBoosting" else {}
    model = getattr(woodlot, f"{kind}Classifier")(**params, n_jobs=1)
    model.fit(X, np.where(risk >= 4, "bad", "good"))
    for_bad, for_good = woodlot.reasons(model, X, 1, adverse="bad"), woodlot.reasons(model, X, 1)
    assert (for_bad[7], for_good[0]) == (("late is 3",), ("late is 0",))
    assert "late is 0" not in for_bad[0]
    assert for_good.subject == "raised the chance of good"


def test_a_column_that_only_rules_out_another_class_is_a_reason():
    X, _ = loans()
    y = np.where(X["late"] > 0, "declined", np.where(X["home"] == "rent", "referred", "accepted"))
    model = woodlot.AdaBoostClassifier(n_estimators=10, n_jobs=1).fit(X, y)
    found = woodlot.reasons(model, X[:8], adverse="referred")
    assert set(found[2]) == {"late is 0", "home is rent"}
    assert woodlot.reasons(model, X[:8])[2] == found[2]

    shap, chances = woodlot.shap_values(model, X[2:3]), model.predict_proba(X[2:3])[0]
    without = softmax(2 * (shap.base_values[0] + shap.values[0].sum(axis=0) - shap.values[0, 0]))
    assert found.effects[2, 1] == pytest.approx(logit(chances[2]) - logit(without[2]))


@pytest.mark.parametrize("name", ["tuned", "poisson", "regression forest"])
def test_effects_are_the_largest_shap_values_whatever_the_other_rows(name, monkeypatch):
    model, X, _ = mixed_models.fitted(name)
    highest = -np.sort(-woodlot.shap_values(model, X).values, axis=1)[:, :4]
    found = woodlot.reasons(model, X)
    np.testing.assert_allclose(found.effects, np.where(highest > 1e-12, highest, np.nan))
    assert set(found.columns.ravel()) <= {*X.columns, None}
    monkeypatch.setattr(module, "_VALUES_AT_ONCE", 100)
    assert list(woodlot.reasons(model, X[100:])) == list(found)[100:]
    assert woodlot.reasons(model, X[:0]).to_frame().schema == found.to_frame().schema


@pytest.mark.parametrize("kind", ["AdaBoost", "RandomForest"])
def test_a_median_of_trees_has_reasons(kind):
    X, risk = loans()
    params = {"aggregation": "median"} if kind == "RandomForest" else {}
    model = getattr(woodlot, f"{kind}Regressor")(**params, n_estimators=5, n_jobs=1).fit(X, risk)
    found = woodlot.reasons(model, X)
    assert (found[0], found[7]) == ((), ("late is 3", "home is rent", "income is missing"))


@pytest.mark.parametrize("name", task_models.MODELS)
def test_every_task_has_reasons(name):
    model, X, _ = task_models.fitted(name)
    outputs = woodlot.describe(model).outputs
    shap = woodlot.shap_values(model, X)
    if outputs:
        with pytest.raises(ValueError, match="Name it with output="):
            woodlot.reasons(model, X)
    found = woodlot.reasons(model, X, 1, output=outputs and outputs[1])
    values = shap.for_output(1).values if outputs else shap.values
    if name == "quantiles":
        middle = (shap.base_values + shap.values.sum(axis=1)).argsort(axis=1)[:, 1]
        values = shap.values[np.arange(len(X)), :, middle]
    names = np.array(shap.feature_names, object)[values.argmax(axis=1)]
    assert found.columns[:, 0].tolist() == np.where(values.max(axis=1) > 0, names, None).tolist()


@pytest.mark.parametrize(
    ("usual", "odd", "words"),
    [
        (1.0, 1 / 3, "is 0.333333"),
        (1.0, 1234567.891, "is 1234567.89"),
        (np.float32(1), np.float32(0.1), "is 0.1"),
        ("$5", "$1,200.50", "is $1200.5"),
        ("5%", "37%", "is 37%"),
        (False, True, "is true"),
        (date(2020, 1, 1), date(2024, 3, 9), "is 2024-03-09"),
        (timedelta(1), timedelta(90), "is 90 days"),
        ("Ely", "Smith, {J}", "is Smith, {J}"),
        ("Ely", None, "is missing"),
    ],
)
def test_a_value_is_written_as_the_user_would_write_it(usual, odd, words):
    X = pd.DataFrame({"it": [usual, odd] * 20})
    model = woodlot.DecisionTreeRegressor().fit(X, [0, 1] * 20)
    assert list(woodlot.reasons(model, X[:2])) == [(), (f"it {words}",)]


def test_a_new_category_keeps_its_name_and_a_text_is_quoted():
    X = pl.DataFrame({"town": ["Ely", None] * 20})
    model = woodlot.DecisionTreeRegressor().fit(X, [0, 1] * 20)
    found = woodlot.reasons(model, pl.DataFrame({"town": ["Ely", "Bath", None]}))
    assert found.phrases[1:, 0].tolist() == [
        "town is Bath, which is not a known value",
        "town is missing",
    ]
    model, X, _ = task_models.fitted("text")
    row = X[X["review"].str.contains("stale")][:1]
    assert f'review says "{row["review"].item()}"' in woodlot.reasons(model, row, adverse="bad")[0]


def test_a_sparse_matrix_has_the_reasons_of_its_dense_copy_and_an_offset_is_none():
    rng = np.random.default_rng(0)
    X, offset = rng.integers(3, size=(99, 5)) * 1.0, rng.normal(size=99)
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=3, n_jobs=1)
    model.fit(X, X[:, 3] + offset, offset=offset)
    found = woodlot.reasons(model, sparse.csr_array(X), offset=offset)
    assert list(found) == list(woodlot.reasons(model, X, offset=offset + 9))
    assert {phrases[0] for phrases, x in zip(found, X, strict=True) if x[3] == 2} == {"x3 is 2"}


def test_the_result_is_frozen_and_escapes_the_users_text():
    X = pd.DataFrame({"<b>": ["a", "\x1b[2J"] * 20})
    found = woodlot.reasons(woodlot.DecisionTreeRegressor().fit(X, [0, 1] * 20), X)
    assert "\x1b" not in repr(found)
    assert "&lt;b&gt; is" in found._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.subject = ""
    with pytest.raises(ValueError, match="read-only"):
        found.phrases[0, 0] = ""


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("tuned", {"n": 0}, "n must be a whole number"),
        ("tuned", {"adverse": "bad"}, "not among the classes"),
        ("poisson", {"adverse": "bad"}, "'high' or 'low'"),
        ("poisson", {"output": 0}, "output is for a model of several"),
        ("poisson", {"names": {"sise": "Size"}}, "Is 'size' meant"),
        ("poisson", {"names": ["Size"]}, "names must be a dict"),
    ],
)
def test_a_wrong_argument_is_named(name, arguments, message):
    model, X, _ = mixed_models.fitted(name)
    with pytest.raises(ValueError, match=message):
        woodlot.reasons(model, X, **arguments)
