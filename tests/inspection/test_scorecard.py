"""A scorecard, added up by hand from its words and from its file."""

import calendar
import math
import re
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.inspection.scorecard import building

QUICK = {"preset": "additive", "learning_rate": 0.3, "n_iter_no_change": 5, "blend": None}
QUICK |= {"n_folds": 5}


def loans(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    hours = pd.to_timedelta(rng.integers(0, 900 * 24, n_rows), "h")
    X = pd.DataFrame(
        {
            "income": rng.lognormal(12, 1, n_rows).round(2),
            "share": rng.random(n_rows).round(4),
            "=home": rng.choice(["=1+1", "own", "rent", None], n_rows),
            "grade": pd.Categorical(rng.choice(list("CAB"), n_rows), list("CBA"), ordered=True),
            "opened": pd.Timestamp("2020-01-01") + hours,
            "joint": rng.random(n_rows) < 0.5,
        }
    )
    score = np.log(X["income"]) - 12 + X["grade"].cat.codes + (X["=home"] == "own") - 2
    score += 4 * (X["share"] - 0.5) * (2 * X["joint"] - 1) + (X["opened"].dt.day_of_week > 4)
    score += np.sin(X["opened"].dt.hour / 4)
    X.loc[::10, "income"] = np.nan
    return X, np.where(score + rng.logistic(size=n_rows) > 0, "good", "bad")


@pytest.fixture(scope="module")
def model():
    return Classifier(**QUICK, monotonic_cst={"grade": 1}, n_interactions=2).fit(*loans(3000))


def value_of(row, name):
    """Return a row's value of a column, or of a part of its date."""
    if name in row:
        return row[name]
    date = row["opened"]
    return {
        "month": calendar.month_name[date.month],
        "weekday": calendar.day_name[date.day_of_week],
        "day": date.day,
        "day of year": date.day_of_year,
        "hour": date.time(),
    }[name.removeprefix("opened (")[:-1]]


def applies(words, value):
    """Read a line's words, as a clerk would."""
    if words.startswith("missing"):
        return pd.isna(value) or value == "boat"
    limits = re.fullmatch(r"(?:over (.+?))?(?:, )?(?:up to (.+))?", words)
    if pd.isna(value) or not limits:
        return str(value) in words.split(", ")
    read = {pd.Timestamp: pd.Timestamp, time: time.fromisoformat}.get(type(value), float)
    low, high = limits.groups()
    return (low is None or value > read(low)) and (high is None or value <= read(high))


def by_hand(lines, row):
    total, by_term = lines[0]["points"], {}
    for line in lines[1:]:
        sides = [(line[f"{p}column"], line[f"{p}values"]) for p in ("", "second_")]
        found = by_term.setdefault((sides[0][0], sides[1][0]), [])
        if all(applies(words, value_of(row, name)) for name, words in sides if name):
            found.append(line["points"])
    assert all(len(found) == 1 or (second and not found) for (_, second), found in by_term.items())
    return total + sum(map(sum, by_term.values()))


def test_the_words_of_the_written_sheet_add_up_to_the_raw_score(model, tmp_path):
    woodlot.scorecard(model).write(tmp_path / "card.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "card.xlsx").active
    assert all(cell.data_type != "f" for row in sheet.iter_rows() for cell in row)
    header, *cells = sheet.values
    lines = [dict(zip(header, each, strict=True)) for each in cells]
    assert lines[0]["values"] == "The total is the log-odds that the class is “good”."
    assert {"=home", "grade", "opened (weekday)", "opened (hour)"} <= {x["column"] for x in lines}
    assert ("share", "joint") in {(line["column"], line["second_column"]) for line in lines}

    X, _ = loans(60, seed=1)
    X.loc[:4, "=home"], X.loc[5:9, "share"] = "boat", np.nan
    limits = re.findall(
        r"up to ([\d.]+)", str([x["values"] for x in lines if x["column"] == "income"])
    )
    X.loc[20 : 19 + len(limits[:40]), "income"] = np.round(list(map(float, limits[:40])), 2)
    totals = [by_hand(lines, row) for row in X.to_dict("records")]
    assert_allclose(totals, model.decision_function(X), rtol=0, atol=1e-9)
    assert_allclose(woodlot.scorecard(model).predict_raw(X), totals, rtol=0, atol=1e-9)


def test_the_shares_are_those_of_the_training_rows_or_of_the_rows_given(model):
    for X, given in (loans(3000)[0], None), (loans(200, seed=1)[0],) * 2:
        lines = woodlot.scorecard(model, given).to_frame().to_pandas()
        income = lines[lines["column"] == "income"]
        counted = pd.cut(X["income"], [-np.inf, *income["up_to"].dropna(), np.inf])
        assert_allclose(income["share"], counted.value_counts(sort=False, dropna=False) / len(X))
        assert_allclose(lines.groupby(["column", "second_column"], dropna=False)["share"].sum(), 1)


@pytest.mark.parametrize(("adverse", "safe"), [("bad", 1), ("good", 0)])
def test_scaled_points_double_the_odds_against_the_adverse_class(model, adverse, safe):
    X, _ = loans(100, seed=1)
    scale = {"points_to_double": 40, "adverse": adverse, "base_points": 500, "base_odds": 10}
    card, chances = woodlot.scorecard(model, **scale), model.predict_proba(X)
    expected = 500 + 40 * np.log2(chances[:, safe] / chances[:, 1 - safe] / 10)
    assert_allclose(card.predict_points(X), expected)
    assert_allclose(card.predict_raw(X), model.decision_function(X), atol=1e-9)
    assert f"500 means odds of 10 to 1 against “{adverse}”" in repr(card)

    whole = woodlot.scorecard(model, **scale, decimals=0).predict_points(X)
    assert (whole % 1 == 0).all()
    assert 0 < abs(whole - expected).max() <= (len(card.terms) + 1) / 2


def test_a_calibration_and_refitted_leaves_change_the_points_but_not_the_lines():
    X, y = loans(600, seed=2)
    y[:200] = "bad"
    plain = Classifier(**QUICK, n_interactions=0).fit(*loans(500))
    before = woodlot.scorecard(plain)
    for changed in plain.refit_leaves(X, y, decay=0.5), plain.calibrate(X, y):
        card = woodlot.scorecard(changed)
        assert_allclose(card.predict_raw(X), changed.decision_function(X), atol=1e-9)
        assert card.predict_raw(X).mean() < before.predict_raw(X).mean() - 0.1
        assert sorted(card.to_frame()["values"]) == sorted(before.to_frame()["values"])


def test_the_reasons_are_the_lowest_lines_and_the_shares_ignore_class_weights():
    X, y = loans(600)
    X = X[["income", "grade", "share"]]
    model = Classifier(**QUICK, n_interactions=0, class_weight={"bad": 4, "good": 1}).fit(X, y)
    lines = woodlot.scorecard(model).to_frame().to_dicts()[1:]
    found = woodlot.reasons(model, X[:40], n=3, adverse="bad").to_frame()
    for row, given in zip(X[:40].to_dict("records"), found.to_dicts(), strict=True):
        own = [line for line in lines if applies(line["values"], row[line["column"]])]
        lowest = sorted((line["points"], line["column"]) for line in own if line["points"] < 0)
        assert [name for _, name in lowest] == [
            *filter(None, (given[f"column_{k}"] for k in "123"))
        ]
    [missing] = (x["share"] for x in lines if (x["column"], x["values"]) == ("income", "missing"))
    assert missing == 0.1


def test_limits_are_round_numbers_and_plain_dates_are_days():
    steps, days = np.arange(400) % 40, np.arange(400) // 200
    X = pd.DataFrame({"x": np.round(steps * 0.02, 2), "day": pd.to_datetime(days, unit="D")})
    with pytest.warns(UserWarning, match="leans on the date"):
        model = Regressor(**QUICK, n_interactions=0).fit(X, steps + 50 * days)
    terms = {term.name: term.labels[0] for term in woodlot.scorecard(model).terms}
    assert "over 0.21, up to 0.23" in terms["x"]
    assert not re.search(r"\d{4}", str(terms["x"]))
    assert terms["day"] == ["missing", "up to 1970-01-01", "over 1970-01-01"]


def test_fold_models_of_stumps_have_a_scorecard_whose_shares_need_rows():
    X, y = loans(300)
    X = X[["income", "=home", "joint"]]
    stumps = Classifier(max_depth=1, n_estimators=20, n_folds=3).fit(X, y)
    card = woodlot.scorecard(stumps)
    assert_allclose(card.predict_raw(X), stumps.decision_function(X), atol=1e-9)
    assert card.to_frame()["share"][1:].is_null().all()
    assert woodlot.scorecard(stumps, X).to_frame()["share"].null_count() == 0


def test_a_long_list_of_categories_goes_on_in_further_lines_of_a_sheet(tmp_path):
    names = np.repeat([f"{k} {'x' * 150}" for k in range(600)], 10)
    y = np.repeat(np.arange(600) % 2, 10) + 0.0
    model = Regressor(**QUICK, categorical_features=["shop"]).fit(pd.DataFrame({"shop": names}), y)
    woodlot.scorecard(model).write(tmp_path / "card.xlsx")
    lines = pd.read_excel(tmp_path / "card.xlsx", engine="openpyxl")[1:-1]
    assert sorted(", ".join(lines["values"]).split(", ")) == sorted(set(names))
    assert lines["share"].sum() == pytest.approx(1)


def test_a_model_that_is_no_such_table_is_refused_with_the_way_out(model, monkeypatch):
    X, y = loans(300)
    X["shop"] = np.where(y == "good", np.arange(300) % 10, 10 + np.arange(300) % 10).astype(str)
    encoded = Classifier(max_depth=1, n_estimators=5, categorical_features=["shop"])
    for other, cause in [
        (woodlot.RandomForestClassifier(n_estimators=2).fit(X, y), "not gradient boosting"),
        (Classifier(n_estimators=5).fit(X.drop(columns="shop"), y), "not additive"),
        (encoded.fit(X[["shop"]], y), "target encoding"),
    ]:
        with pytest.raises(ValueError, match=f"{cause}.*preset='additive'"):
            woodlot.scorecard(other)
    monkeypatch.setattr(building, "_MOST_CELLS", 3)
    with pytest.raises(ValueError, match="lower n_interactions"):
        woodlot.scorecard(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points_to_double": 20}, r"Name it with adverse, as one of \['bad', 'good'\]"),
        ({"adverse": "bad"}, "need points_to_double"),
        ({"base_points": 700}, "need points_to_double"),
        ({"points_to_double": 20, "adverse": "ugly"}, "'ugly' is not among the classes"),
        ({"points_to_double": 0, "adverse": "bad"}, "points_to_double must be a positive"),
        ({"points_to_double": 1, "adverse": "bad", "base_points": math.nan}, "must be a finite"),
        ({"decimals": -1}, "decimals must be a whole number"),
    ],
)
def test_a_scale_that_makes_no_sense_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        woodlot.scorecard(model, **options)


def test_the_plots_draw_the_points(model):
    pyplot.switch_backend("agg")
    card = woodlot.scorecard(model)
    lines = card.to_frame().to_pandas()
    [ax] = woodlot.plot.scorecard(card, "grade").axes
    grades = lines[(lines["column"] == "grade") & lines["second_column"].isna()]
    assert [bar.get_width() for bar in ax.patches] == grades["points"].tolist()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["C", "B", "A", "missing or new"]

    [pair] = (term for term in card.terms if term.columns == ("share", "joint"))
    image = woodlot.plot.scorecard(card, ("joint", "share")).axes[0].images[0]
    assert_allclose(image.get_array()[:-1, :-1], pair.points[1:, 1:, 0])
    n_singles = sum(len(term.columns) == 1 for term in card.terms)
    assert len(woodlot.plot.scorecard(card).axes) == n_singles
    with pytest.raises(ValueError, match="no term 'age'"):
        woodlot.plot.scorecard(card, "age")
    pyplot.close("all")
