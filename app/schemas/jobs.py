from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from app.learning.exploring.shapes import optional
from app.learning.progress import Progress
from app.notices import Notice
from app.schemas.common import Out
from app.schemas.exploring import Exploration

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobResult(Out):
    """The version that the job made or used, whose scores are at `/models/{name}/versions/{version}`.

    Fields that do not apply to the job are left out.
    """

    model: str
    version: int
    refit_version: int | None = optional("The version fitted on all rows.")
    promoted: bool | None = optional("With `promote`: whether it took traffic.")
    rows: int | None = optional("Rows that were scored.")


class JobError(Out):
    code: str
    message: str


class JobOut(Out):
    id: str
    kind: str = Field(examples=["train"])
    state: JobState = Field(description="While `queued` or `running`, ask again with `GET /jobs/{job_id}?wait=60`.")
    model: str | None
    progress: Progress
    result: JobResult | Exploration | None = Field(description="Once the job has succeeded.")
    error: JobError | None = Field(description="Why the job failed.")
    notices: list[Notice]
    output: str | None = Field(description="The path of the job's download, while there is one.")
    attempts: int = Field(description="How many times a worker has taken the job.")
    stop_requested: bool
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    request: dict[str, JsonValue] = Field(description="What the job was asked to do.")


class WorkerOut(Out):
    id: str
    host: str
    pid: int
    started_at: datetime
    max_jobs: int
    jobs: list[str] = Field(description="The jobs that it is running.")
