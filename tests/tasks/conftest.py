import pytest

from app.main import create_app
from app.settings import Settings
from tests.support.api import ADMIN_KEY, Api
from tests.web.conftest import Visitor


@pytest.fixture(scope="module")
def service(tmp_path_factory, shared_helpers, shared_engine):
    settings = Settings(data_dir=tmp_path_factory.mktemp("tasks"), admin_key=ADMIN_KEY)
    with Api(create_app(settings, shared_helpers), shared_engine) as api:
        yield api


@pytest.fixture
def reader(service):
    visitor = Visitor(service)
    visitor.sign_in(ADMIN_KEY)
    return visitor
