import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from app.compute.cores import usable_cores
from benchmarks.service import gone, until
from tests.compute import tasks
from tests.compute.tasks import started

OWNER = """
import sys, functools, pathlib
from app.compute.local import Machine
from app.compute.scheduling import Engine
from app.limits import Limits
from tests.compute import tasks

with Engine(Machine(1, Limits(), preload=None)) as engine, engine.runner() as runner:
    runner.share("a file to leave behind")
    runner.submit(functools.partial(tasks.hold_the_gil, pathlib.Path(sys.argv[1]))).result()
"""


def test_child_serves_one_job_and_ends_with_it(machine):
    with machine.runner() as runner:
        shared = runner.share("value")
        child = psutil.Process(runner.submit(os.getpid).result())
        assert runner.submit(os.getpid).result() == child.pid

    assert not child.is_running()
    assert not shared.path.exists()


@pytest.mark.skipif(usable_cores() < 2, reason="BLAS starts no more threads than there are cores")
def test_each_task_gets_the_threads_it_asked_for(machine):
    with machine.runner() as runner:
        seen = [runner.submit(tasks.blas_threads, threads).result() for threads in (1, 2, 1, 99)]

    assert seen == [{1}, {2}, {1}, {2}]


def test_engine_outlives_its_fork_server(machine, tmp_path):
    with machine.runner() as runner:
        future = runner.submit(partial(tasks.hold_the_gil, tmp_path / "pid"))
        started(tmp_path / "pid").parent().kill()

        assert future.exception(timeout=30).code == "fit_crashed"
        assert runner.submit(partial(abs, -1)).result() == 1


def test_no_process_or_file_outlives_a_killed_owner(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-c", OWNER, tmp_path / "pid"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=os.environ | {"TMPDIR": str(scratch)}) as owner:
        child = started(tmp_path / "pid")
        family = [child, child.parent()]
        owner.kill()

    until(lambda: all(map(gone, family)))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 10**6),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 10**6),
    ],
)
def test_cores_follow_the_container_quota(tmp_path, files, most):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)

    assert usable_cores(tmp_path) == min(most, len(psutil.Process().cpu_affinity()))
