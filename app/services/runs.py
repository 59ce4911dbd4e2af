"""What a kind of job is given and gives back. A kind is a function from `Run` to `Outcome`."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy.orm import Session

from app.learning.progress import Monitor
from app.learning.runner import Runner
from app.models import Job
from app.notices import Notice
from app.schemas.exploring import Exploration
from app.schemas.jobs import JobResult
from app.services.context import Context


@dataclass(frozen=True)
class Run:
    """One attempt at a job. Heavy work belongs in the runner's tasks, where it can be killed."""

    context: Context
    job_id: str
    attempt: int
    request: dict[str, JsonValue]
    runner: Runner
    monitor: Monitor

    def output_key(self, suffix: str) -> str:
        """Where this attempt, and no other, may write the job's download."""
        return f"{Job.folder_of(self.job_id)}/output-{self.attempt}{suffix}"


@dataclass(frozen=True)
class Output:
    key: str
    media_type: str


@dataclass(frozen=True)
class Outcome:
    result: JobResult | Exploration
    notices: tuple[Notice, ...] = ()
    output: Output | None = None


# A kind that adds records returns this instead. It runs in the transaction that ends the job, and may be retried.
Commit = Callable[[Session], Outcome]
