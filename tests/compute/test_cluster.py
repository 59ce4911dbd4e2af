"""What only a cluster can lose."""

from functools import partial

import pytest

from app.compute.engines import open_engine
from app.settings import Settings
from benchmarks.service import gone, until
from tests.compute import tasks
from tests.compute.tasks import started
from tests.support.cluster import DaskCluster


@pytest.mark.parametrize("victim", ["worker", "scheduler"])
def test_task_starts_again_when_the_cluster_comes_back(tmp_path, victim):
    with DaskCluster(tmp_path) as dask, open_engine(Settings(data_dir=tmp_path, **dask.settings)) as engine:
        programs = {"scheduler": dask.start_scheduler(), "worker": dask.start_worker()}
        with engine.runner() as runner:
            future = runner.submit(partial(tasks.hang_the_first_time, tmp_path / "pid", runner.share("kept")))
            fit = started(tmp_path / "pid")

            programs[victim].process.kill()
            programs[victim].process.wait()
            if victim == "scheduler":
                dask.start_scheduler()
            dask.start_worker()

            assert future.result(timeout=60) == "kept"
        until(lambda: gone(fit))
    assert list((tmp_path / "scratch").iterdir()) == []
