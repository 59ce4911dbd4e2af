import pytest

from app.main import create_app
from app.settings import Settings
from tests.support.api import ADMIN_KEY, Api
from tests.support.media import text_model


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    text_model(folder := tmp_path_factory.mktemp("text-model"))
    return folder


@pytest.fixture(scope="module")
def service(tmp_path_factory, model_folder, shared_helpers, shared_engine):
    settings = Settings(
        data_dir=tmp_path_factory.mktemp("data"),
        admin_key=ADMIN_KEY,
        embedding_model=str(model_folder),
        max_request_media_rows=50,
    )
    with Api(create_app(settings, shared_helpers), shared_engine) as api:
        yield api
