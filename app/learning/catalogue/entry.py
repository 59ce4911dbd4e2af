"""What an entry of the catalogue says about its algorithm. Libraries are named, and imported only to fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from app.arrays import Floats, Ints
from app.inference.scorers import Matrix
from app.inference.tasks import TaskName
from app.learning.options import Preprocessing
from app.learning.recipe import Range

Params = dict[str, JsonValue]
type Space = Mapping[str, list[JsonValue] | Range]
# Mixing with even odds also mends a probability of 0. A temperature keeps a linear model linear.
type Softening = Literal["temperature", "mixing"]

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Rounds = Annotated[int, Field(ge=1, le=100_000)]
Leaves = Annotated[int, Field(ge=2, le=131_072)]
HeldOut = Annotated[float, Field(gt=0, le=0.5)]


@dataclass(frozen=True)
class Diet:
    """What an estimator can take besides a dense, complete matrix; and whether it wants its target standardised."""

    sparse: bool = False
    gaps: bool = False
    native_categories: bool = False
    weights: bool = True
    standard_target: bool = False
    negatives: bool = True


@dataclass(frozen=True)
class Lesson:
    """What one fit learns from. A learner that can stop early watches `watched`, and ends by `deadline`."""

    matrix: Matrix
    y: Floats | Ints
    weights: Floats | None = None
    native: Sequence[int] = ()
    watched: tuple[Matrix, Floats | Ints] | None = None
    deadline: float | None = None

    @property
    def classes(self) -> int:
        """0 in a regression. Every class up to the last has a row."""
        return int(self.y.max()) + 1 if self.y.dtype.kind == "i" else 0

    def can_hold_out(self, share: float) -> bool:
        """Whether scikit-learn can make the stratified split by which it stops early."""
        enough = share * len(self.y) >= max(self.classes, 2)
        return enough and (not self.classes or bool(np.bincount(self.y.astype(np.int64)).min() >= 2))


@dataclass(frozen=True)
class Shape:
    """Of a training matrix, as far as it can be told beforehand. `outputs` is the classes, or 1."""

    rows: int
    columns: int
    outputs: int
    groups: int = 1


def plain_fit(estimator: Any, lesson: Lesson, **more: object) -> None:
    weights = {} if lesson.weights is None else {"sample_weight": lesson.weights}
    estimator.fit(lesson.matrix, lesson.y, **weights, **more)


def own_fit(estimator: Any, lesson: Lesson) -> None:
    """For an estimator of ours that needs all of the lesson: which columns are categories, or which rows to watch."""
    estimator.scorer_ = estimator.learn(lesson)


@dataclass(frozen=True)
class Fit:
    """Fits any estimator of an entry on one lesson."""

    how: Callable[[Any, Lesson], None]
    lesson: Lesson

    def __call__(self, estimator: Any) -> None:
        self.how(estimator, self.lesson)


@dataclass(frozen=True)
class Sweep:
    """Scores many values of one parameter for little more than the cost of one.

    `run(estimator, fit, param, values, matrix)` yields the matrix's outputs at each value, in the order given: rising.
    """

    param: str
    run: Callable[[Any, Fit, str, Sequence[Any], Matrix], Iterator[Floats]]


@dataclass(frozen=True)
class Algorithm:
    """`estimators` are "module:Class", or a function of the parameters. `params` maps each name to its type.

    `simpler` gives the parameters along which a model gets simpler: +1 as they rise, -1 as they fall.
    `calibrate` is for classifiers whose outputs are margins or votes rather than probabilities.
    `soften` has the ways to try on probabilities that are far too sure. Unlike calibration, they change no label.
    `tolerance` is how closely a compiled scorer must agree with the estimator.
    `variant` gives the fields that differ under some parameters, and `conflicts` each refusal with whether it holds.
    `nests` is the parameter that names other entries; `estimators` are then functions in `learning.ensembles`.
    `takes_rows` is for `estimators` that are, like those, a function `(candidate, rows, seed, threads) -> Fitted`.
    `pool` is for one that also learns from unlabelled rows, and `grouped` for one that varies by `params.group`.
    `compress` is for an estimator that is quicker on a sparse copy of a matrix that is mostly zeros.
    `memory` is the bytes that a fit takes besides its matrix.
    `extra` is the optional package, and the project's extra, that it needs.
    """

    name: str
    summary: str
    estimators: Mapping[TaskName, str | Callable[..., Any]]
    preprocessing: Preprocessing
    params: Mapping[str, object] = field(default_factory=dict)
    task_params: Mapping[TaskName, Mapping[str, object]] = field(default_factory=dict)
    defaults: Params = field(default_factory=dict)
    space: Space = field(default_factory=dict)
    simpler: Mapping[str, int] = field(default_factory=dict)
    diet: Diet = Diet()
    fit: Callable[[Any, Lesson], None] = plain_fit
    sweep: Sweep | None = None
    compress: bool = False
    calibrate: bool = False
    soften: Sequence[Softening] = ()
    max_rows: int | None = None
    tolerance: float = 1e-9
    variant: Callable[[Params], Mapping[str, Any]] = lambda params: {}
    conflicts: Callable[[Params], Mapping[str, object]] = lambda params: {}
    memory: Callable[[dict[str, Any], Shape], float] = lambda params, shape: 0
    nests: str | None = None
    takes_rows: bool = False
    pool: bool = False
    grouped: bool = False
    extra: str | None = None

    def params_for(self, task: TaskName) -> dict[str, object]:
        return {**self.params, **self.task_params.get(task, {})}


def either(module: str, stem: str) -> dict[TaskName, str | Callable[..., Any]]:
    return {"classification": f"{module}:{stem}Classifier", "regression": f"{module}:{stem}Regressor"}


def both(estimator: str) -> dict[TaskName, str | Callable[..., Any]]:
    return {"classification": estimator, "regression": estimator}


def wanting(**options: JsonValue) -> Preprocessing:
    return Preprocessing.model_validate(options)


SCALED = wanting(impute="median", scale="standard", encode="mixed", text="tfidf")
FOR_TREES = wanting(impute="median", scale="none", encode={"method": "mixed", "max_levels": 20}, text="tfidf")
FOR_BOOSTING = wanting(impute="none", scale="none", encode="native", text="tfidf")
