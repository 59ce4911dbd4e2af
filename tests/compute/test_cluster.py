"""What only a cluster can lose. The fault run also kills Dask workers."""

from functools import partial

from app.compute.engines import open_engine
from app.settings import Settings
from benchmarks.service import gone, until
from tests.compute import tasks
from tests.compute.tasks import started
from tests.support.cluster import DaskCluster


def test_task_starts_again_when_the_cluster_comes_back(tmp_path):
    with DaskCluster(tmp_path) as dask, open_engine(Settings(data_dir=tmp_path, **dask.settings)) as engine:
        scheduler = dask.start_scheduler()
        dask.start_worker(threads=2).wait_until(lambda: engine.cores.slots == 2)
        with engine.runner() as runner:
            future = runner.submit(partial(tasks.hang_the_first_time, tmp_path / "pid", runner.share("kept")))
            fit = started(tmp_path / "pid")

            scheduler.process.kill()
            scheduler.process.wait()
            dask.start_scheduler()
            dask.start_worker()

            assert future.result(timeout=120) == "kept"
        until(lambda: gone(fit))
    assert list((tmp_path / "scratch").iterdir()) == []
