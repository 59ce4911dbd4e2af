"""The database's rows. A change here needs a migration."""

from app.models.base import Base, Record
from app.models.datasets import Dataset
from app.models.evaluations import Evaluation
from app.models.jobs import Hold, Job, JobTally, JobTrial, WorkerRow
from app.models.keys import Key, Receipt, Ticket
from app.models.monitoring import Logged, Window
from app.models.versions import Alias, AliasMove, Model, Registry, Version

__all__ = [
    "Alias",
    "AliasMove",
    "Base",
    "Dataset",
    "Evaluation",
    "Hold",
    "Job",
    "JobTally",
    "JobTrial",
    "Key",
    "Logged",
    "Model",
    "Receipt",
    "Record",
    "Registry",
    "Ticket",
    "Version",
    "Window",
    "WorkerRow",
]
