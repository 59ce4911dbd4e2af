import shutil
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
from app.services.migrating import REVISIONS, await_migrations, is_current, migrate, upgrade
from tests.support.api import ok

SCRIPTS = Path(__file__).parents[2] / "migrations"

MIGRATE_ON_CUE = """
import sys, alembic.command, app.models
from app.db import Database
from app.services.migrating import migrate
print(flush=True)
input()
migrate(Database(sys.argv[1]))
"""

# On SQLite most changes to a table rebuild it, which is when rows are at risk.
NEXT_RELEASE = """
import sqlalchemy as sa
from alembic import op
from app.models import Base

revision, down_revision = "next", {previous!r}

def upgrade():
    recreate = "always" if op.get_bind().dialect.name == "sqlite" else "auto"
    for name in Base.metadata.tables:
        with op.batch_alter_table(name, recreate=recreate) as table:
            table.add_column(sa.Column("added", sa.Integer))
    {ending}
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
    scripts = ScriptDirectory(SCRIPTS)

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


def test_a_filled_database_keeps_every_row_through_a_migration_and_through_one_that_fails(empty, start_api, tmp_path):
    migrate(empty)
    api = start_api(database_url=str(empty.url))
    dataset = api.upload([{"x": n, "y": n % 7 + 2.5 * n} for n in range(40)])
    api.train(dataset, "y", algorithm="ridge", cv={"folds": 2})
    ok(api.post("/evaluate", json={"model": "m", "dataset": dataset}))
    api.submit("/predict/batch", model="m", dataset=dataset)
    scripts = shutil.copytree(SCRIPTS, tmp_path / "scripts")

    def contents():
        with empty.read() as session:
            return {name: sorted(map(repr, session.execute(select(t)))) for name, t in Base.metadata.tables.items()}

    def release(ending):
        (scripts / "versions" / "next.py").write_text(NEXT_RELEASE.format(previous=REVISIONS[-1], ending=ending))
        upgrade(empty, scripts)

    before = contents()
    assert all(before[name] for name in ("versions", "aliases", "trials", "holds", "evaluations"))

    with pytest.raises(ZeroDivisionError):
        release("1 / 0")
    assert is_current(empty)
    release("pass")

    assert contents() == before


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
