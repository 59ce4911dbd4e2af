from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field, JsonValue, StringConstraints

from app.inference.tasks import TaskName
from app.learning.reports.shapes import PoolEffect
from app.learning.reports.version_shapes import TargetCard
from app.learning.results import Member, RowCounts, SignatureColumn, VersionMetrics
from app.notices import Notice
from app.schemas.common import ALIAS_NAME, In, Out, VersionChoice
from app.tables.columns import Label

AliasName = Annotated[str, StringConstraints(pattern=ALIAS_NAME, max_length=64)]


class ModelOut(Out):
    name: str
    created_at: datetime
    versions: int = Field(description="How many versions it has.")
    latest: int
    aliases: dict[str, int] = Field(examples=[{"production": 3}])


class VersionOut(Out):
    model: str
    version: int
    aliases: list[str]
    task: TaskName
    target: str | list[str]
    algorithm: str
    params: dict[str, JsonValue] = Field(description="The values that were chosen.")
    preprocessing: dict[str, JsonValue] = Field(description="The values that were chosen.")
    signature: list[SignatureColumn] = Field(description="The columns that a prediction needs.")
    classes: list[Label] | None
    positive_label: Label | None
    threshold: float | None
    metric: str = Field(description="What it was selected by.")
    metrics: VersionMetrics
    targets: dict[str, TargetCard] | None = Field(description="With several targets; `metrics` are then overall.")
    rows: RowCounts
    members: list[Member] = Field(description="The parts of a blend.")
    best_simple: Member | None = Field(description="The best single simple model that `auto` tried.")
    self_training: PoolEffect | None = Field(description="Whether the unlabelled rows helped.")
    notices: list[Notice]
    refit_of: int | None = Field(description="The measured version of which this one is a fit on all rows.")
    update_of: int | None = Field(description="The version from which this one went on learning.")
    id: str
    job: str
    datasets: list[str]
    recipe: dict[str, JsonValue] = Field(description="What was asked for; defaults are left out.")
    bundle_bytes: int
    created_at: datetime


class AliasRequest(In):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 3}]})

    version: VersionChoice
    force: bool = Field(False, description="Move the alias even if its callers would break.")


class AliasMoveOut(Out):
    model: str
    alias: str
    version: int | None = Field(description="Null where the alias was removed.")
    previous: int | None = Field(description="Null where the alias was made.")
    by: str = Field(description="The id of the key or job that moved it.")
    rollback: bool
    created_at: datetime


class AliasOut(Out):
    model: str
    alias: str
    version: int
    previous: int | None
