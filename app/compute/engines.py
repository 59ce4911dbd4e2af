"""Chooses where fits run."""

from importlib.util import find_spec

from app.compute.cores import usable_cores
from app.compute.local import Machine
from app.compute.scheduling import Engine, JobRunner
from app.errors import Invalid
from app.settings import Settings

__all__ = ["Engine", "JobRunner", "open_engine"]


def open_engine(settings: Settings) -> Engine:
    """Use as a context manager. The libraries start loading at once, in the background."""
    if settings.dask_scheduler is None:
        return Engine(Machine(settings.fit_slots or usable_cores(), settings.limits))
    if find_spec("distributed") is None:
        raise Invalid("missing_extra", "FITSERVE_DASK_SCHEDULER needs the extra `dask`: install `.[dask]`.")
    from app.compute.cluster import Cluster

    return Engine(Cluster(settings))
