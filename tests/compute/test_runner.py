"""What every engine promises, on this machine and on a real Dask cluster."""

import os
import time
from functools import partial

import numpy as np
import pytest

from app.errors import Failed, Invalid
from app.learning.runner import Abandoned
from benchmarks.service import gone, until
from tests.compute import tasks
from tests.compute.tasks import started


@pytest.fixture
def runner(two_slots):
    with two_slots.runner() as runner:
        yield runner


def failure(future):
    error = future.exception(timeout=30)
    assert isinstance(error, Failed)
    return error


def test_task_runs_in_another_process_at_low_priority(runner):
    assert runner.submit(os.getpid).result() != os.getpid()
    assert runner.submit(partial(os.nice, 0)).result() > os.nice(0)


def test_shared_arrays_arrive_whole(runner):
    value = {"empty": np.empty(0), "numbers": np.arange(1001.0), "words": np.array(["a", None], dtype=object)}

    seen = runner.submit(partial(tasks.describe_shared, runner.share(value))).result()

    assert seen == (500_500, True, ["a", None])


def test_thread_pools_have_one_thread_by_default(runner):
    assert runner.submit(tasks.blas_threads).result() == {1}


def test_our_errors_arrive_as_they_were_raised(runner):
    with pytest.raises(Invalid, match="Two rows are too few"):
        runner.submit(tasks.refuse).result()


@pytest.mark.parametrize(
    ("task", "code", "cause"),
    [
        (partial(int, "x"), "fit_failed", "ValueError"),
        (tasks.raise_what_cannot_be_unpickled, "fit_failed", "this and that"),
        (partial(os._exit, 3), "fit_crashed", "status 3"),
        (os.abort, "fit_crashed", "Abort"),
        (partial(tasks.take_memory, 400), "out_of_memory", "FITSERVE_MAX_FIT_MEMORY_MB"),
        (partial(bytearray, 2**60), "out_of_memory", "more memory"),
    ],
)
def test_failure_names_its_cause_and_the_job_goes_on(runner, task, code, cause):
    error = failure(runner.submit(task))

    assert error.code == code
    assert cause in error.message
    assert runner.submit(partial(abs, -1)).result() == 1


def test_killed_task_leaves_no_process(runner, tmp_path):
    future = runner.submit(partial(tasks.hold_the_gil, tmp_path / "pid"))
    process = started(tmp_path / "pid")

    runner.kill(future)

    assert failure(future).code == "killed"
    until(lambda: gone(process))


def test_killed_task_that_was_waiting_never_runs(runner, tmp_path):
    blockers = [runner.submit(partial(tasks.wait_for_file, tmp_path / "go")) for _ in range(2)]
    doomed = runner.submit((tmp_path / "ran").touch)

    runner.kill(doomed)
    (tmp_path / "go").touch()

    assert len({future.result() for future in blockers}) == 2
    runner.submit(os.getpid).result()
    assert failure(doomed).code == "killed"
    assert not (tmp_path / "ran").exists()


def test_abandoned_job_ends_every_task_and_takes_no_more(runner, tmp_path):
    futures = [runner.submit(partial(tasks.hold_the_gil, tmp_path / str(number))) for number in range(3)]
    processes = [started(tmp_path / "0"), started(tmp_path / "1")]

    runner.abandon()

    assert all(isinstance(future.exception(timeout=5), Abandoned) for future in futures)
    with pytest.raises(Abandoned):
        runner.submit(os.getpid)
    until(lambda: all(map(gone, processes)))
    assert not (tmp_path / "2").exists()


def test_short_job_does_not_wait_behind_a_long_one(two_slots, runner):
    long_tasks = [runner.submit(partial(time.sleep, 60)) for _ in range(6)]

    with two_slots.runner() as short:
        futures = [short.submit(partial(abs, -number)) for number in range(4)]
        assert [future.result(timeout=30) for future in futures] == [0, 1, 2, 3]

    assert not any(future.done() for future in long_tasks)


def test_freed_slot_goes_to_the_job_that_has_fewer(two_slots, runner, tmp_path):
    first = runner.submit(partial(tasks.wait_for_file, tmp_path / "go"))
    runner.submit(partial(time.sleep, 60))
    queued = runner.submit(partial(time.sleep, 60))

    with two_slots.runner() as other:
        other.submit(partial(time.sleep, 60))
        (tmp_path / "go").touch()
        first.result()
        assert not queued.running()

    until(queued.running)
