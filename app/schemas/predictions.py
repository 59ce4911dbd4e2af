from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, SkipValidation, model_validator

from app.inference.tasks import TaskName
from app.learning.results import SignatureColumn
from app.notices import Notice
from app.schemas.common import In, ModelName, Out, VersionChoice
from app.tables.columns import Label
from app.tables.options import ReadOptions

Cell = float | str | bool | None
TargetChoice = Annotated[str | None, Field(description="Which of a version's several targets to look at.")]


class ScoringOptions(In):
    allow_absent: bool = Field(False, description="Read a column that is not sent as missing, and do not refuse it.")
    threshold: float | None = Field(
        None, ge=0, le=1, description="With two classes: the probability above which the positive label is predicted."
    )


class PredictOptions(ScoringOptions):
    model: ModelName
    version: VersionChoice | None = Field(None, description="A number, an alias or `latest`; `production` if absent.")
    id_column: str | None = Field(None, description="A column to echo as `ids`.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Adds `intervals` or label `sets` that hold the truth about this often."
    )


class PredictRequest(PredictOptions):
    """Give `rows` or `columns`. Null is a missing value; columns that the model does not use are ignored."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"model": "churn", "rows": [{"tenure": 5, "plan": "basic"}]}]}
    )

    # The model's signature checks the cells.
    rows: SkipValidation[list[dict[str, Cell]] | None] = Field(None, description="One object a row.")
    columns: SkipValidation[dict[str, list[Cell]] | None] = Field(None, description="One list a column.")

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if (self.rows is None) == (self.columns is None):
            raise ValueError("Give either `rows` or `columns`")
        return self


class ReadingOptions(In):
    """How to read a file that is sent as the body."""

    delimiter: str | None = Field(None, description="Of a CSV body; found from the body if absent.")
    encoding: str | None = Field(None, description="Of a CSV body; found from the body if absent.")
    decimal: Literal[".", ","] | None = Field(None, description="The body's decimal mark, if not that of training.")
    date_format: str | None = Field(None, description="A strptime pattern, if dates are not spelled as in training.")
    header_row: int | None = Field(None, ge=0, le=10_000, description="Counted from 1; 0 if there is no header.")
    sheet: str | None = Field(None, description="Of a workbook; else the one with the model's columns.")

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadingOptions.model_fields)))


class FileOptions(ReadingOptions, PredictOptions):
    """The query that goes with a file as the body."""


class Certainty(Out):
    """One item a row, for one target. Fields that do not apply are left out."""

    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = Field(None, description="For each row, in the order of `classes`.")
    intervals: list[list[float]] | None = Field(None, description="With `coverage`: a low and a high value a row.")
    sets: list[list[Label]] | None = Field(None, description="With `coverage`: each row's plausible labels.")


class Predictions(Certainty):
    """One item a row, in the order sent. Fields that do not apply are left out."""

    model: str
    version: int
    predictions: list[Label | dict[str, Label]] = Field(
        description="Labels as they were in the training table, or values; with several targets, an object of them."
    )
    targets: dict[str, Certainty] | None = Field(None, description="With several targets.")
    ids: list[Label | None] | None = Field(None, description="The cells of `id_column`.")
    notices: list[Notice]


class BatchRequest(PredictOptions):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"model": "churn", "dataset": "ds_1", "keep": ["customer_id"]}]}
    )

    dataset: str = Field(description="A dataset's id.")
    keep: list[str] = Field([], description="Columns of the dataset to copy into the output, after `id_column`.")
    format: Literal["csv", "parquet", "arrow"] = Field("csv", description="Of the job's output.")


class TargetSignature(Out):
    task: TaskName
    classes: list[Label] | None = None
    positive_label: Label | None = None
    threshold: float | None = None


class SignatureOut(TargetSignature):
    model: str
    version: int
    signature: list[SignatureColumn]
    sequence: str | None = Field(description="For a tagger: the column that says which rows are one sequence.")
    targets: dict[str, TargetSignature] | None = Field(description="With several targets.")
