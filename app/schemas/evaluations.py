from datetime import datetime
from typing import Self

from pydantic import ConfigDict, Field, SkipValidation, StrictInt, model_validator

from app.learning.metrics import Scores
from app.learning.reports.shapes import Evaluation
from app.schemas.common import In, ModelName, Out, VersionChoice
from app.schemas.predictions import Cell, ReadingOptions, ScoringOptions, TargetChoice

MOST_SLICES = 20


class AgainstVersion(In):
    version: VersionChoice
    model: ModelName | None = Field(None, description="The same model if absent.")


class AgainstColumn(In):
    column: str = Field(description="Holds another model's predictions, or its scores for the positive label.")
    threshold: float = Field(0.5, ge=0, le=1, description="The probability above which that model flags a row.")


Against = StrictInt | str | AgainstVersion | AgainstColumn


class EvaluateOptions(ScoringOptions):
    model: ModelName
    version: VersionChoice | None = Field(None, description="A number, an alias or `latest`; `production` if absent.")
    slices: list[str] = Field(
        [], max_length=MOST_SLICES, description="Columns by whose values to score groups of rows."
    )
    against: Against | None = Field(
        None, description="What to compare with. A bare name is a column of the rows, or else a version."
    )
    target: TargetChoice = None


class EvaluateRequest(EvaluateOptions):
    """Give one of `dataset`, `rows` and `columns`. The labels are in the column that the version was trained on."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"model": "churn", "dataset": "ds_1", "slices": ["plan"], "against": 1}]}
    )

    dataset: str | None = Field(None, description="A dataset's id.")
    # The model's signature checks the cells.
    rows: SkipValidation[list[dict[str, Cell]] | None] = Field(None, description="One object a row.")
    columns: SkipValidation[dict[str, list[Cell]] | None] = Field(None, description="One list a column.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.dataset, self.rows, self.columns)) != 1:
            raise ValueError("Give exactly one of `dataset`, `rows` and `columns`")
        return self


class EvaluateFileOptions(ReadingOptions, EvaluateOptions):
    """The query that goes with a file as the body."""

    against: str | None = Field(None, description="A column of the file, or else a version, to compare with.")


class EvaluationHead(Out):
    id: str
    created_at: datetime
    model: str
    version: int
    dataset: str | None


class EvaluationSummary(EvaluationHead):
    rows: int
    metrics: Scores


class EvaluationOut(Evaluation, EvaluationHead):
    plots: list[str] = Field(description="Each is at `/evaluations/{id}/plots/{name}.svg`.")
