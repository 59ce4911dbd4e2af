import asyncio
import os

import psutil
import pytest

from app.compute.helpers import Helpers
from app.errors import Invalid, Unavailable
from benchmarks.service import gone, until
from tests.compute import tasks


@pytest.fixture
def pool():
    helpers = Helpers(2)
    yield helpers
    helpers.close()


def test_calls_run_side_by_side_in_at_most_so_many_processes(pool, tmp_path):
    async def both():
        waiting = asyncio.ensure_future(pool.run(tasks.wait_for_file, tmp_path / "go"))
        await asyncio.sleep(0)
        await pool.run((tmp_path / "go").touch)
        return {await waiting, *await asyncio.gather(*(pool.run(os.getpid) for _ in range(9)))}

    processes = asyncio.run(both())

    assert len(processes) == 2
    assert os.getpid() not in processes


def test_errors_keep_their_type(pool):
    with pytest.raises(Invalid, match="too few"):
        pool.call(tasks.refuse)
    with pytest.raises(ValueError, match="invalid literal"):
        pool.call(int, "x")


def test_death_during_a_call_fails_that_call_alone(pool):
    with pytest.raises(Unavailable, match="status 3"):
        pool.call(os._exit, 3)
    assert pool.call(abs, -1) == 1


def test_death_between_calls_goes_unnoticed(pool):
    helper = psutil.Process(pool.call(os.getpid))
    helper.kill()
    until(lambda: gone(helper))

    assert pool.call(abs, -1) == 1


def test_helpers_load_no_library_unasked_and_end_on_close(pool):
    helper = psutil.Process(pool.call(os.getpid))
    assert not pool.call(eval, "{'numpy', 'sklearn'} & set(__import__('sys').modules)")

    pool.close()

    until(lambda: gone(helper))
