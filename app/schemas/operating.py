"""Bodies and replies for models in production."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import ConfigDict, Field, JsonValue, SkipValidation, StringConstraints, model_validator

from app.learning.metrics import Scores
from app.learning.recipe import CrossValidation, Split
from app.learning.reports.shapes import Difference
from app.models.versions import PRODUCTION
from app.notices import Notice
from app.schemas.common import Datasets, In, ModelName, Out, VersionChoice, listed
from app.schemas.models import AliasName
from app.schemas.plans import Canary, CanaryShare, MonitoringSettings
from app.schemas.predictions import Cell
from app.tables.columns import Label

Force = Annotated[bool, Field(description="Go ahead even if today's callers would break.")]


class RollbackRequest(In):
    alias: AliasName = PRODUCTION
    from_version: int | None = Field(None, description="Refuse unless the alias is here, so that a retry is safe.")
    force: Force = False


class PromoteRequest(In):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 4, "dataset": "ds_1"}]})

    version: VersionChoice
    dataset: Datasets | None = Field(None, description="Labelled rows; those that the version came from if absent.")
    metric: str | None = Field(None, description="The one that the version was selected by if absent.")
    min_rows: int = Field(100, ge=30, description="The fewest labelled rows that neither version was fitted on.")
    alias: AliasName = PRODUCTION
    force: Force = False


class PromotionOut(Out):
    model: str
    alias: str
    version: int
    against: int = Field(description="The version that had the alias.")
    promoted: bool
    reason: str
    metric: str
    rows: int = Field(description="Labelled rows that neither version was fitted on.")
    fitted_rows: int = Field(description="Rows left out because one of them was.")
    comparison: Difference | None = Field(description="Null with too few rows.")


class CanaryRequest(CanaryShare):
    version: VersionChoice


class TrafficRequest(In):
    """What is left out is switched off."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"canary": {"version": 4, "share": 0.1}, "shadow": 5}]})

    canary: CanaryRequest | None = None
    shadow: VersionChoice | None = Field(None, description="Also scores what production answers, unseen by callers.")
    force: Force = False


class ShadowComparison(Out):
    """Differences are in the target's units, or in probability: the largest over the classes."""

    rows: int = Field(description="Rows that both versions scored.")
    skipped_rows: int = Field(description="Rows that the shadow had no time for.")
    failed_rows: int = Field(description="Rows of requests that the shadow refused.")
    agreement: float | None = Field(description="For classes: the share of rows with the same label.")
    mean_difference: float | None = Field(description="For values: the shadow's less production's.")
    mean_absolute_difference: float | None


class TrafficOut(Out):
    model: str
    production: int
    canary: Canary | None
    shadow: int | None
    comparison: ShadowComparison | None = Field(description="Of the shadow with production.")


class Bin(Out):
    label: str
    expected: float = Field(description="Share of the training rows.")
    observed: float = Field(description="Share of the window's rows.")


class Drift(Out):
    column: str
    score: float | None = Field(description="Population stability index, less what chance gives. Null if unknown.")
    drifted: bool
    bins: list[Bin]


class DriftHour(Out):
    start: datetime
    rows: int
    enough_rows: bool
    drifted: list[str] = Field(description="The inputs that drifted in this hour alone.")
    prediction_drifted: bool


class LiveScores(Out):
    version: int
    rows: int = Field(description="Logged predictions with a label; the latest 50,000 at most.")
    metric: str = Field(description="The metric that the version was selected by.")
    metrics: Scores
    interval: tuple[float, float] | None = Field(description="95% bootstrap interval of `metric`.")
    expected: Scores = Field(description="The version's test scores, or else its cross-validated ones.")


class MonitoringOut(Out):
    model: str
    version: int
    since: datetime
    rows: int = Field(description="Rows that the version has answered since then.")
    enough_rows: bool
    drift: list[Drift]
    prediction_drift: Drift
    history: list[DriftHour] = Field(description="Oldest first; hours with no rows are left out.")
    live: list[LiveScores] = Field(description="For each version that has feedback, over the whole log.")
    settings: MonitoringSettings
    notices: list[Notice]


class LoggedOut(Out):
    id: str = Field(description="The cell of the id column, or else `REQUEST_ID/ROW`.")
    at: datetime
    version: int
    shadow: bool
    inputs: dict[str, JsonValue] | None = Field(description="Null for a shadow, which scored the same row.")
    prediction: Label | dict[str, Label]
    probabilities: list[float] | None
    label: Label | None


class FeedbackRequest(In):
    """Give `ids` and `labels`; or else `rows` or a `dataset` that has `id_column` and the model's target."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "churn", "ids": ["c7"], "labels": ["Yes"]}]})

    model: ModelName
    # The model's target checks the cells.
    ids: SkipValidation[list[Cell] | None] = Field(None, description="Of rows in the prediction log.")
    labels: SkipValidation[list[Cell] | None] = Field(None, description="The true outcome for each of `ids`.")
    rows: SkipValidation[list[dict[str, Cell]] | None] = Field(None, description="One object a row.")
    dataset: str | None = Field(None, description="A dataset's id.")
    id_column: str | None = Field(None, description="That of the model's monitoring settings if absent, or else `id`.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.ids, self.rows, self.dataset)) != 1:
            raise ValueError("Give exactly one of `ids`, `rows` and `dataset`")
        if (self.ids is None) != (self.labels is None):
            raise ValueError("`ids` and `labels` go together")
        return self


class FeedbackOut(Out):
    model: str
    matched: int = Field(description="Ids whose label was joined to a logged prediction.")
    unmatched: int
    unmatched_ids: list[str] = Field(description="The first 100. Their labels were not kept.")
    notices: list[Notice]


class LogDatasetRequest(In):
    name: Annotated[str, StringConstraints(min_length=1, max_length=200)] | None = None
    since: datetime | None = Field(None, description="Only rows predicted from then on; UTC if it has no zone.")


class _FromVersion(In):
    dataset: Datasets
    version: VersionChoice | None = Field(None, description="The version to start from; `production` if absent.")
    promote: bool = Field(False, description="Move `production` to the new version. Needs the scope `admin`.")
    force: Force = False

    @property
    def datasets(self) -> list[str]:
        return listed(self.dataset)


class RetrainRequest(_FromVersion):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": ["ds_1", "ds_2"]}]})

    changes: dict[str, JsonValue] = Field({}, description="Fields of `/train` or `/tune` that replace the recipe's.")


class UpdateRequest(_FromVersion):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "ds_2"}]})

    epochs: int = Field(5, ge=1, le=1000, description="Passes over the new rows. Naive Bayes always takes one.")
    split: Split | None = Field(None, description="Of the new rows; as in the version's recipe if absent.")
    cv: CrossValidation | None = Field(None, description="On the new rows; as in the version's recipe if absent.")
