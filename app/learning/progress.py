"""What a running job tells the outside, and what it asks of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue
from pydantic_core import to_jsonable_python


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    message: str


@dataclass(frozen=True)
class Trial:
    """One candidate's cross-validation. `mean` pools its out-of-fold predictions; `folds` scores each fold.

    `target` is set where a job has several.
    """

    number: int
    algorithm: str
    params: dict[str, JsonValue]
    state: Literal["complete", "failed", "timed_out"]
    metric: str
    seconds: float
    mean: float | None = None
    std_error: float | None = None
    folds: tuple[float | None, ...] = ()
    train_mean: float | None = None
    rows: int | None = None
    error: str | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "params", to_jsonable_python(self.params))  # A stored list comes back as a tuple.


@dataclass(frozen=True)
class Monitor:
    """Callbacks are frequent and should be cheap; any may raise `Abandoned`.

    `on_trial` also gets opaque bytes. Those of an interrupted attempt, passed as `resumed`, are not fitted again.
    """

    on_progress: Callable[[Progress], None] = lambda progress: None
    on_trial: Callable[[Trial, bytes], None] = lambda trial, state: None
    should_stop: Callable[[], bool] = lambda: False
    resumed: Sequence[bytes] = ()
