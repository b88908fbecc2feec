"""What is read from another library, and the model that it becomes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.config.parameters import NOT_SAVED
from woodlot.data.categories import as_category
from woodlot.data.column import MAX_CODES, Column
from woodlot.data.features import plain_features
from woodlot.data.limits import MAX_CLASSES
from woodlot.data.profile import positional_names
from woodlot.data.schema import Schema
from woodlot.io.importing.foreign_trees import ForeignTree, pack
from woodlot.model.checks import MEASURES_BY_ROUND, check_model
from woodlot.model.ensemble import Combine, Family, FoldModel, Library, Link, Measure, Model
from woodlot.model.tree_checks import require
from woodlot.tasks import CLASSIFICATION, REGRESSION, Task
from woodlot.tasks.target_values import NO_CLASSES


class Unsupported(Exception):
    """A valid model has something that Woodlot cannot represent. The message is a clause."""


@dataclass(frozen=True)
class Aim:
    """A model's task and link, and the Woodlot parameters that would give them."""

    task: Task
    link: Link = "identity"
    params: Mapping[str, Any] = field(default_factory=dict)


BINARY = Aim(CLASSIFICATION, "logistic", {"loss": "log_loss"})
MULTICLASS = Aim(CLASSIFICATION, "softmax", {"loss": "log_loss"})


def regression(
    loss: str = NOT_SAVED, *, quantile: float | None = None, power: float | None = None
) -> Aim:
    """Return a regressor's aim. The default stands for a loss that Woodlot does not have."""
    link: Link = "exp" if loss in ("poisson", "gamma", "tweedie") else "identity"
    return Aim(REGRESSION, link, {"loss": loss, "quantile": quantile, "power": power})


@dataclass(frozen=True)
class Source:
    """The other library's model, whose predictions the import is checked against."""

    predict: Callable[[NDArray[Any]], Any]
    """A function that gives the predictions or the probabilities for a matrix."""
    takes_missing: bool = True
    category_cells: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Each column's cell for each category and then for missing, if the source takes no codes."""


@dataclass(frozen=True, kw_only=True)
class ForeignModel:
    library: Library
    schema: Schema
    trees: Sequence[ForeignTree]
    """The trees, round by round, and within a round by the raw score that each adds to."""
    base: Floats
    aim: Aim
    family: Family = "boosting"
    combine: Combine = "sum"
    classes: NDArray[Any] | None = None
    """The classes. If this is None, a classifier's are numbered from 0."""
    measures: Mapping[Measure, Floats] = field(default_factory=dict)
    is_extra_trees: bool = False
    source: Source | None = None
    """The object that the model was read from, or None for a file."""

    def to_model(self) -> Model:
        if not self.trees:
            raise Unsupported("it has no trees")
        task, n_outputs = self.aim.task, len(self.base)
        n_targets = 2 if self.aim.link == "logistic" else n_outputs
        measures = {name: np.empty(0) for name in MEASURES_BY_ROUND.get(self.family, ())}
        if isinstance(quantiles := self.aim.params.get("quantile"), list):
            n_targets, measures["quantiles"] = 1, np.array(quantiles)
        classes = NO_CLASSES
        if task.has_classes:
            classes = np.arange(2 if task.has_several_targets else n_targets)
        if len(classes) > MAX_CLASSES:
            raise Unsupported(f"it has {n_targets:,} classes; the limit is {MAX_CLASSES:,}")
        trees_per_round = n_outputs // self.trees[0].values.shape[1]
        require(trees_per_round, "its leaves have more values than it has outputs")
        trees = pack(self.trees, trees_per_round)
        fold_model = FoldModel(plain_features(self.schema), trees, self.base)
        model = Model(
            task=task,
            family=self.family,
            schema=Schema.from_json(self.schema.to_json()),  # which checks it
            fold_models=(fold_model,),
            combine=self.combine,
            link=self.aim.link,
            trees_per_round=trees_per_round,
            classes=classes if self.classes is None else self.classes,
            target_name=None,
            n_rows=0,
            prior=np.full(n_targets, np.nan),
            fingerprint=None,
            measures={**measures, **self.measures},
            imported_from=self.library,
            reads_as_source=self.library != "scikit-learn",
        )
        check_model(model)
        _refuse_blank_categories(fold_model, self.schema)
        return model


def schema_of(
    names: Sequence[str] | None, n_columns: int, categories: Mapping[int, Iterable[Any]]
) -> Schema:
    """Make a schema of numeric columns, except at the positions that have categories."""
    require(names is None or len(names) == n_columns, "it has not one name for each column")
    # A frame whose columns are merely numbered has no names.
    named = names is not None and any(name != str(j) for j, name in enumerate(names))
    columns = (
        categorical(name, categories[j]) if j in categories else Column(name, "number")
        for j, name in enumerate(positional_names(n_columns) if names is None else names)
    )
    return Schema(tuple(columns), named)


def categorical(name: str, values: Iterable[Any]) -> Column:
    categories = tuple(as_category(v.item() if isinstance(v, np.generic) else v) for v in values)
    if len(categories) > MAX_CODES:
        raise Unsupported(
            f"its column {name!r} has {len(categories):,} categories; the limit is {MAX_CODES:,}"
        )
    for category in categories:
        if type(category) not in (str, int, float, bool):
            raise Unsupported(
                f"its column {name!r} has the category {category!r:.60}, which is not text, a "
                "number or a boolean"
            )
    # A column with no categories had only missing values. No split tells this one from them.
    return Column(name, "category", categories or (0,))


def with_columns(schema: Schema, changed: Mapping[int, Column]) -> Schema:
    columns = (changed.get(j, column) for j, column in enumerate(schema.columns))
    return replace(schema, columns=tuple(columns))


def _refuse_blank_categories(fold_model: FoldModel, schema: Schema) -> None:
    trees = fold_model.trees
    for j, column in enumerate(schema.columns):
        for code, category in enumerate(column.categories):
            if isinstance(category, str) and not category.strip():
                splits = np.flatnonzero(trees.feature == j).tolist()
                if any(code in trees.categories_of(split) for split in splits):
                    raise Unsupported(
                        f"it tells the blank category {category!r} of column {column.name!r} from "
                        "a missing value, and Woodlot reads blank text as missing"
                    )
