"""Compares free text with CatBoost's, and with LightGBM on TF-IDF. Times include tokenising."""

from functools import partial

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from measure import print_table
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

import woodlot
from tasks import fit_time, over_splits


def lightgbm(**options):
    tfidf = make_column_transformer((TfidfVectorizer(**options), "review"))
    return make_pipeline(tfidf, LGBMClassifier(n_jobs=1, verbose=-1))


MODELS = {
    "Woodlot": partial(woodlot.GradientBoostingClassifier, n_jobs=1),
    "LightGBM, TF-IDF of words": lightgbm,
    "LightGBM, TF-IDF of words and pairs": partial(lightgbm, ngram_range=(1, 2), min_df=2),
    "CatBoost": partial(
        CatBoostClassifier,
        text_features=["review"],
        cat_features=["product"],
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    ),
}


def measure(make, X, X_test, y, y_test):
    seconds = fit_time(model := make(), X, y)
    probabilities = model.predict_proba(X_test)[:, 1]
    return log_loss(y_test, probabilities), roc_auc_score(y_test, probabilities), seconds


def run(folder):
    X = pd.read_parquet(folder / "jobs" / "food_reviews.parquet")
    y = (X.pop("score") == "great").astype(int)
    rows = []
    for name, make in MODELS.items():
        loss, area, seconds = over_splits(partial(measure, make), X, y)
        rows.append([name, f"{loss:.4f}", f"{area:.3f}", f"{seconds:.1f}"])
    print_table(["food_reviews", "Log loss", "ROC AUC", "Fit (s)"], rows)
