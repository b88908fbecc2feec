"""Builds each library's estimator with the same settings, and imports only that library."""

BOOSTERS = ("Woodlot", "XGBoost", "LightGBM", "LightGBM quantised", "scikit-learn")
FORESTS = ("Woodlot", "scikit-learn", "oneDAL")
ADABOOSTS = ("Woodlot", "scikit-learn")


def _pick(module, prefix, task):
    return getattr(module, prefix + ("Regressor" if task == "regression" else "Classifier"))


def booster(library, task, threads, leaves=31):
    """Build a boosted model of 100 rounds at a rate of 0.1, with 255 bins and an L2 penalty of 1.

    Its trees grow best first by Newton gain, and each class has a separate tree.
    """
    if library == "Woodlot":
        import woodlot

        return _pick(woodlot, "GradientBoosting", task)(
            n_estimators=100,
            learning_rate=0.1,
            subsample=1.0,
            max_features=1.0,
            max_leaf_nodes=leaves,
            min_samples_leaf=20,
            l2_regularization=1.0,
            n_jobs=threads,
        )
    if library == "XGBoost":
        import xgboost

        # XGBoost cannot limit a leaf's rows, so it keeps its default limit on their hessians.
        return _pick(xgboost, "XGB", task)(
            n_estimators=100,
            learning_rate=0.1,
            max_leaves=leaves,
            max_depth=0,
            grow_policy="lossguide",
            max_bin=255,
            reg_lambda=1.0,
            enable_categorical=True,
            n_jobs=threads,
        )
    if library == "scikit-learn":
        from sklearn import ensemble

        return _pick(ensemble, "HistGradientBoosting", task)(
            max_leaf_nodes=leaves, l2_regularization=1.0, early_stopping=False
        )
    import lightgbm

    return _pick(lightgbm, "LGBM", task)(
        num_leaves=leaves,
        reg_lambda=1.0,
        use_quantized_grad=library.endswith("quantised"),
        n_jobs=threads,
        verbose=-1,
    )


def forest(library, task, threads, trees=20):
    """Build a forest of fully grown trees, with √n columns at each node and 255 bins, if any."""
    settings = {"n_estimators": trees, "max_features": "sqrt", "n_jobs": threads, "random_state": 0}
    if library == "Woodlot":
        import woodlot as module
    elif library == "oneDAL":
        from sklearnex import ensemble as module
    else:
        from sklearn import ensemble as module
    binning = {} if library == "scikit-learn" else {"max_bins": 255}
    return _pick(module, "RandomForest", task)(**settings, **binning)


def extra_trees(library, task, threads):
    """Build 20 fully grown extra trees, with √n columns at each node and the default bins."""
    if library == "Woodlot":
        import woodlot as module
    else:
        from sklearn import ensemble as module
    settings = {"n_estimators": 20, "max_features": "sqrt", "n_jobs": threads, "random_state": 0}
    return _pick(module, "ExtraTrees", task)(**settings)


def adaboost(library, task, threads):
    """Build an AdaBoost model of 100 stumps. scikit-learn's can use only one thread."""
    if library == "Woodlot":
        import woodlot

        return _pick(woodlot, "AdaBoost", task)(n_estimators=100, n_jobs=threads)
    from sklearn import ensemble

    return _pick(ensemble, "AdaBoost", task)(n_estimators=100, random_state=0)


def untuned(library, family, task, threads):
    """Return an estimator with its defaults, and the form in which it takes categories."""
    if library == "Woodlot":
        import woodlot

        return _pick(woodlot, family, task)(n_jobs=threads), None
    if library == "CatBoost":
        import catboost

        quiet = {"verbose": False, "allow_writing_files": False}
        return _pick(catboost, "CatBoost", task)(thread_count=threads, **quiet), "text"
    from sklearn import ensemble

    threading = {"n_jobs": threads} if family == "RandomForest" else {}
    return _pick(ensemble, family, task)(random_state=0, **threading), "codes"
