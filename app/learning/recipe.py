"""What a caller asks of training. The same recipe on the same table gives the same result, time budgets aside."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, StrictInt, model_validator

from app.inference.tasks import TaskName
from app.learning.metrics import JOINT
from app.learning.options import Options, Preprocessing

Share = Annotated[float, Field(gt=0, le=1)]
MOST_TARGETS = 200


class Split(Options):
    """Which rows are held out for the test. The folds follow the same rule."""

    test_size: float = Field(0.2, ge=0, lt=1, description="Share of rows to hold out; 0 trains on every row.")
    group: str | None = Field(
        None, description="Rows that share this column's value stay on one side; for a tagger, a sequence."
    )
    time: str | None = Field(None, description="Test on the latest rows by this date or number column.")
    gap: float = Field(0, ge=0, description="Distance kept before later rows: days for dates, else the column's units.")
    column: str | None = Field(None, description="A column that marks test rows with `test`, true or 1.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.gap and self.time is None:
            raise ValueError("`gap` needs `time`")
        return self


class CrossValidation(Options):
    """How the training rows are folded, for the `cv` scores and for every choice that the job makes."""

    method: Literal["kfold", "repeated_kfold", "shuffle", "leave_one_out", "holdout", "none"] = "kfold"
    folds: int = Field(5, ge=2, le=100, description="Folds, or draws for `shuffle`.")
    repeats: int = Field(3, ge=1, le=20, description="For `repeated_kfold`.")
    validation_size: float = Field(0.2, gt=0, lt=1, description="For `shuffle` and `holdout`.")


class Range(Options):
    """Whole numbers if the parameter takes only those."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 with `log`")
        return self


class Search(Options):
    strategy: Literal["grid", "random", "halving", "bayes"] = "grid"
    space: dict[str, Annotated[list[JsonValue], Field(min_length=1)] | Range] | None = Field(
        None, description="Values by parameter or `preprocessing.OPTION`; the algorithm's own space if absent."
    )
    trials: int | None = Field(None, ge=1, description="The most candidates to try.")
    one_standard_error: bool = Field(False, description="Pick the simplest candidate within one standard error.")


class MinPrecision(Options):
    min_precision: Share


class MinRecall(Options):
    min_recall: Share


class TopShare(Options):
    top_share: Share


class ErrorCosts(Options):
    false_positive: float = Field(gt=0)
    false_negative: float = Field(gt=0)


class Costs(Options):
    costs: ErrorCosts


Threshold = Annotated[float, Field(ge=0, le=1)] | MinPrecision | MinRecall | TopShare | Costs


class TargetOptions(Options):
    """For one of several targets, in place of the recipe's own."""

    task: Literal["classification", "regression"] | None = None
    metric: str | None = None
    positive_label: StrictBool | StrictInt | float | str | None = None
    threshold: Threshold | None = None


class Recipe(Options):
    target: str | Annotated[list[str], Field(min_length=1, max_length=MOST_TARGETS)] = Field(
        description="The column to predict, or a list of them."
    )
    per_target: dict[str, TargetOptions] = Field(default_factory=dict, description="Where `target` is a list.")
    algorithm: str = Field("auto", description="A name from `GET /algorithms`.")
    params: dict[str, JsonValue] = Field(default_factory=dict, description="The algorithm's parameters.")
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    task: TaskName | None = Field(None, description="If null, numbers that seldom repeat are a regression.")
    features: list[str] | None = Field(None, min_length=1, description="Exactly the columns to learn from.")
    ignore: list[str] = Field(default_factory=list, description="Columns not to learn from.")
    metric: str | None = Field(None, description="What to select by: `log_loss`, `rmse` or `span_f1` if null.")
    positive_label: StrictBool | StrictInt | float | str | None = Field(
        None, description="Of two classes, the one to find. If null: true, 1 or yes, or else the rarer."
    )
    threshold: Threshold | None = Field(None, description="For two classes: a probability, or a rule to choose one.")
    split: Split = Field(default_factory=Split)
    cv: CrossValidation = Field(default_factory=CrossValidation)
    time_budget_seconds: float | None = Field(None, gt=0, le=604_800, description="`auto` has 60 by default.")
    max_latency_ms: float | None = Field(None, gt=0, description="For `auto`: the most that one row may cost to serve.")
    interpretable: bool = Field(False, description="For `auto`: only linear, additive and small tree models.")
    refit: bool = Field(False, description="Also store a version fitted on all rows, test rows included.")
    seed: int = Field(0, ge=0, lt=2**31, description="Fixes the split, the folds and the fits.")

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    def of_target(self, name: str) -> Self:
        """The ordinary recipe of one of several targets. None learns from another, and they share the latency."""
        changes: dict[str, object] = {
            "target": name,
            "per_target": {},
            "ignore": [*self.ignore, *(other for other in self.targets if other != name)],
            "task": None if self.task == "multi_output" else self.task,
            "metric": JOINT.get(self.metric or "", self.metric),
            "max_latency_ms": self.max_latency_ms and self.max_latency_ms / len(self.targets),
        }
        own = {option: value for option, value in self.per_target.get(name, ()) if value is not None}
        return self.model_copy(update=changes | own)


class TuneRecipe(Recipe):
    search: Search = Field(default_factory=Search)
