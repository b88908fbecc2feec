import warnings
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import woodlot
from woodlot import CausalForest
from woodlot.algorithms.forest import Forest
from woodlot.data.targets.treatments import control_and_treated
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import config_of, model_of
from woodlot.estimators.causal import doubly_robust_scores
from woodlot.fit import OneMachine, prepare
from woodlot.metrics.qini import QiniCurve


def study(n_rows=2000, seed=0, confounding=1.0):
    """The ill are treated more often and do worse. The treatment adds 2 in the north, else 0."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "illness": rng.standard_normal(n_rows),
            "region": rng.choice(["north", "south"], n_rows),
            "noise": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows)),
        }
    )
    treated = rng.random(n_rows) < expit(confounding * X["illness"])
    effects = 2.0 * (X["region"] == "north")
    y = effects * treated - 2 * X["illness"] + rng.standard_normal(n_rows)
    return X.assign(drug=treated), y.to_numpy(), effects.to_numpy()


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = study()
    return CausalForest().fit(X, y, treatment="drug")


def small(X, y, treatment="drug", groups=None, sample_weight=None, **params):
    forest = CausalForest(**{"n_estimators": 16} | params)
    return forest.fit(X, y, sample_weight, treatment=treatment, groups=groups)


def test_it_finds_whom_the_treatment_helps_despite_confounding(fitted):
    X, y, effects = study(seed=1)
    assert y[X["drug"]].mean() - y[~X["drug"]].mean() < -0.4
    assert np.sqrt(np.mean((fitted.predict(X) - effects) ** 2)) < 0.25
    estimate, standard_error = fitted.average_effect_
    assert abs(estimate - 1) < 2.5 * standard_error
    # The least possible variance is that of the effects, plus the mean of 1 / (e (1 − e)).
    assert standard_error == pytest.approx(np.sqrt((1 + 2 + 2 * np.exp(0.5)) / 2000), rel=0.2)


def test_intervals_hold_the_effects_and_exclude_the_other(fitted):
    X, _, effects = study(500, seed=1)
    lower, upper = fitted.predict_interval(X).T
    assert np.mean((lower <= effects) & (effects <= upper)) > 0.9
    assert np.mean((lower <= 2 - effects) & (2 - effects <= upper)) < 0.02
    narrow = np.diff(fitted.predict_interval(X, 0.5))[:, 0]
    np.testing.assert_allclose(narrow / (upper - lower), 0.67449 / 1.95996, rtol=1e-4)


def test_each_row_either_splits_or_estimates():
    """A row's outcome may move a tree's splits or its leaves' values, but no tree has both."""
    X, y, _ = study(100)
    workers = OneMachine(FitArguments(X, y, treatment="drug"))
    job = prepare(config_of(CausalForest(1, min_samples_leaf=2)), workers)
    data, settings = workers.dataset(job), job.plan.method.settings

    def tree_of(values):
        forest = Forest(settings, data, terms=np.column_stack([values, np.full(100, 0.25)]))
        return forest.model(list(forest.rounds())).fold_models[0].trees

    values = np.random.default_rng(0).standard_normal(100)
    values -= values.mean()
    before, roles = tree_of(values), []
    drawn = Forest(settings, data, terms=np.ones((100, 2))).bootstrap.sample(0).counts() > 0
    spare = np.flatnonzero(~drawn)[0]  # It keeps the overall effect as it was.
    for row in np.flatnonzero(drawn):
        after = tree_of(values + 50 * (np.arange(100) == row) - 50 * (np.arange(100) == spare))
        moves_splits = not np.allclose(after.gain, before.gain, rtol=1e-6)
        mean_before, mean_after = (np.abs(t.values).max() for t in (before, after))
        roles.append((moves_splits, mean_after > mean_before + 5))
    assert drawn.sum() == 50
    assert set(roles) == {(True, False), (False, True)}


def test_runs_of_trees_share_a_half_of_the_groups():
    X, y, _ = study(400)
    groups = np.arange(400) // 4
    samples = small(X, y, groups=groups, max_samples=0.25).estimators_samples_
    assert all(len(rows) == 100 and len(set(groups[rows])) == 25 for rows in samples)
    halves = [set(groups[np.concatenate(samples[k : k + 4])]) for k in range(0, 16, 4)]
    assert all(40 < len(half) <= 50 for half in halves)
    assert len(set.union(*halves)) > 80


@pytest.mark.filterwarnings("error")
def test_copies_in_one_group_do_not_narrow_the_error():
    X, y, _ = study(400, confounding=0)
    alone = small(X, y).average_effect_.standard_error
    rows = np.arange(1600) % 400
    copied = small(X.iloc[rows].reset_index(drop=True), y[rows], groups=rows)
    assert copied.average_effect_.standard_error == pytest.approx(alone, rel=0.25)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_fresh_outcomes", [False, True])
def test_copies_are_grouped_unasked(has_fresh_outcomes):
    rng = np.random.default_rng(0)
    X, treated, rows = rng.standard_normal((200, 4)), rng.random(200) < 0.5, np.arange(600) % 200
    y = treated + rng.standard_normal(200)
    outcomes = y[rows] + has_fresh_outcomes * 0.2 * rng.standard_normal(600)
    estimate, standard_error = small(X[rows], outcomes, treated[rows]).average_effect_
    assert estimate == pytest.approx(y[treated].mean() - y[~treated].mean(), abs=0.1)
    assert standard_error == pytest.approx(np.sqrt(4 / 200), rel=0.15)


def test_a_treatment_of_whole_shops_needs_enough_groups():
    rng = np.random.default_rng(0)
    shops = np.arange(400) // 10
    X = pd.DataFrame({"area": rng.random(40)[shops], "age": rng.random(400)})
    y = rng.standard_normal(400)
    with pytest.raises(ValueError, match=r"too little overlap.*Pass groups="):
        small(X, y, shops % 2)
    with pytest.raises(ValueError, match="is True in only 2 groups"):
        small(X, y, shops < 2, groups=shops)
    with pytest.warns(UserWarning, match="is True in only 6 groups"):
        small(X, y, shops < 6, groups=shops)


def test_an_arm_with_hardly_an_event_is_warned_of():
    X, _, _ = study(300, confounding=0)
    bought = ~X["drug"] & (X.index % 5 == 0)
    bought[X["drug"].idxmax()] = True
    with pytest.warns(UserWarning, match="is 0 in all but 1 of the rows with the treatment True"):
        small(X, bought.to_numpy())


def test_an_outcome_among_the_columns_is_refused_or_warned_of():
    X, y, _ = study(200, confounding=0)
    X["spend"] = np.exp(y)
    with pytest.raises(ValueError, match="outcome 'spend' is also a column of X"):
        small(X, X["spend"])
    with pytest.warns(UserWarning, match="'spend' all but decides the outcome"):
        small(X.assign(spend=y > 0), y > 0)
    with warnings.catch_warnings(action="error"):  # An earlier measurement may have its name.
        small(X.assign(spend=X["illness"]), pd.Series(y, name="spend"))


def test_weights_choose_the_population():
    X, y, _ = study(1500, confounding=0)
    forest = small(X, y, sample_weight=np.where(X["region"] == "north", 9.0, 1.0))
    estimate, standard_error = forest.average_effect_
    assert abs(estimate - 1.8) < 2.5 * standard_error < 0.3


@pytest.mark.parametrize(
    "values",
    [
        *[(0, 1), (1.0, 2.5), ("no", "yes"), ("Placebo", "Drug"), ("not treated", "Treated")],
        *[("old", "new"), ("No E-Mail", "Mens E-Mail"), ("control_group", "10% off")],
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_the_treated_value_is_recognised(values):
    X, y, _ = study(60, confounding=0)
    forest = small(X.drop(columns="drug"), y, [values[k] for k in X["drug"]], n_estimators=2)
    assert forest.treatments_ == values
    assert forest.average_effect_ == small(X, y, n_estimators=2).average_effect_


@pytest.mark.parametrize(
    ("control", "treated"),
    [
        ("standard", "10% off"),
        ("treatment as usual", "CBT"),
        ("standard", "tight control"),
        ("new treatment", "treatment"),
        ("arm 1", "arm 2"),
        ("N", "S"),
        (1, 2),
    ],
)
def test_an_order_that_is_not_plain_is_called_a_guess(control, treated):
    with pytest.warns(UserWarning, match="which is a guess"):
        assert control_and_treated([treated, control], None, "treatment") == (control, treated)


def test_labels_that_say_nothing_are_named_in_a_warning():
    X, y, _ = study(200, confounding=0)
    X["drug"] = np.where(X["drug"], "A", "B")
    with pytest.warns(UserWarning, match="effect is that of 'B' against 'A'"):
        guessed = small(X, y)
    assert guessed.average_effect_[0] < 0 < small(X, y, treated="A").average_effect_[0]
    with pytest.raises(ValueError, match="treated is 'C', but the treatment's values are"):
        small(X, y, treated="C")


@pytest.mark.parametrize("is_everywhere", [True, False])
def test_too_little_overlap_is_refused(is_everywhere):
    X, y, _ = study(1000, confounding=0)
    X["drug"] = X["illness"] > 0 if is_everywhere else X["drug"] & (X["region"] == "north")
    cause = "illness" if is_everywhere else "region"
    with pytest.raises(ValueError, match=f"too little overlap.*because of '{cause}'"):
        small(X, y)


def test_a_rare_random_treatment_has_enough_overlap():
    X, y, _ = study(3000, confounding=0)
    rows = ~X["drug"] | (np.arange(3000) < 60)
    estimate, standard_error = small(X[rows], y[rows]).average_effect_
    assert abs(estimate - 1) < 2.5 * standard_error


@pytest.mark.parametrize(
    ("treatment", "message"),
    [
        (None, "needs treatment="),
        ("drugs", "Is 'drug' meant"),
        (np.ones(100), "is 1 in every row"),
        (np.arange(100) % 3, "must have two values, but it has 3"),
        (np.where(np.arange(100) == 7, np.nan, np.arange(100) % 2), "first in row 7"),
        (np.arange(100) < 3, "is True in only 3 rows"),
        (np.arange(99) % 2, "99"),
        ((np.arange(100) % 2).astype("datetime64[D]"), "holds dates or times"),
        ([date(2020, 1, 1 + k % 2) for k in range(100)], "holds dates or times"),
    ],
)
def test_a_bad_treatment_is_refused(treatment, message):
    with pytest.raises(ValueError, match=message):
        small(*study(100)[:2], treatment)


def test_the_forest_is_the_same_however_it_is_made(tmp_path, monkeypatch):
    X, y, _ = study(300)
    order = np.argsort(X["drug"], kind="stable")  # The first pieces have no treated row.
    X, y = X.iloc[order].reset_index(drop=True), y[order]
    first = small(X, y, n_jobs=1)
    first.save(tmp_path / "m.woodlot")
    monkeypatch.setattr("woodlot.data.reading.stored.MOST_PIECE_ROWS", 70)
    lazy = pl.from_pandas(X.assign(y=y)).lazy()
    as_array = small(X.drop(columns="drug"), y, X["drug"], n_jobs=2)
    for forest in woodlot.load(tmp_path / "m.woodlot"), small(lazy, "y"), as_array:
        np.testing.assert_array_equal(forest.predict_interval(X), first.predict_interval(X))
        assert forest.average_effect_ == first.average_effect_
        assert forest.treatments_ == (False, True)
    assert "drug" not in model_of(first).schema.names


def test_doubly_robust_scores_average_to_each_regions_effect(fitted):
    X, y, effects = study(seed=2)
    scores = doubly_robust_scores(fitted, FitArguments(X, y)).targets.y
    assert scores[effects == 2].mean() == pytest.approx(2, abs=0.25)
    assert scores[effects == 0].mean() == pytest.approx(0, abs=0.25)


def test_the_qini_curve_by_hand():
    curve = QiniCurve.of(np.array([0.0, 4, 1, 3]), np.array([1.0, 9, 5, 5]), np.ones(4))
    np.testing.assert_allclose(curve.shares, [0, 0.25, 0.75, 1])
    np.testing.assert_allclose(curve.gains, [0, 1, 2, 2])
    assert curve.coefficient() == pytest.approx(0.375)


def test_explanations_name_the_column_that_changes_the_effect(fitted):
    X, y, _ = study(50, seed=1)
    explanation = woodlot.explain(fitted, X[:1])
    assert next(iter(explanation.contributions)) == "region"
    assert "of the treatment True, against False" in str(explanation)
    shap = woodlot.shap_values(fitted, X)
    np.testing.assert_allclose(shap.values.sum(axis=1) + shap.base_values, fitted.predict(X))
    description = woodlot.describe(fitted)
    assert description.average_effect == fitted.average_effect_
    assert "average effect of True against False" in str(description)
    with pytest.raises(ValueError, match="treatment effects has no trace"):
        woodlot.trace(fitted, X, y)


def test_shuffling_the_deciding_column_lowers_the_qini_coefficient(fitted):
    X, y, _ = study(600, seed=3)
    found = woodlot.importance(fitted, X, y, n_repeats=2)
    rises = dict(zip(found.feature_names, found.values, strict=True))
    # The north gains 1 more than the average, so the curve peaks at a half and its area is 0.25.
    assert rises["region"] == pytest.approx(0.25, abs=0.08)
    assert abs(rises["noise"]) < 0.03
    assert not found.like_training
