import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select, text

from app.db import Database
from app.errors import Damaged
from app.models import Base, Registry
from app.services.migrating import REVISIONS, await_migrations, is_current, migrate

MIGRATE_ON_CUE = """
import sys, alembic.command, app.models
from app.db import Database
from app.services.migrating import migrate
print(flush=True)
input()
migrate(Database(sys.argv[1]))
"""


@pytest.fixture
def empty(request, backend, tmp_path):
    url = f"sqlite:///{tmp_path}/new.db" if backend == "sqlite" else request.getfixturevalue("postgres").new_database()
    with closing(Database(url)) as database:
        yield database


def test_migrations_make_the_schema_of_the_orm(empty):
    migrate(empty)

    with empty.read() as session:
        context = MigrationContext.configure(session.connection(), opts={"compare_type": True})
        assert compare_metadata(context, Base.metadata) == []


def test_the_listed_revisions_are_those_of_the_scripts():
    scripts = ScriptDirectory(Path(__file__).parents[2] / "migrations")

    assert tuple(script.revision for script in scripts.walk_revisions()) == REVISIONS[::-1]


def test_processes_that_start_together_migrate_once(empty):
    command = [sys.executable, "-c", MIGRATE_ON_CUE, str(empty.url)]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(2)]
    for process in processes:
        process.stdout.readline()

    for process in processes:
        process.stdin.write(b"\n")

    for process in processes:
        process.communicate()
        assert process.returncode == 0
    with empty.read() as session:
        assert session.scalar(select(func.count(Registry.id))) == 1


def test_a_newer_releases_database_is_refused(empty):
    migrate(empty)
    with empty.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    for use in (migrate, is_current):
        with pytest.raises(Damaged, match="newer release"):
            use(empty)


def test_a_worker_waits_for_migrations(empty):
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    assert not await_migrations(empty, stop)

    threading.Timer(0.05, migrate, [empty]).start()
    assert await_migrations(empty, threading.Event())
