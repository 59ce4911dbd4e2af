from pydantic import ConfigDict, Field

from app.learning.reports.version_shapes import LearningCurve, Report
from app.schemas.common import In, Out
from app.tables.columns import Label


class ReportHead(Out):
    model: str
    version: int


class ReportOut(Report, ReportHead):
    plots: list[str] = Field(description="Each is under the version, at `/plots/{name}.svg`.")


class LearningCurveOut(LearningCurve, ReportHead):
    """Fits on more and more of the training rows, each scored on its own rows and on others."""


class HeldOutPrediction(Out):
    """A classifier adds `probability_LABEL` for each class."""

    model_config = ConfigDict(extra="allow")

    row: int = Field(description="The row's place in the dataset, from 0; stacked datasets count on.")
    part: str = Field(description="`test`, or `cv` for a row that was predicted out of fold.")
    fold: int | None = Field(description="From 0; null for a test row.")
    label: Label
    prediction: Label


class LearningCurveRequest(In):
    model: str
    version: int
