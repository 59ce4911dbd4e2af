import pytest

from app.compute.engines import Engine, open_engine
from app.compute.local import Machine
from app.limits import Limits
from app.settings import Settings
from tests.support.cluster import DaskCluster


@pytest.fixture(scope="module")
def machine():
    with Engine(Machine(2, Limits(max_fit_memory_mb=300), preload=None)) as engine:
        yield engine


@pytest.fixture(scope="module")
def cluster_over_tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with DaskCluster(folder, tls=True) as dask:
        dask.start_scheduler()
        worker = dask.start_worker(threads=2)
        with open_engine(Settings(data_dir=folder, max_fit_memory_mb=300, **dask.settings)) as engine:
            worker.wait_until(lambda: engine.cores.slots == 2)
            yield engine


@pytest.fixture(params=["machine", "cluster_over_tls"])
def two_slots(request):
    return request.getfixturevalue(request.param)
