"""The searches of the tax table, against arithmetic that can be checked with a pencil."""

import json
import pickle
import re
from copy import deepcopy
from fractions import Fraction as F

import narwhals.stable.v2 as nw
import numpy as np
import pytest
from inspection.mixed_models import tax

import woodlot

# By income, the rows are: 60 No, 70 No, 75 No, 85 Yes, 90 Yes, 95 Yes, 100 No, 120 No, 125 No and
# 220 No. A side of n No and y Yes has a Gini impurity of 1 - (n² + y²) / (n + y)².
# A line has each side's No, Yes and Gini impurity, and then the weighted impurity and the gain.
ROOT = {  # 7 No and 3 Yes: 1 - 49/100 - 9/100 = 21/50
    "Income ≤ 65": (1, 0, 0, 6, 3, F(4, 9), F(2, 5), F(1, 50)),
    "Income ≤ 72.5": (2, 0, 0, 5, 3, F(15, 32), F(3, 8), F(9, 200)),
    "Income ≤ 80": (3, 0, 0, 4, 3, F(24, 49), F(12, 35), F(27, 350)),
    "Income ≤ 87.5": (3, 1, F(3, 8), 4, 2, F(4, 9), F(5, 12), F(1, 300)),
    "Income ≤ 92.5": (3, 2, F(12, 25), 4, 1, F(8, 25), F(2, 5), F(1, 50)),
    "Income ≤ 97.5": (3, 3, F(1, 2), 4, 0, 0, F(3, 10), F(3, 25)),
    "Income ≤ 110": (4, 3, F(24, 49), 3, 0, 0, F(12, 35), F(27, 350)),
    "Income ≤ 122.5": (5, 3, F(15, 32), 2, 0, 0, F(3, 8), F(9, 200)),
    "Income ≤ 172.5": (6, 3, F(4, 9), 1, 0, 0, F(2, 5), F(1, 50)),
    "Marital is Married": (4, 0, 0, 3, 3, F(1, 2), F(3, 10), F(3, 25)),
    "Marital is Divorced": (1, 1, F(1, 2), 6, 2, F(3, 8), F(2, 5), F(1, 50)),
    "Marital is Single": (2, 2, F(1, 2), 5, 1, F(5, 18), F(11, 30), F(4, 75)),
    "Refund is Yes": (3, 0, 0, 4, 3, F(24, 49), F(12, 35), F(27, 350)),
}
LOW_INCOMES = {  # 3 No and 3 Yes, none of whom had a refund: 1 - 1/4 - 1/4 = 1/2
    "Income ≤ 65": (1, 0, 0, 2, 3, F(12, 25), F(2, 5), F(1, 10)),
    "Income ≤ 72.5": (2, 0, 0, 1, 3, F(3, 8), F(1, 4), F(1, 4)),
    "Income ≤ 80": (3, 0, 0, 0, 3, 0, 0, F(1, 2)),
    "Income ≤ 87.5": (3, 1, F(3, 8), 0, 2, 0, F(1, 4), F(1, 4)),
    "Income ≤ 92.5": (3, 2, F(12, 25), 0, 1, 0, F(2, 5), F(1, 10)),
    "Marital is Married": (2, 0, 0, 1, 3, F(3, 8), F(1, 4), F(1, 4)),
    "Marital is Divorced": (0, 1, 0, 3, 2, F(12, 25), F(2, 5), F(1, 10)),
    "Marital is Single": (1, 2, F(4, 9), 2, 1, F(4, 9), F(4, 9), F(1, 18)),
}


def traced(model):
    return woodlot.trace(model.fit(*tax()), *tax())


def figures(cut):
    left, right = ((*side.sums, side.impurity) for side in (cut.left, cut.right))
    return (*left, *right, cut.weighted_impurity, cut.gain)


def lines_of(result):
    return [re.sub(r" {2,}", " | ", line.strip()) for line in repr(result).splitlines()]


@pytest.mark.parametrize(("node", "gini", "by_hand"), [(1, 0.42, ROOT), (2, 0.5, LOW_INCOMES)])
def test_every_gini_and_gain_of_the_tree(node, gini, by_hand):
    search = traced(woodlot.DecisionTreeClassifier()).why(node)
    assert search.total.impurity == pytest.approx(gini, abs=1e-15)
    assert [cut.condition for cut in search.cuts] == list(by_hand)
    for cut in search.cuts:
        assert figures(cut) == pytest.approx(np.float64(by_hand[cut.condition]), abs=1e-15)


def test_the_tie_at_the_root_goes_to_the_first_column_and_the_leaves_are_pure():
    result = traced(woodlot.DecisionTreeClassifier())
    assert [(cut.condition, cut.verdict) for cut in result.why().best] == [
        ("Income ≤ 97.5", "chosen"),
        ("Marital is Married", "tie, comes later"),
        ("Refund is Yes", ""),
    ]
    for node, counts in {3: (3, 0), 4: (0, 3), 5: (4, 0)}.items():
        leaf = result.why(node)
        assert (leaf.total.sums, leaf.total.impurity, leaf.chosen) == (counts, 0, None)
        assert leaf.reason == "It is a leaf, since it is pure."


def test_adaboosts_second_stump_weighs_a_no_at_a_14th_and_a_yes_at_a_6th():
    def gini(no, yes):
        return 1 - (no**2 + yes**2) / (no + yes) ** 2

    search = traced(woodlot.AdaBoostClassifier(n_estimators=2)).why(round=2)
    assert search.total.impurity == pytest.approx(1 / 2)
    assert len(search.cuts) == len(ROOT)
    for cut in search.cuts:
        no, yes = F(ROOT[cut.condition][0], 14), F(ROOT[cut.condition][1], 6)
        left, right = (no, yes), (F(1, 2) - no, F(1, 2) - yes)
        after = sum(left) * gini(*left) + sum(right) * gini(*right)
        by_hand = (*left, gini(*left), *right, gini(*right), after, F(1, 2) - after)
        assert figures(cut) == pytest.approx(np.float64(by_hand), abs=1e-12)


def test_boostings_first_residuals_have_half_the_gini_as_their_variance():
    search = traced(woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=1)).why()
    assert search.total.impurity == pytest.approx(0.7 * 0.3**2 + 0.3 * 0.7**2)
    gains = {condition: float(line[-1] / 2) for condition, line in ROOT.items()}
    assert {cut.condition: cut.gain for cut in search.cuts} == pytest.approx(gains)


def test_a_newton_gain_has_the_hessians_and_the_penalty():
    model = woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=1, split_gain="newton", l2_regularization=1.0
    )
    # On the left, G = 3 × 0.7 - 3 × 0.3 and H = 6 × 0.21. On the right, G = -4 × 0.3.
    left, right = 1.2**2 / (1.26 + 1), 1.2**2 / (0.84 + 1)
    by_hand = (1.2, -left, -1.2, -right, -left - right, left + right)
    assert figures(traced(model).why().chosen) == pytest.approx(by_hand, rel=1e-6)


def test_entropy_is_in_bits():
    search = traced(woodlot.DecisionTreeClassifier(criterion="entropy")).why()
    entropy = -0.7 * np.log2(0.7) - 0.3 * np.log2(0.3)
    assert search.total.impurity == pytest.approx(entropy)
    assert figures(search.chosen) == pytest.approx((3, 3, 1, 4, 0, 0, 0.6, entropy - 0.6))


@pytest.mark.parametrize(
    ("params", "node", "reason"),
    [
        ({"max_depth": 1}, 2, "it is at max_depth=1"),
        ({"min_samples_split": 7}, 2, "min_samples_split=7"),
        ({"min_samples_leaf": 4}, 2, "each side would need 4 rows"),
        ({"max_leaf_nodes": 2}, 2, "max_leaf_nodes=2"),
        ({"min_impurity_decrease": 0.2}, 1, "by only 0.1200, which is less than min_impurity"),
        ({"ccp_alpha": 0.3}, 1, "too little for ccp_alpha"),
        ({"min_weight_fraction_leaf": 0.4}, 2, "no cut both gains something and keeps"),
    ],
)
def test_a_leaf_names_the_limit_that_made_it_one(params, node, reason):
    assert reason in traced(woodlot.DecisionTreeClassifier(**params)).why(node).reason


def test_a_printed_trace_shows_the_root_and_the_way_to_the_other_nodes():
    result = traced(woodlot.DecisionTreeClassifier())
    chosen = "Income ≤ 97.5 | 3, 3 | 0.5000 | 4, 0 | 0.0000 | 0.3000 | 0.1200 | chosen"
    assert chosen in lines_of(result)
    assert "2 | │ Income ≤ 97.5 | 6 | Income, Marital, Refund" in lines_of(result)
    assert "why(node=1, round=1), or give the command --node 1 --rounds 1." in repr(result)
    assert not re.search("draw|out of bag", repr(result))
    assert "Income ≤ 72.5 | 2, 0 | 0.0000 | 1, 3 | 0.3750 | 0.2500 | 0.2500" in lines_of(
        result.why(2)
    )


def test_a_search_names_its_round_and_class_and_the_residuals():
    X, y = tax()
    model = woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=2)
    X, y = X[["Income", "Refund"]], X["Marital"]
    result = woodlot.trace(model.fit(X, y), X, y)
    assert (
        "round=1, label='Divorced'), or give the command --node 1 --rounds 1 --class Div"
        in repr(result)
    )
    # Four of the ten are single, so the first residuals have a variance of 0.4 × 0.6.
    assert repr(result.why(label="Single")).startswith(
        "In round 1's tree for class Single, node 1 has 10 rows. Its residuals' variance is 0.2400."
    )


def test_counts_of_rows_draws_weights_and_numbered_classes_are_told_apart():
    X, y = tax()
    y = (np.asarray(y) == "Yes").astype(int)
    tree = woodlot.trace(woodlot.DecisionTreeClassifier().fit(X, y), X, y)
    assert "has 10 rows: 7 of class 0, 3 of class 1." in repr(tree.why())
    forest = traced(woodlot.RandomForestClassifier(n_estimators=1))
    n_drawn = np.count_nonzero(forest.rounds[0].columns["draws"])
    assert f"In tree 1, node 1 has {n_drawn} rows, drawn 10 times in all: " in repr(forest.why())
    adaboost = woodlot.trace(woodlot.AdaBoostRegressor(n_estimators=1).fit(X, y), X, y)
    assert "has 10 rows, weighing 1 in all." in repr(adaboost.why())
    assert "The weights of all the rows add up to 1." in repr(adaboost.why())


def test_a_cut_of_categories_has_one_name_even_where_the_tree_asks_the_opposite():
    search = traced(woodlot.AdaBoostClassifier(n_estimators=1, sampling="resample")).why()
    assert (search.chosen.condition, search.chosen.left.sums) == ("Marital is Single", (2, 1))
    assert search.reason.endswith("the other way round: Marital in {Married, Divorced}.")
    names = {cut.condition for cut in search.cuts if cut.column != "Income"}
    assert names == {condition for condition in ROOT if "Income" not in condition}


def test_a_search_names_the_columns_whose_bins_leave_cuts_out():
    assert "bins" not in repr(traced(woodlot.DecisionTreeClassifier()).why())
    assert "of Income were put in bins" in repr(
        traced(woodlot.DecisionTreeClassifier(max_bins=4)).why()
    )


@pytest.mark.parametrize("library", ["polars", "pandas", "pyarrow"])
def test_a_search_becomes_a_frame_and_json(library):
    result = traced(woodlot.DecisionTreeClassifier())
    frame = nw.from_native(result.why().to_frame(library))
    assert frame["condition"].to_list() == list(ROOT)
    assert frame["left_sum(Yes)"].to_list() == [line[1] for line in ROOT.values()]
    assert nw.from_native(result.why(3).to_frame(library)).shape == (0, len(frame.columns))
    as_json = json.loads(json.dumps(result.why().to_dict(), allow_nan=False))
    assert as_json["chosen"]["right"] == {"n_rows": 4, "weight": 4, "sums": [4, 0], "impurity": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": 0}, "from 1 to 3, so there is no 0"),
        ({"node": 4}, "there is no 4"),
        ({"node": "1"}, "there is no '1'"),
        ({"round": 3}, "Round 3 was not traced. The trace has 1, 2"),
        ({"fold_model": 2}, "from 1 to 1, so there is no 2"),
        ({"label": "Yes"}, "leave label out"),
    ],
)
def test_a_node_that_is_not_there_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        traced(woodlot.AdaBoostClassifier(n_estimators=2)).why(**arguments)


def test_a_trace_can_be_copied_and_a_pickle_says_that_it_has_no_rows():
    result = traced(woodlot.AdaBoostClassifier(n_estimators=2))
    assert deepcopy(result).why().cuts == result.why().cuts
    again = pickle.loads(pickle.dumps(result))
    assert again.to_dict() == result.to_dict()
    assert "Round 2" in repr(again)
    with pytest.raises(ValueError, match="pickled"):
        again.why()


def test_a_search_does_not_follow_later_changes_to_the_callers_arrays():
    X, y = np.arange(8.0)[:, None], np.array([0.0, 0, 0, 4, 4, 4, 4, 4])
    result = woodlot.trace(woodlot.DecisionTreeRegressor().fit(X, y), X, y)
    X[:], y[:] = 0, 1
    assert result.why().chosen.gain == pytest.approx(4**2 * 3 / 8 * 5 / 8)
