"""Fixtures for every area. The service is imported only by tests that ask for it."""

import os
import shutil
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"

pytest.register_assert_rewrite("tests.support")


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: the database plays no part, so one is enough")
    config.addinivalue_line("markers", "postgres_only: about Postgres itself")
    for name in [name for name in os.environ if name.startswith("FITSERVE_")]:
        del os.environ[name]
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")  # Test workers already fill the cores.


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        backends = ["sqlite", "postgres"]
        only = [name for name in backends if metafunc.definition.get_closest_marker(f"{name}_only")]
        metafunc.parametrize("backend", only or backends)


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED


@pytest.fixture(scope="session")
def need():
    """Skips a test whose program is absent, except in CI."""

    def need(program):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed; see .ci/run")

    return need


@pytest.fixture(scope="session")
def hub_model():
    """The default text model. Skips a test where it cannot be downloaded, except in CI."""
    from app.errors import Failed
    from app.services.pretrained import load_encoder
    from app.settings import Settings

    try:
        return load_encoder(Settings.model_fields["embedding_model"].default)
    except Failed as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(error.message)


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres, programs

    if not programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed")
    with Postgres() as server:
        yield server


def migrated(url):
    from app.db import Database
    from app.services.migrating import migrate

    database = Database(url)
    migrate(database)
    return database


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "fitserve.db"
    migrated(f"sqlite:///{path}").close()
    return path


@pytest.fixture(scope="session")
def reused_postgres(postgres):
    with closing(migrated(postgres.new_database())) as database:
        yield database


@pytest.fixture
def database_url(request, backend, tmp_path):
    """A migrated database with no records."""
    from app.models import Base

    if backend == "sqlite":
        return f"sqlite:///{shutil.copy(request.getfixturevalue('sqlite_template'), tmp_path)}"
    database = request.getfixturevalue("reused_postgres")
    with database.write() as session:
        for table in reversed(Base.metadata.sorted_tables):
            if table.name != "registry":
                session.execute(table.delete())
    return str(database.url)


@pytest.fixture(scope="session")
def shared_helpers():
    from app.compute.helpers import Helpers

    with closing(Helpers(2)) as pool:
        yield pool


@pytest.fixture(scope="session")
def shared_engine(tmp_path_factory):
    """A function that gives the session's one engine, which takes seconds to start."""
    from app.compute.engines import open_engine
    from app.settings import Settings

    with ExitStack() as stack:
        settings = Settings(data_dir=tmp_path_factory.mktemp("engine"), fit_slots=2)
        yield cache(lambda: stack.enter_context(open_engine(settings)))


@pytest.fixture
def start_api(database_url, tmp_path, shared_helpers, shared_engine):
    """Starts the service with some settings changed. Those started in one test share their database and store."""
    from app.main import create_app
    from app.settings import Settings
    from tests.support.api import ADMIN_KEY, Api

    def start(**changes):
        usual = {"data_dir": tmp_path / "data", "database_url": database_url, "admin_key": ADMIN_KEY}
        return stack.enter_context(Api(create_app(Settings(**usual | changes), shared_helpers), shared_engine))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def api(start_api):
    return start_api()
