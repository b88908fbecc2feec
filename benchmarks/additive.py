"""What merging does to the additive preset without pairs: its lines, and its test loss."""

import argparse
import warnings
from statistics import geometric_mean, median
from unittest.mock import patch

import tables
from accuracy import MOST_ROWS
from measure import print_header, print_row
from untuned import CONTESTANTS

import woodlot
from woodlot.tuning.additive.method import AdditiveMethod
from woodlot.tuning.boosting_method import BoostingMethod


def fit(split):
    """Return the model's test loss, and the median number of lines in a column's table."""
    model = CONTESTANTS["additive-no-pairs"](split)[0].fit(split.X, split.y)
    predict = model.predict if split.task == "regression" else model.predict_proba
    lines = woodlot.scorecard(model).to_frame()[1:]["column"].value_counts()["count"]
    return split.loss(predict(split.X_test)), lines.median()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of real tables")
    parser.add_argument("--tables", nargs="+", help="by default, all")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    folders = {name: folder for folder in options.folders for name in tables.catalogue(folder)}
    print_header(["Table", "Lines before merging", "Lines", "Loss ÷ unmerged"])
    results = []
    for name in options.tables or folders:
        split = tables.real(folders[name], name, 0, MOST_ROWS)
        loss, n_lines = fit(split)
        with patch.object(AdditiveMethod, "train", BoostingMethod.train):
            unmerged_loss, n_before = fit(split)
        results.append((n_before, n_lines, loss / unmerged_loss))
        print_row([name, f"{n_before:g}", f"{n_lines:g}", f"{loss / unmerged_loss:.3f}"])
    before, after, ratios = zip(*results, strict=True)
    print_row(["median", median(before), median(after), f"{median(ratios):.3f}"])
    print_row(["geometric mean", "", "", f"{geometric_mean(ratios):.3f}"])


if __name__ == "__main__":
    main()
