"""The public names that have been released. To change or remove one needs a line in the changelog.

In a list of arguments, those before the star keep their positions too.
"""

import inspect
import shlex
import shutil
from functools import cache
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import config_context

import woodlot
from woodlot import cli

EXAMPLES = Path(__file__).parents[1] / "examples"

TREE = """max_depth max_leaf_nodes min_samples_leaf max_features max_bins categorical_features
    random_state n_jobs verbose"""
CART = f"{TREE} criterion min_weight_fraction_leaf min_samples_split min_impurity_decrease"
FOREST = f"{CART} n_estimators bootstrap max_samples oob_score warm_start"
ADABOOST = f"{TREE} n_estimators learning_rate sampling min_weight_fraction_leaf"
BOOSTING = f"""{TREE} preset loss n_estimators learning_rate subsample l2_regularization split_gain
    n_folds n_iter_no_change monotonic_cst interaction_cst warm_start"""
PARAMETERS = {
    "DecisionTreeClassifier": f"* {CART} class_weight",
    "DecisionTreeRegressor": f"* {CART}",
    "RandomForestClassifier": f"* {FOREST} voting class_weight",
    "RandomForestRegressor": f"* {FOREST} aggregation",
    "AdaBoostClassifier": f"* {ADABOOST} class_weight",
    "AdaBoostRegressor": f"* {ADABOOST} loss",
    "GradientBoostingClassifier": f"* {BOOSTING} class_weight",
    "GradientBoostingRegressor": f"* {BOOSTING} quantile power",
}

ESTIMATOR = {
    "fit": "X y sample_weight",
    "predict": "X",
    "apply": "X",
    "score": "X y sample_weight",
    "save": "path",
    "get_params": "deep",
    "set_params": "",
    "get_metadata_routing": "",
    "set_fit_request": "* sample_weight",
    "set_score_request": "* sample_weight",
}
CLASSIFIER = ESTIMATOR | {"predict_proba": "X", "predict_log_proba": "X"}
REGRESSOR = ESTIMATOR | {"calibrate": "X y", "predict_interval": "X coverage"}
STAGED_REGRESSOR = REGRESSOR | {"staged_predict": "X"}
STAGED_CLASSIFIER = CLASSIFIER | {
    "decision_function": "X",
    "staged_decision_function": "X",
    "staged_predict": "X",
    "staged_predict_proba": "X",
}
VALIDATED = {"fit": "X y sample_weight * X_val y_val sample_weight_val"}
METHODS = {
    "DecisionTreeClassifier": CLASSIFIER,
    "DecisionTreeRegressor": REGRESSOR,
    "RandomForestClassifier": CLASSIFIER,
    "RandomForestRegressor": REGRESSOR | {"predict_quantiles": "X quantiles"},
    "AdaBoostClassifier": STAGED_CLASSIFIER,
    "AdaBoostRegressor": STAGED_REGRESSOR,
    "GradientBoostingClassifier": STAGED_CLASSIFIER | VALIDATED,
    "GradientBoostingRegressor": STAGED_REGRESSOR | VALIDATED,
}

FITTED = "feature_importances_ feature_names_in_ n_features_in_ params_"
SAY = "n_estimators_ amount_of_say_ estimator_errors_ estimator_weights_"
LOSSES = "n_estimators_ train_loss_ validation_loss_"
FITTED_ATTRIBUTES = {
    "DecisionTreeClassifier": f"{FITTED} classes_",
    "DecisionTreeRegressor": FITTED,
    "RandomForestClassifier": f"{FITTED} classes_ oob_score_ oob_decision_function_",
    "RandomForestRegressor": f"{FITTED} oob_score_ oob_prediction_",
    "AdaBoostClassifier": f"{FITTED} classes_ {SAY}",
    "AdaBoostRegressor": f"{FITTED} {SAY}",
    "GradientBoostingClassifier": f"{FITTED} classes_ {LOSSES}",
    "GradientBoostingRegressor": f"{FITTED} {LOSSES}",
}

FUNCTIONS = {
    "compare": "X y sample_weight * task n_folds random_state n_jobs",
    "describe": "model",
    "evaluate": "model X y sample_weight",
    "explain": "model row",
    "export": "model path",
    "importance": "model X y * method scoring n_repeats max_rows random_state",
    "load": "path",
    "partial_dependence": "model X column * n_points max_rows",
    "read_table": """path * model target encoding separator sheet header_line skip_lines totals_row
        fill_short_rows decimal day_first na_values text drop""",
    "report": "model X y path",
    "shap_values": "model X",
    "trace": "model X y sample_weight * rounds rows X_val y_val sample_weight_val",
    "plot.calibration": "model X y * n_bins ax",
    "plot.confusion_matrix": "model X y * ax",
    "plot.importance": "result * max_columns ax",
    "plot.learning_curve": "model X y * ax",
    "plot.out_of_bag_curve": "model X y sample_weight * ax",
    "plot.partial_dependence": "result * ax",
    "plot.residuals": "model X y * ax",
    "plot.roc": "model X y * ax",
    "plot.say_against_error": "model * ax",
    "plot.shap_summary": "result * max_columns ax",
    "plot.shap_waterfall": "result row * max_columns ax",
    "plot.tree": "model index * fold_model max_depth ax",
    "dask.fit": "estimator X y sample_weight client",
    "dask.predict": "model X",
    "dask.predict_proba": "model X",
}

RESULT_ATTRIBUTES = {
    "Evaluation": "n_rows metrics baseline constant like_training loss",
    "Comparison": "task n_rows n_folds loss standings",
    "Standing": "name metrics spreads seconds",
    "Description": """estimator target classes n_rows n_fold_models n_rounds n_trees n_leaves
        has_intervals params chosen columns summary""",
    "ColumnDescription": """name kind categories zone n_missing is_identifier derived importance
        note""",
    "Explanation": "prediction probabilities scores base row paths",
    "TreePath": "fold_model round output conditions leaf value weight answer",
    "ShapValues": "values base_values scale classes data feature_names",
    "Importance": "method measure feature_names values spread",
    "PartialDependence": "column kind grid labels average at_missing classes n_rows",
    "Trace": "family rounds rows n_rounds n_rows start out_of_bag",
    "TracedRound": "number trees figures columns",
    "TracedTree": "fold_model label root",
    "Node": "condition takes_missing cover value answer n_leaves leaf column offered children",
}
RESULT_METHODS = {
    "ShapValues": {"for_class": "label", "to_shap": ""},
    "TracedRound": {"to_frame": "library", "to_dict": ""},
    "Node": {"walk": "max_depth"},
}
# A path goes through the first item of any list.
DICT_KEYS = {
    "Evaluation": "loss n_rows metrics baseline constant like_training",
    "Evaluation.metrics": "log_loss accuracy balanced_accuracy roc_auc",
    "Evaluation.baseline": "log_loss accuracy balanced_accuracy roc_auc",
    "Comparison": "task n_rows n_folds loss standings",
    "Comparison.standings": "name metrics spreads seconds",
    "Comparison.standings.metrics": "rmse mae r2",
    "Description": """estimator target classes n_rows n_fold_models n_rounds n_trees n_leaves
        has_intervals params chosen columns""",
    "Description.columns": "name kind categories zone n_missing is_identifier derived importance",
    "Explanation": "family classes combine link prediction probabilities scores base row paths",
    "Explanation.paths": "fold_model round output conditions leaf value weight answer",
    "Trace": "family n_rounds n_rows rows start out_of_bag rounds",
    "Trace.rounds": "round learning_rate loss held_out_loss trees rows",
    "Trace.rounds.trees": "fold_model class nodes",
    "Trace.rounds.trees.nodes": """depth condition takes_missing cover value answer n_leaves leaf
        column offered""",
}
# A round's figures, and the columns of its `to_frame`.
TRACED = {
    "RandomForestClassifier": ("n_out_of_bag", "row target draws out_of_bag leaf prediction"),
    "AdaBoostClassifier": (
        "error say",
        "row target weight draws leaf prediction wrong unscaled_weight new_weight",
    ),
    "AdaBoostRegressor": (
        "error say",
        "row target weight leaf prediction loss unscaled_weight new_weight",
    ),
    "GradientBoostingClassifier": (
        "learning_rate loss held_out_loss",
        """fold_model row target class role score prediction residual leaf gamma new_score
        new_prediction""",
    ),
}
OUT_OF_BAG_COLUMNS = ["row", "target", "n_trees", "votes for a", "p(a)", "prediction"]

READING = """--encoding --separator --sheet --header-line --skip-lines --totals-row --no-totals-row
    --fill-short-rows --decimal --day-first --no-day-first --na-values --text --drop"""
TARGET = f"{READING} --target --drop-missing-target"
COMMANDS = {
    "train": f"{TARGET} --weight --model --task --set --out --scheduler --json",
    "predict": f"{READING} --keep --out --interval --calibrate",
    "evaluate": f"{TARGET} --weight --json",
    "describe": "--json",
    "compare": f"{TARGET} --weight --task --folds --json",
    "explain": f"{READING} --row --json",
    "trace": f"{TARGET} --weight --rounds --rows --json",
    "report": f"{TARGET} --out",
    "export": "--out",
}


@cache
def data(name="Classifier"):
    random = np.random.default_rng(0)
    size = random.normal(size=120)
    X = pd.DataFrame({"size": size, "town": random.choice(["u", "v", "w"], 120)})
    X.loc[:2, "size"] = np.nan
    y = size + random.normal(size=120)
    return X, np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])] if "Classifier" in name else y


def unfitted(name):
    settings = {"n_estimators": 3, "n_jobs": 1}
    if name.startswith("DecisionTree"):
        del settings["n_estimators"]
    if name.startswith("RandomForest"):
        settings |= {"n_estimators": 25, "oob_score": True}
    if name.startswith("GradientBoosting"):
        settings["n_folds"] = 2
    if name == "AdaBoostClassifier":
        settings["sampling"] = "resample"
    return getattr(woodlot, name)(**settings)


@cache
def fitted(name):
    return unfitted(name).fit(*data(name))


@cache
def results():
    model, (X, y) = fitted("GradientBoostingClassifier"), data()
    about, explanation = woodlot.describe(model), woodlot.explain(model, X[:1])
    trace, comparison = woodlot.trace(model, X, y), woodlot.compare(*data(""), n_folds=2, n_jobs=1)
    tree = trace.rounds[0].trees[0]
    made = [
        *(woodlot.evaluate(model, X, y), comparison, comparison.standings[0]),
        *(about, about.columns[1], explanation, explanation.paths[-1]),
        *(woodlot.shap_values(model, X), woodlot.importance(model, X, y)),
        *(woodlot.partial_dependence(model, X, "size"), trace, trace.rounds[0], tree, tree.root),
    ]
    return {type(result).__name__: result for result in made}


def assert_takes(function, arguments):
    positional, _, keywords = (part.split() for part in arguments.partition("*"))
    signature = inspect.signature(function)
    bound = signature.bind(*positional, **dict.fromkeys(keywords))
    assert list(bound.arguments)[: len(positional)] == positional
    signature.bind(**dict.fromkeys(positional + keywords))


def call(function, arguments, values):
    """By name, with those of the values that it takes."""
    result = function(**{name: values[name] for name in arguments.split() if name in values})
    return list(result) if inspect.isgenerator(result) else result


def lacking(result, names):
    return [name for name in names.split() if not hasattr(result, name)]


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_constructor_keeps_its_parameters(name):
    assert_takes(getattr(woodlot, name), PARAMETERS[name])
    values = {parameter: object() for parameter in PARAMETERS[name].split()[1:]}
    assert values.items() <= getattr(woodlot, name)(**values).get_params().items()


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_estimator_keeps_its_methods(name, tmp_path):
    model, (X, y) = unfitted(name), data(name)
    if "n_folds" in model.get_params():
        model.set_params(n_folds=1)
    values = {"X": X, "y": y, "sample_weight": None, "X_val": X[:40], "y_val": y[:40]}
    values |= {"path": tmp_path / "model.woodlot", "coverage": 0.5, "quantiles": [0.5]}
    for method, arguments in METHODS[name].items():
        # scikit-learn makes these two, and only its own check knows their arguments.
        if not method.endswith("_request"):
            assert_takes(getattr(model, method), arguments)
        with config_context(enable_metadata_routing=method.endswith("_request")):
            call(getattr(model, method), arguments, values)
    np.testing.assert_array_equal(woodlot.load(values["path"]).predict(X), model.predict(X))


@pytest.mark.parametrize("name", FITTED_ATTRIBUTES)
def test_a_fitted_estimator_keeps_its_attributes(name):
    assert lacking(fitted(name), FITTED_ATTRIBUTES[name]) == []
    assert set(PARAMETERS[name].split()[1:]) <= set(fitted(name).params_)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_keeps_its_arguments(name):
    assert_takes(attrgetter(name)(woodlot), FUNCTIONS[name])


def test_the_package_keeps_its_names():
    assert {*PARAMETERS, *(name for name in FUNCTIONS if "." not in name)} <= set(woodlot.__all__)
    assert isinstance(woodlot.__version__, str)


@pytest.mark.parametrize("name", RESULT_ATTRIBUTES)
def test_a_result_keeps_its_attributes_and_methods(name):
    result = results()[name]
    assert lacking(result, RESULT_ATTRIBUTES[name]) == []
    for method, arguments in RESULT_METHODS.get(name, {}).items():
        assert_takes(getattr(result, method), arguments)
        assert call(getattr(result, method), arguments, {"label": "a"}) is not None


@pytest.mark.parametrize("path", DICT_KEYS)
def test_a_dict_keeps_its_keys(path):
    name, *keys = path.split(".")
    value = results()[name].to_dict()
    for key in keys:
        value = value[key][0] if isinstance(value[key], list) else value[key]
    assert set(DICT_KEYS[path].split()) <= set(value)


@pytest.mark.parametrize("name", TRACED)
def test_a_traced_round_keeps_its_figures_and_columns(name):
    figures, columns = TRACED[name]
    trace = woodlot.trace(fitted(name), *data(name))
    assert set(figures.split()) <= set(trace.rounds[0].figures)
    assert set(columns.split()) <= set(trace.rounds[0].to_frame().columns)
    if name.startswith("RandomForest"):
        assert set(OUT_OF_BAG_COLUMNS) <= set(trace.out_of_bag)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_flags(name):
    options = cli.woodlot.commands[name].params
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert set(COMMANDS[name].split()) <= flags


def test_the_results_attributes_keep_their_meaning():
    made = results()
    size, town = made["Description"].columns
    assert (made["Description"].n_fold_models, made["TreePath"].fold_model) == (2, 2)
    assert (size.n_missing, sorted(town.categories), made["TracedTree"].fold_model) == (
        3,
        list("uvw"),
        1,
    )
    assert sorted(child.takes_missing for child in made["Node"].children) == [False, True]
    model, X = fitted("GradientBoostingClassifier"), data()[0]
    at_missing = model.predict_proba(X.assign(size=np.nan)).mean(axis=0)
    np.testing.assert_allclose(made["PartialDependence"].at_missing, at_missing)

    pyplot.switch_backend("agg")
    drawn = [woodlot.plot.tree(model, fold_model=k).axes[0].texts for k in (0, 1)]
    pyplot.close("all")
    assert [text.get_text() for text in drawn[0]] != [text.get_text() for text in drawn[1]]


def test_a_regressors_results_have_no_classes():
    model, X = fitted("GradientBoostingRegressor"), data()[0]
    assert woodlot.describe(model).classes is None
    assert woodlot.explain(model, X[:1]).to_dict()["classes"] is None
    assert woodlot.shap_values(model, X).classes is None
    assert woodlot.partial_dependence(model, X, "size").classes is None


def test_the_readers_and_commands_flags_keep_their_meaning(tmp_path, monkeypatch, capsys):
    shutil.copy(EXAMPLES / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    table = woodlot.read_table("penguins.csv", na_values=["Adelie"])
    n_kept = len(table["species"].drop_nulls())
    assert 0 < n_kept < len(table)
    rows = "penguins.csv --target species --na-values Adelie --drop-missing-target"
    for line in (
        f"train {rows} --model tree --task classification --set max_depth=2 --out m.woodlot",
        "predict m.woodlot penguins.csv --keep island --out predictions.csv",
        "describe m.woodlot --json",
        "explain m.woodlot penguins.csv --row 1 --json",
        f"report m.woodlot {rows} --out report.html",
        "export m.woodlot --out m.onnx",
        f"evaluate m.woodlot {rows}",
    ):
        assert cli.main(shlex.split(line)) == 0, capsys.readouterr().err
    assert f"Scored on {n_kept} rows" in capsys.readouterr().out
