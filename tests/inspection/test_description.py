import json
from copy import copy
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import woodlot
from woodlot.estimators.base import model_of, set_model
from woodlot.model.ensemble import Candidate


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "name": [f"n{i}" for i in range(400)],
            "number": np.arange(400),
            "<b>[bold]\x1b": [f"town {i}" for i in rng.integers(100, size=400)],
            "day": [
                datetime(2024, 1, 1) + timedelta(days=int(d)) for d in rng.integers(300, size=400)
            ],
            "size": [None] * 7 + rng.normal(size=393).tolist(),
            "empty": [None] * 400,
        }
    )
    y = pl.Series("price", X["size"].fill_null(0) * 5)
    with pytest.warns(UserWarning, match="'name' is ignored"):
        return woodlot.GradientBoostingRegressor(n_estimators=8, n_folds=2, n_jobs=1).fit(X, y)


def test_each_column_is_described(model):
    name, number, town, day, size, empty = columns = woodlot.describe(model).columns
    assert [c.kind for c in columns] == [
        *("ignored", "number", "category", "datetime", "number", "ignored")
    ]
    assert [c.name for c in columns if c.is_identifier] == ["name", "number"]
    assert "identifier" in name.note
    assert "identifier" in number.note
    assert empty.note == "only missing values"
    assert "mean target" in town.derived
    assert "weekday" in day.derived
    assert (size.n_missing, size.derived) == (7, ())
    assert [c.importance for c in columns] == model.feature_importances_.tolist()


def test_the_size_and_what_the_preset_chose(model):
    about = woodlot.describe(model)
    assert (about.target, about.n_rows, about.n_fold_models, about.n_trees) == ("price", 400, 2, 16)
    assert "learning_rate" in about.chosen
    assert "n_estimators" not in about.chosen
    assert about.params == model.params_
    assert about.has_intervals


def test_a_blends_candidates_are_shown_with_their_losses_and_weights(model):
    blend = copy(model)
    tried = Candidate("small trees", 0.4321, 1.0, 3, {}), Candidate("deep", np.nan, 0, 0, {})
    set_model(blend, replace(model_of(model), candidates=tried))
    result = woodlot.describe(blend)
    assert "small trees 0.4321 100% 3 deep - 0% 0" in " ".join(repr(result).split())
    assert [entry["loss"] for entry in result.to_dict()["candidates"]] == [0.4321, None]


def test_a_stump_has_two_leaves():
    stump = woodlot.DecisionTreeClassifier(max_depth=1).fit([[0], [1], [2]], ["a", "b", "b"])
    about = woodlot.describe(stump)
    assert about.summary == "DecisionTreeClassifier: 1 tree with 2 leaves, trained on 3 rows."
    assert (about.classes, about.chosen) == (("a", "b"), ())


def test_names_stay_text(model):
    about = woodlot.describe(model)
    assert r"<b>[bold]\x1b" in repr(about)
    assert "<b>" not in about._repr_html_()
    columns = json.loads(json.dumps(about.to_dict(), allow_nan=False))["columns"]
    assert columns[2]["name"] == "<b>[bold]\x1b"
