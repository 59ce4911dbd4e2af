"""What `auto` tries: families of learners, each with a few proven settings and then variations on its best."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import JsonValue
from scipy.stats import skew

from app.inference.vectored import first_vector
from app.learning.auto.members import ROUNDS, Member
from app.learning.catalogue.entry import Params
from app.learning.problem import Problem
from app.tables.columns import ColumnType

MOST_ROUNDS = 600
FEW_ROWS = 300
FEW_LEVELS: JsonValue = {"method": "mixed", "max_levels": 10}
CHARACTERS: JsonValue = {"unit": "character", "ngrams": [2, 4], "max_terms": 50_000}
ROBUST_OBJECTIVES = {"mae": "l1", "mape": "mape"}


@dataclass(frozen=True)
class Facts:
    """All that the portfolio knows of a table. `classes` is 0 for a regression."""

    rows: int
    columns: int
    numbers: int
    classes: int
    has_text: bool
    skewed: bool
    metric: str

    @classmethod
    def of(cls, problem: Problem, metric: str) -> Self:
        train = problem.train
        classes = train.task.width if train.task.name == "classification" else 0
        texts = len(train.signature.positions(ColumnType.TEXT))
        vectors = sum(len(first_vector(cells)) for cells in train.values.texts.values())
        numbers = len(train.signature.positions(ColumnType.NUMBER, ColumnType.DATETIME))
        skewed = not classes and train.y.min() >= 0 and train.y.std() > 0 and skew(train.y) > 1
        columns = len(train.signature.inputs) + 50 * texts + vectors
        return cls(len(train), columns, numbers, classes, bool(texts), bool(skewed), metric)

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def ramps(self) -> int:
        count = min(16, 400 // max(self.numbers, 1), round(self.rows**0.5 / 5))
        return count if count > 1 else 0

    def leaves(self, usual: int) -> int:
        return round(usual * min(max(self.rows / 15_000, 1) ** 0.5, 4))


Setting = tuple[str, Params]


@dataclass(frozen=True)
class Family:
    """`cells_a_second` bounds the rows that a fit is given. Until it has been tried, it is as promising as `like`."""

    name: str
    openings: Callable[[Facts], list[Setting]]
    variations: Callable[[Facts], dict[str, list[JsonValue]]]
    cells_a_second: float
    bagged: bool = True
    like: str | None = None

    def setting(self, facts: Facts, tried: int, best: Setting | None, rng: random.Random) -> Setting | None:
        openings, choices = self.openings(facts), self.variations(facts)
        if tried < len(openings):
            return openings[tried]
        if best is None or not choices:
            return None
        algorithm, params = best
        varied = rng.sample(list(choices), min(3, len(choices)))
        return algorithm, params | {name: _beside(params.get(name), choices[name], rng) for name in varied}


def _beside(value: JsonValue, choices: list[JsonValue], rng: random.Random) -> JsonValue:
    """One of the two nearest other numbers; any choice where they are not numbers."""
    if isinstance(value, int | float):
        others = [choice for choice in choices if isinstance(choice, int | float) and choice != value]
        below, above = [choice for choice in others if choice < value], [choice for choice in others if choice > value]
        return rng.choice(below[-1:] + above[:1] or [value])
    return rng.choice(choices)


def _with(**options: JsonValue) -> Params:
    return {f"preprocessing.{name}": value for name, value in options.items()}


def _logged(facts: Facts) -> Params:
    return _with(log_target=True) if facts.skewed else {}


def _linear(facts: Facts, strength: float, **options: JsonValue) -> Setting:
    features = _with(outliers="clip", **options)
    if facts.classes:
        return "logistic_regression", {"C": 1 / strength, "tol": 1e-3, "max_iter": 100} | features
    return "ridge", {"alpha": 3 * strength} | features


def _linear_openings(facts: Facts) -> list[Setting]:
    curves = [_linear(facts, strength, ramps=facts.ramps) for strength in (5, 0.5, 40)]
    logged = [_linear(facts, 2, ramps=facts.ramps, log_target=True)] if facts.skewed else []
    products = [_linear(facts, 20, polynomial_degree=2)] if 2 <= facts.numbers <= 20 else []
    few = not facts.classes and 2 * facts.columns < facts.rows < FEW_ROWS  # The usual penalty would flatten a line.
    plain: list[Setting] = [("ridge", {"alpha": 1e-3})] if few else []
    return [*plain, curves[0], _linear(facts, 1), *logged, *curves[1:], *products, _linear(facts, 30)]


def _text_openings(facts: Facts) -> list[Setting]:
    if not facts.has_text:
        return []
    margins = [("ridge", _with(text=text) | {"alpha": alpha}) for alpha in (0.5, 3.0) for text in (CHARACTERS, "tfidf")]
    return [*margins[:2], _linear(facts, 0.02), *margins[2:]]


def _lightgbm(facts: Facts, leaves: int, columns: float, least_rows: int, **more: JsonValue) -> Setting:
    params: Params = {"num_leaves": facts.leaves(leaves), "colsample_bytree": columns, "reg_lambda": 2.0}
    params["min_child_samples"] = min(least_rows, max(1, facts.rows // 30))
    if facts.classes:
        params["max_delta_step"] = 2.0
    elif facts.metric in ROBUST_OBJECTIVES:
        params["objective"] = ROBUST_OBJECTIVES[facts.metric]
    return "lightgbm", params | more


def _lightgbm_openings(facts: Facts) -> list[Setting]:
    return [
        _lightgbm(facts, 24, 0.4, 8, subsample=0.8, **_with(encode="target", arithmetic=12)),
        _lightgbm(facts, 6, 0.4, 5, max_bin=1023, **_with(encode=FEW_LEVELS, value_means=True)),
        _lightgbm(facts, 40, 0.6, 10, **_logged(facts)),
        _lightgbm(facts, 32, 0.8, 3, extra_trees=True, **_with(encode=FEW_LEVELS, arithmetic=4)),
    ]


def _lightgbm_variations(facts: Facts) -> dict[str, list[JsonValue]]:
    return {
        "num_leaves": [facts.leaves(leaves) for leaves in (3, 5, 8, 16, 32, 64)],
        "colsample_bytree": [0.2, 0.35, 0.6, 0.9],
        "subsample": [0.5, 0.8, 1.0],
        "min_child_samples": [2, 5, 15, 40],
        "reg_lambda": [0.1, 2.0, 20.0],
        "extra_trees": [False, True],
        "preprocessing.encode": ["native", "target", FEW_LEVELS],
        "preprocessing.arithmetic": [0, 8, 24],
        "preprocessing.value_means": [False, True],
    }


def _catboost_openings(facts: Facts) -> list[Setting]:
    params: Params = {"depth": 6, "border_count": 128, "leaf_estimation_iterations": 1, "subsample": 0.8, "rsm": 0.5}
    return [("catboost", params | _with(arithmetic=6))] if facts.classes <= 12 else []


def _network_openings(facts: Facts) -> list[Setting]:
    """The fewer the rows, the more a network is held back."""
    small = facts.rows < 4000 * facts.outputs**-0.5
    curved: Params = {"learning_rate": 0.01 if small else 0.02, "dropout": 0.35 if small else 0.1, "weight_decay": 0.2}
    plain: Params = {
        "learning_rate": 0.03,
        "dropout": 0.1 if small else 0.03,
        "weight_decay": 0.05,
        "depth": 3,
        "width": 96,
    }
    steady: Params = {"learning_rate": 0.01, "dropout": 0.4, "weight_decay": 0.3}
    settings = [
        curved | _with(ramps=facts.ramps, scale="quantile", value_means=True) | _logged(facts),
        plain,
        (steady if small else curved | {"dropout": 0.03, "weight_decay": 0.1}) | _with(scale="quantile"),
    ]
    if facts.classes > 4:
        settings[:2] = settings[1::-1]
    return [("averaged_network", {"epochs": 50} | params) for params in settings]


def _network_variations(facts: Facts) -> dict[str, list[JsonValue]]:
    return {
        "width": [64, 128, 192],
        "depth": [1, 2, 3],
        "learning_rate": [0.008, 0.015, 0.03],
        "dropout": [0.0, 0.1, 0.25, 0.45],
        "weight_decay": [0.02, 0.1, 0.4],
        "preprocessing.ramps": [0, facts.ramps // 2, facts.ramps],
        "preprocessing.scale": ["standard", "quantile"],
        "preprocessing.arithmetic": [0, 8],
    }


def _kernel_openings(facts: Facts) -> list[Setting]:
    return [("kernel_machine", _logged(facts)), ("kernel_machine", _with(scale="quantile", encode="target"))]


def _forest_openings(facts: Facts) -> list[Setting]:
    leaf = math.ceil(facts.rows * facts.outputs**0.5 / 8000)
    shares = (0.6, 0.3)
    return [("extra_trees", {"n_estimators": 80, "max_features": share, "min_samples_leaf": leaf}) for share in shares]


def _tree_openings(facts: Facts) -> list[Setting]:
    return [
        ("decision_tree", {"max_depth": depth, "min_samples_leaf": max(2, facts.rows // 100)}) for depth in (4, 2, 3)
    ]


def _fixed(facts: Facts) -> dict[str, list[JsonValue]]:
    return {}


BASELINE = Family("baseline", lambda facts: [("baseline", {})], _fixed, 1e6, bagged=False)
LINEAR = Family("linear", _linear_openings, _fixed, 8e5, bagged=False)
FAMILIES = (
    Family("lightgbm", _lightgbm_openings, _lightgbm_variations, 2.5e6),
    LINEAR,
    Family("text", _text_openings, _fixed, 1e6, bagged=False),
    Family("network", _network_openings, _network_variations, 8e5),
    Family(
        "catboost",
        _catboost_openings,
        lambda facts: {
            "depth": [4, 5, 7],
            "l2_leaf_reg": [1.0, 3.0, 12.0],
            "random_strength": [0.2, 1.0, 3.0],
            "preprocessing.arithmetic": [0, 6, 16],
            "preprocessing.value_means": [False, True],
        },
        2e6,
        like="lightgbm",
    ),
    Family("kernel", _kernel_openings, _fixed, 3e5, bagged=False, like="network"),
    Family("forest", _forest_openings, _fixed, 2e5, bagged=False, like="kernel"),
)
INTERPRETABLE = (LINEAR, Family("tree", _tree_openings, _fixed, 1e6, bagged=False))


def paced(setting: Setting, facts: Facts, seconds: float, earlier: Sequence[Member]) -> Setting:
    """A booster gets the lowest learning rate at which it should still converge in its time."""
    algorithm, params = setting
    if algorithm not in ("lightgbm", "catboost"):
        return setting
    travel = min(max(facts.rows / 400, 5), 100)
    round_seconds = facts.outputs * (2e-4 + 5e-9 * facts.rows * (facts.columns + 10)) * (1 + (algorithm == "catboost"))
    for member in earlier:
        fitted, rate = member.plan.candidate, member.plan.candidate.params.get("learning_rate")
        if fitted.algorithm in ("lightgbm", algorithm) and isinstance(rate, float):
            cut_short = member.fit_seconds > member.plan.seconds
            travel = member.rounds * rate * (1.5 if cut_short else 1) * _reach(fitted.algorithm, fitted.params)
            if fitted.algorithm == algorithm:
                round_seconds = member.fit_seconds / (member.rounds * (1 if cut_short else 1.15) + 10 + 1 / rate)
                round_seconds *= _reach(algorithm, params) / _reach(algorithm, fitted.params)
    rounds = min(0.7 * seconds / round_seconds, MOST_ROUNDS / facts.outputs**0.5)
    rate = min(max(travel / _reach(algorithm, params) / rounds, 0.02), 0.25)
    limit = round(3 * MOST_ROUNDS / facts.outputs**0.5)
    return algorithm, params | {"learning_rate": round(rate, 3), ROUNDS[algorithm]: limit}


def _reach(algorithm: str, params: Params) -> float:
    """How much one tree learns, against a usual one."""
    leaves = params.get("num_leaves")
    if not isinstance(leaves, int):
        return 0.8
    return float(min(leaves / 24, 1.5) ** 0.6) * (0.6 if params.get("extra_trees") else 1)
