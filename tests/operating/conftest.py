import pytest

from tests.support.operating import shoppers


@pytest.fixture
def dataset(api):
    return api.upload(shoppers(600))
