"""The compiled core. Each name is described where cpp/ defines it."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_SparseColumn = tuple[NDArray[Any], NDArray[np.int32], float, int]
_Text = str | list[str]
_Words = tuple[NDArray[np.int64], NDArray[np.int32]]

def simd() -> str: ...
def child_key(parent: int, index: int, /) -> int: ...
def child_keys(parent: int, indices: NDArray[np.int64], /) -> NDArray[np.uint64]: ...
def permutation(key: int, size: int, /) -> NDArray[np.int64]: ...
def checksum(column: NDArray[np.uint64], first_row: int, key: int, /) -> int: ...

class Reading(Enum):
    number = 0
    category = 1
    lookup = 2
    month = 3
    day = 4
    weekday = 5
    day_of_year = 6
    hour = 7
    word = 8
    word_sum = 9

class Feature:
    def __init__(
        self, column: int, reading: Reading, n_codes: int, lookup: _Floats | None
    ) -> None: ...

class Features:
    def __init__(self, n: int, others: dict[int, Feature], /) -> None: ...

class Source:
    @staticmethod
    def of_matrix(matrix: NDArray[Any], rows: NDArray[np.int64] | None) -> Source: ...
    @staticmethod
    def of_columns(
        columns: tuple[NDArray[Any] | _Words | _SparseColumn, ...],
        rows: NDArray[np.int64] | None,
        is_mostly_zero: bool = False,
    ) -> Source: ...
    @staticmethod
    def of_sparse(
        entries: NDArray[Any],
        entry_row: NDArray[np.int32],
        entry_start: NDArray[np.int32],
        n_rows: int,
        rows: NDArray[np.int64] | None,
    ) -> Source: ...
    def distinct(
        self, features: Features, limit: int, n_threads: int, /
    ) -> list[_Floats | None]: ...
    def sparse_bins(
        self,
        sample: Source,
        features: Features,
        for_floats: NDArray[np.bool_],
        max_bins: int,
        n_threads: int,
        /,
    ) -> tuple[_Floats, NDArray[np.int64], NDArray[np.uint8]]: ...
    def read(self, features: Features, n_threads: int, out: _Floats) -> None: ...

def terms_of(text: _Text, keeps_signs: bool, /) -> list[str]: ...
def commonest_terms(
    texts: Sequence[_Text],
    n_rows: Sequence[int],
    all_rows: int,
    longest: int,
    most: int,
    n_threads: int,
    /,
) -> list[str]: ...
def distinct_texts(
    starts: NDArray[np.int64], encoded: NDArray[np.uint8], n_threads: int, /
) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
def sums_of_lists(
    starts: NDArray[np.int64],
    numbers: NDArray[np.int32],
    values: NDArray[np.int64],
    n_threads: int,
    /,
) -> NDArray[np.int64]: ...

class Vocabulary:
    def __init__(self, terms: Sequence[bytes], numbers: Sequence[int], /) -> None: ...
    def encode(
        self, texts: Sequence[_Text], wholes: Sequence[int], keeps_signs: bool, n_threads: int, /
    ) -> _Words: ...

def quantile_edges(
    samples: Sequence[_Floats], n_bins: int, for_floats: Sequence[bool], n_threads: int, /
) -> list[_Floats]: ...
def without_rounding_errors(values: _Floats, /) -> _Floats: ...

class BinMatrix:
    def __init__(
        self,
        bounds: _Floats,
        starts: NDArray[np.int64],
        exact: NDArray[np.bool_],
        for_floats: NDArray[np.bool_],
        n_codes: NDArray[np.int32],
        n_rows: int,
        base: BinMatrix | None,
        base_features: Sequence[int] | None = None,
        sparse: bool = False,
    ) -> None: ...
    def fill(
        self, source: Source, features: Features, first_row: int, n_threads: int, /
    ) -> None: ...
    def arrange(self, n_threads: int, /) -> None: ...
    def bins(self, feature: int, /) -> NDArray[Any]: ...
    def bins_at(
        self, features: Sequence[int], rows: NDArray[np.int64], n_threads: int, /
    ) -> NDArray[np.uint16]: ...
    def threshold(self, feature: int, last_left: int, first_right: int, /) -> float: ...
    def entries(
        self, features: Sequence[int], /
    ) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.uint16], NDArray[np.uint16]]: ...
    def row_hashes(self, features: Sequence[int], n_threads: int, /) -> NDArray[np.uint64]: ...
    def checksum(self, n_rows: int, first_row: int, n_threads: int, /) -> int: ...

class Criterion(Enum):
    gini = 0
    entropy = 1
    squared_error = 2
    newton = 3
    poisson = 4

class TreeSettings:
    def __init__(
        self,
        criterion: Criterion,
        max_depth: int,
        max_leaves: int,
        min_rows_leaf: int,
        min_rows_split: int,
        min_weight_leaf: float,
        min_impurity_decrease: float,
        l2: float,
        max_features: int,
        shuffle_features: bool,
        cautious_sets: bool,
        pool_rare_categories: bool,
        monotone: Sequence[int],
        interactions: Sequence[Sequence[int]],
        record_offers: bool,
        random_thresholds: bool,
        ccp_alpha: float,
        cuts_by_value: bool,
    ) -> None: ...

class Tree:
    @property
    def width(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def offered(self) -> list[list[int]]: ...

def trees_to_bytes(start: bytes, trees: Sequence[Tree], /) -> bytes: ...
def trees_from_bytes(data: bytes, /) -> list[Tree]: ...
def pack(
    trees: Sequence[Tree], categorical: Sequence[bool], consume: bool, n_threads: int, /
) -> dict[str, NDArray[Any]]: ...

class Communicator:
    def __init__(
        self,
        rank: int,
        size: int,
        first_row: int,
        total_rows: int,
        reduce: Callable[[Any, NDArray[np.int64]], NDArray[np.int64]],
        /,
    ) -> None: ...

class Dataset:
    def __init__(
        self,
        labels: NDArray[np.int32] | None,
        numbers: _Floats | None,
        n_classes: int,
        weights: _Floats | None,
        communicator: Communicator,
        n_threads: int,
    ) -> None: ...

def exact_sums(
    values: _Floats,
    groups: NDArray[np.int32] | None,
    n_groups: int,
    communicator: Communicator,
    n_threads: int,
) -> _Floats: ...
def count_by_group(
    groups: NDArray[np.int32], n_groups: int, communicator: Communicator, n_threads: int, /
) -> NDArray[np.int64]: ...
def first_rows(keys: NDArray[np.uint64], /) -> NDArray[np.int64]: ...
def nearest_distances(
    points: NDArray[np.float32], n_probes: int, n_nearest: int, farthest: float, n_threads: int, /
) -> _Floats: ...
def quantile(
    values: _Floats,
    weights: _Floats | None,
    alpha: float,
    communicator: Communicator,
    n_threads: int,
) -> float: ...

class Draws(Enum):
    bootstrap = 0
    by_weight = 1
    distinct = 2

class Question(Enum):
    target = 0
    anomaly = 1
    effect = 2

class BootstrapSample:
    def counts(self) -> NDArray[np.uint32]: ...
    def weights(self) -> _Floats: ...

class Bootstrap:
    def __init__(
        self,
        data: Dataset,
        n_draws: int,
        seed: int,
        groups: NDArray[np.int32] | None = None,
        n_groups: int = 0,
        included: NDArray[np.bool_] | None = None,
        draws: Draws = ...,
        trees_per_half: int = 0,
    ) -> None: ...
    def sample(self, tree_number: int) -> BootstrapSample: ...
    def out_of_bag(self, first: int, n: int) -> NDArray[np.uint8]: ...

class ForestState:
    def __init__(
        self,
        matrix: BinMatrix,
        data: Dataset,
        tree: TreeSettings,
        votes: bool,
        deviations: bool,
        seed: int,
        question: Question = ...,
        features_per_tree: int = 0,
        expected_up_to: Sequence[float] = (),
        prior_weight: float = 0.0,
    ) -> None: ...
    def grow(self, samples: Sequence[BootstrapSample]) -> list[Tree]: ...

class ErrorShape(Enum):
    linear = 0
    square = 1
    exponential = 2

class AdaBoostState:
    def __init__(
        self,
        matrix: BinMatrix,
        data: Dataset,
        tree: TreeSettings,
        resample: bool,
        error_shape: ErrorShape,
        seed: int,
    ) -> None: ...
    def grow(self, round_: int, /) -> Tree: ...
    def revisit(self, round_: int, tree: Tree, /) -> None: ...
    def error(self) -> float: ...
    def is_right_on_all(self) -> bool: ...
    def reweight(self, step: float, /) -> None: ...
    def weights(self) -> _Floats: ...
    def losses(self) -> _Floats: ...
    def leaves(self) -> NDArray[np.uint32]: ...
    def draws(self) -> NDArray[np.uint32]: ...

class Objective:
    def __init__(self, name: str, parameters: Sequence[float]) -> None: ...

class BoostingBackend:
    # Set-up.
    def add_fold(self, matrix: BinMatrix, roles: NDArray[np.uint8] | None, seed: int) -> None: ...
    def set_scores(self, terms: Sequence[tuple[float, Sequence[_Floats]]]) -> None: ...
    def set_stopping_weights(self, weights: _Floats) -> None: ...

    # Rounds. Only trees and scalars cross.
    def grow(self, round_: int, /) -> None: ...
    def revisit(self, trees: Sequence[Tree], /) -> None: ...
    def refit(self, trees: Sequence[Tree], /) -> None: ...
    def add_trees(self, rate: float, /) -> None: ...
    def run(self, others: Sequence[BoostingBackend] = ()) -> None: ...
    def take_round(self) -> list[Tree]: ...
    def training_losses(self) -> list[float]: ...
    def validation_losses(self) -> list[float]: ...
    def stopping_loss(self, fold: int, /) -> float: ...
    def left_out_loss(self, fold: int, round_: int, /) -> float: ...

    # Copies by row: for losses computed in Python, for the end of a fit, and for the trace.
    def set_gradients(self, fold: int, gradient: _Floats, hessian: _Floats) -> None: ...
    def scores(self, fold: int, /) -> _Floats: ...
    def scores_at(self, fold: int, rows: NDArray[np.int64], /) -> _Floats: ...
    def residuals(self, fold: int, /) -> _Floats: ...
    def hessians(self, fold: int, /) -> _Floats: ...
    def leaves(self, tree: int, /) -> NDArray[np.uint32]: ...
    def sampled(self, fold: int, round_: int, /) -> NDArray[np.uint8]: ...
    def terms(self, tree: int, round_: int, /) -> _Floats: ...

def boosting_backend(
    data: Dataset,
    tree: TreeSettings,
    objective: Objective,
    newton_gain: bool,
    vector_leaves: bool,
    subsample: float,
    max_step: float,
    custom_gradients: bool,
    sample_keys: NDArray[np.uint32] | None = None,
    gradient_sampling: bool = False,
    device: Device | None = None,
) -> BoostingBackend: ...

class DeviceError(RuntimeError): ...

def kernel_sources() -> dict[str, str]: ...

class Card:
    def __init__(self, address_of: Callable[[str], int], number: int) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def capability(self) -> int: ...
    @property
    def driver_version(self) -> int: ...
    def load(self, image: bytes, /) -> None: ...

class Device:
    def __init__(self, card: Card, /) -> None: ...
    def traffic(self) -> dict[str, int]: ...
    def close(self) -> None: ...

class LambdaRank:
    def __init__(
        self,
        rows: NDArray[np.int64],
        starts: NDArray[np.int64],
        gains: _Floats,
        top: int,
        reported_top: int,
    ) -> None: ...
    def evaluate(
        self,
        scores: _Floats,
        trains: NDArray[np.bool_],
        n_threads: int,
        gradients: _Floats,
        hessians: _Floats,
    ) -> _Floats: ...

class Predictor:
    def __init__(self, trees: object, features: Features, base: _Floats, /) -> None: ...
    def add(
        self,
        source: Source,
        first: int,
        end: int,
        n_threads: int,
        from_base: bool,
        voters: NDArray[np.uint8] | None,
        scores: _Floats,
    ) -> None: ...
    def apply(
        self, source: Source, first: int, end: int, n_threads: int, leaves: NDArray[np.int32]
    ) -> None: ...
    def add_shap(self, source: Source, n_threads: int, values: _Floats) -> None: ...
    def add_shap_interactions(
        self, source: Source, places: NDArray[np.int32], n_threads: int, values: _Floats
    ) -> None: ...

class Link(Enum):
    exponential = 0
    logistic = 1
    softmax = 2
    sigmoid = 3

def link(kind: Link, factor: float, scores: _Floats, n_threads: int, out: _Floats) -> None: ...

class LinearLoss:
    @staticmethod
    def of_link(link: Link | None, y: _Floats, units: _Floats, curvature: float) -> LinearLoss: ...
    @staticmethod
    def of_function(gradient: Callable[[_Floats], _Floats], curvature: float, /) -> LinearLoss: ...

class LinearSample:
    def __init__(
        self,
        matrix: BinMatrix,
        features: Sequence[int],
        bins: NDArray[np.uint16],
        weights: _Floats,
        start: _Floats,
        loss: LinearLoss,
        /,
    ) -> None: ...

class BinTable:
    def scores(self, base: _Floats, n_threads: int, /) -> _Floats: ...
    def as_trees(
        self, data: Dataset, roles: NDArray[np.uint8], settings: TreeSettings, /
    ) -> list[Tree]: ...

def fit_linear_models(
    samples: Sequence[LinearSample], penalties: Sequence[float], n_threads: int, /
) -> list[list[BinTable]]: ...
