"""Jobs, and the workers that run them. Times that are floats come from the database's clock."""

from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.learning.progress import Progress, Trial
from app.models.base import Base, Document, Record
from app.notices import Notice

ACTIVE = ("queued", "running")


class Job(Record):
    """`attempt` rises with each claim and fences that claim's writes; `losses` counts the workers that fell silent.

    Nobody may claim the job before `held_until`: the end of a running job's lease, or of a queued job's pause.
    """

    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state", "id"), Index(None, "model", "id"), Index(None, "kind", "id"))
    prefix = "job"

    kind: Mapped[str]
    model: Mapped[str | None]
    state: Mapped[str] = mapped_column(default="queued")
    attempt: Mapped[int] = mapped_column(default=0)
    losses: Mapped[int] = mapped_column(default=0)
    held_until: Mapped[float] = mapped_column(default=0)
    worker: Mapped[str | None]
    stop_requested: Mapped[bool] = mapped_column(default=False)
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    error_code: Mapped[str | None]
    error_message: Mapped[str | None]
    output_key: Mapped[str | None]
    output_type: Mapped[str | None]
    progress: Mapped[Progress] = mapped_column(Document(Progress), default=Progress(0, 0, "Queued."))
    notices: Mapped[tuple[Notice, ...]] = mapped_column(Document(tuple[Notice, ...]), default=())
    result: Mapped[dict[str, JsonValue] | None] = mapped_column(Document(dict[str, JsonValue]))
    request: Mapped[dict[str, JsonValue]] = mapped_column(Document(dict[str, JsonValue]))


class JobTrial(Base):
    """`position` is the order of finishing. `state_key` names the file from which a later attempt resumes."""

    __tablename__ = "trials"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int]
    state_key: Mapped[str | None]
    trial: Mapped[Trial] = mapped_column(Document(Trial))


class Hold(Base):
    """A dataset or version that a job needs until it ends."""

    __tablename__ = "holds"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    record_id: Mapped[str] = mapped_column(primary_key=True, index=True)


class JobTally(Base):
    """Ended jobs that took up to `bound_seconds`, counted for ever, so that metrics never fall as jobs expire."""

    __tablename__ = "job_tallies"

    kind: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(primary_key=True)
    bound_seconds: Mapped[str] = mapped_column(primary_key=True)
    jobs: Mapped[int]
    seconds: Mapped[float]


class WorkerRow(Record):
    __tablename__ = "workers"
    prefix = "wrk"

    host: Mapped[str]
    pid: Mapped[int]
    max_jobs: Mapped[int]
    alive_until: Mapped[float]
