"""The shapes of scores and evaluations. They are sent and stored as they are, with null for what is undefined."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.inference.tasks import TaskName
from app.learning.metrics import Scores
from app.notices import Notice
from app.tables.columns import Label

Interval = tuple[float, float]
Series = list[float | None]


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Finding(Shape):
    code: str
    message: str
    advice: str | None = Field(None, description="What to try.")


class ClassScores(Shape):
    label: Label
    rows: int
    metrics: Scores = Field(description="Of this class against the rest.")


class SpanScores(Shape):
    kind: str = Field(description="A tag without its prefix.")
    spans: int
    metrics: Scores


class ConfusionMatrix(Shape):
    labels: list[Label]
    counts: list[list[int]] = Field(description="A row for each actual label, a column for each predicted one.")
    unknown: list[int] | None = Field(description="One more row, for actual labels that the model does not know.")


class RocCurve(Shape):
    label: Label
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class PrecisionRecallCurve(Shape):
    label: Label
    recall: list[float]
    precision: list[float]


class ThresholdCurve(Shape):
    """What flagging every row whose probability is above each threshold would give."""

    chosen: float
    threshold: list[float]
    flagged_share: Series
    precision: Series
    recall: Series
    f1: Series


class CalibrationCurve(Shape):
    """Rows in bins by probability: of the positive class or, with more classes, of the predicted one."""

    predicted: list[float]
    observed: list[float]
    rows: list[int]


class ResidualSample(Shape):
    """A random sample of rows, and those with the largest errors. A residual is actual minus predicted."""

    actual: list[float]
    predicted: list[float]
    residual: list[float]


class QuantileCurve(Shape):
    """Quantiles of the standardised residuals beside those of a normal distribution."""

    normal: list[float]
    residual: list[float]


class Curves(Shape):
    roc: list[RocCurve] = []
    precision_recall: list[PrecisionRecallCurve] = []
    threshold: ThresholdCurve | None = None
    calibration: CalibrationCurve | None = None
    residuals: ResidualSample | None = None
    qq: QuantileCurve | None = None


class Scorecard(Shape):
    task: TaskName
    target: str | list[str]
    positive_label: Label | None
    metric: str = Field(description="The metric that the version was selected by.")
    rows: int = Field(description="Labelled rows that were scored.")
    metrics: Scores
    intervals: dict[str, Interval | None] = Field(description="95% bootstrap intervals, by metric.")
    baseline: Scores = Field(description="Of always predicting the training mean, or the training class shares.")
    findings: list[Finding] = Field(description="How the scores compare with the baseline's, in plain words.")
    by_class: list[ClassScores] | None
    by_span: list[SpanScores] | None = Field(None, description="For a tagger.")
    confusion_matrix: ConfusionMatrix | None
    curves: Curves


class Group(Shape):
    value: Label | None = Field(description="The column's value, or a range of numbers; null for missing.")
    rows: int
    metrics: Scores
    interval: Interval | None = Field(description="95% interval of the version's own `metric`.")
    mean_actual: float | None = Field(description="The target's mean, or the share of rows with the positive label.")
    mean_predicted: float | None = Field(description="The mean prediction, or the share of rows flagged.")


class Slice(Shape):
    column: str
    groups: list[Group]
    other: Group | None = Field(description="All the rarer values together, where there are too many to list.")


class Difference(Shape):
    this: float | None
    other: float | None
    difference: float | None = Field(description="This version's score minus the other's.")
    interval: Interval | None = Field(description="95% paired bootstrap interval of the difference.")
    verdict: Literal["better", "worse", "unclear"] = Field(description="Unclear while the interval holds zero.")


class Comparison(Shape):
    name: str = Field(description="What this version was compared with.")
    rows: int
    metrics: dict[str, Difference]


class PoolEffect(Shape):
    """A self-trained version beside its base learner alone, on the same folds and by real labels."""

    base: str
    rows: int = Field(description="The unlabelled rows that it could learn from.")
    verdict: Literal["better", "worse", "unclear"] = Field(description="By the version's own `metric`.")
    metrics: dict[str, Difference]


class UnknownLabel(Shape):
    label: Label
    rows: int


class NewRows(Shape):
    rows: int
    metrics: Scores
    intervals: dict[str, Interval | None]


class TargetEvaluation(Scorecard):
    unlabelled_rows: int = Field(description="Rows left out because they have no label.")
    unknown_labels: list[UnknownLabel] = Field(description="The commonest labels that the model does not know.")
    fitted_rows: int = Field(description="Rows that the version was fitted on, which flatter it.")
    new_rows: NewRows | None = Field(description="Scores of the other rows alone, where some were fitted on.")
    slices: list[Slice]
    against: Comparison | None
    notices: list[Notice]


class Evaluation(TargetEvaluation):
    targets: dict[str, TargetEvaluation] | None = Field(None, description="With several targets: each one's.")
