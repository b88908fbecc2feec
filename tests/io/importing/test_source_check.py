"""The import of an object is refused unless it predicts as that object does."""

import tracemalloc
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

import woodlot
from woodlot.io.importing import foreign_model

SOURCES = [
    (lgb.LGBMRegressor, {"n_estimators": 4, "verbose": -1, "n_jobs": 1}),
    (xgb.XGBRegressor, {"n_estimators": 4, "n_jobs": 1}),
    (RandomForestRegressor, {"n_estimators": 4, "max_depth": 4, "random_state": 0}),
    (HistGradientBoostingRegressor, {"max_iter": 4}),
]


@pytest.mark.parametrize(("kind", "params"), SOURCES)
def test_a_subclass_that_predicts_otherwise(kind, params, data):
    class OnLogScale(kind):
        def predict(self, X):
            return np.exp(super().predict(X))

    source = OnLogScale(**params).fit(data.array, np.log(data.y["number"]))
    with pytest.raises(ValueError, match=r"this OnLogScale: the import would differ .* rows"):
        woodlot.import_model(source)


@pytest.mark.parametrize(("kind", "params"), SOURCES)
def test_one_threshold_that_is_out_by_one_bit(kind, params, data, monkeypatch):
    pack = foreign_model.pack

    def pack_wrongly(*arguments):
        trees = pack(*arguments)
        threshold = trees.threshold.copy()
        threshold[0] = np.nextafter(threshold[0], np.inf)
        return replace(trees, threshold=threshold)

    monkeypatch.setattr(foreign_model, "pack", pack_wrongly)
    with pytest.raises(ValueError, match="the import would differ"):
        woodlot.import_model(kind(**params).fit(data.array[:, :1], data.y["number"]))


def test_many_trees_of_large_float32_values_are_not_refused(data, assert_agrees):
    source = xgb.XGBRegressor(n_estimators=300, max_depth=2, n_jobs=1)
    assert_agrees(source.fit(data.array, 1e9 + 1e6 * data.y["number"]), data.new_array, 1e-5)


def test_columns_that_no_tree_uses_take_little_memory(data):
    X = sparse.hstack([np.nan_to_num(data.array), sparse.csr_matrix((600, 30_000))], "csr")
    source = lgb.LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1).fit(X, data.y["number"])
    tracemalloc.start()
    woodlot.import_model(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
