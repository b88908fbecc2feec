import numpy as np
from inspection.drift.shops import shops
from sklearn.tree import DecisionTreeRegressor

import woodlot


def test_the_section_names_what_has_changed(words):
    model = woodlot.DecisionTreeRegressor(max_depth=3).fit(*shops(1000, 0))
    X, y = shops(300, 1)
    assert "In 300 rows, no column stands out from training." in words(model, X, y)
    text = words(model, X.assign(price=X.price * 1000, floors=np.nan), y)
    assert "In 300 rows, 2 of 12 columns stand out from training." in text
    assert "price Another unit: values are about 1,000 times larger" in text
    assert "missing 0% 100%" in text


def test_an_imported_model_says_why_it_cannot_compare(words):
    X = np.random.default_rng(0).random((60, 2))
    model = woodlot.import_model(DecisionTreeRegressor(max_depth=2).fit(X, X[:, 0]))
    assert "was imported, so it has no summary of its training rows" in words(model, X, X[:, 0])
