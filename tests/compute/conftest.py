import pytest

from app.compute.local import Machine
from app.compute.scheduling import Engine
from app.limits import Limits


@pytest.fixture(scope="module")
def machine():
    with Engine(Machine(2, Limits(max_fit_memory_mb=300), preload=None)) as engine:
        yield engine


@pytest.fixture(params=["machine"])
def two_slots(request):
    return request.getfixturevalue(request.param)
