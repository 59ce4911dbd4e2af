"""Chooses where fits run."""

from app.compute.cores import usable_cores
from app.compute.local import Machine
from app.compute.scheduling import Engine, JobRunner
from app.settings import Settings

__all__ = ["Engine", "JobRunner", "open_engine"]


def open_engine(settings: Settings) -> Engine:
    """Use as a context manager. The libraries start loading at once, in the background."""
    return Engine(Machine(settings.fit_slots or usable_cores(), settings))
