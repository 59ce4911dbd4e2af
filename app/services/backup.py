"""Backups. One is a data folder like any other, with a SQLite database, whatever it was taken from."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, delete, func, select, update

from app.db import Database
from app.errors import Conflict, Damaged, Invalid
from app.models import Dataset, Job, JobTrial, Key, Model, Record, Registry, Version, WorkerRow
from app.models.jobs import ACTIVE
from app.services.migrating import is_current, migrate
from app.services.sweeping import MARKER, OWNERS
from app.settings import Settings
from app.storage import PARTIAL, Storage, flush_to_disk

DATABASE = "fitserve.db"
BATCH_ROWS = 1000


@dataclass(frozen=True)
class Contents:
    datasets: int
    versions: int
    jobs: int

    def __str__(self) -> str:
        return f"{self.datasets:,} datasets, {self.versions:,} versions and {self.jobs:,} jobs"


def back_up(settings: Settings, folder: Path) -> Contents:
    """The records of one moment, and their files. The database comes last, so a folder that has it is complete."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Conflict("folder_in_use", f"{folder} is not an empty folder. Give each backup a new one.")
    source, target = Storage(settings.store), Storage(str(folder.absolute()))
    draft = folder / f"{DATABASE}{PARTIAL}"
    with closing(Database(settings.database)) as live:
        if (live.is_sqlite and not Path(live.url.database or "").exists()) or not is_current(live):
            message = "There is no database of this release to back up. Check the settings, and use the release that "
            raise Invalid("no_database", message + "last ran on it.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        copied: set[str] = set()
        # A record's files go only after the record does. So if it is still there once they are copied, all were.
        while True:
            wanted = _snapshot(live, draft)
            new = wanted - copied
            _copy_files(source, target, new)
            copied |= new & _folders(live)
            if wanted <= copied:
                break
    _keep_only(target, wanted)
    flush_to_disk(draft)
    draft.rename(folder / DATABASE)
    flush_to_disk(folder)
    with closing(_sqlite(folder / DATABASE)) as backup:
        _require_files(backup, target, "The backup is made, but the store had already lost")
        return _contents(backup)


def restore(settings: Settings, folder: Path) -> Contents:
    """Files first and then all records in one transaction, so an interrupted restore can be run again."""
    if not (folder / DATABASE).is_file():
        raise Invalid("not_a_backup", f"{folder} has no {DATABASE}, so it is not a finished backup.")
    source, target = Storage(str(folder.absolute())), Storage(settings.store)
    with _migrated_copy(folder / DATABASE) as backup, closing(Database(settings.database)) as live:
        migrate(live)
        _require_unused(live)
        _take_over(target, backup)
        _copy_files(source, target, _folders(backup))
        _copy_rows(backup, live)
        _require_files(live, target, "All else is restored, but the backup lacks")
        return _contents(live)


def _snapshot(live: Database, path: Path) -> set[str]:
    """Write the records to a SQLite file, with unfinished jobs set to start afresh. Gives their folders."""
    path.unlink(missing_ok=True)
    with closing(_sqlite(path)) as copy:
        if live.is_sqlite:  # Far quicker than copying rows, and writers wait for as long as this takes.
            with live.read() as session, closing(sqlite3.connect(path)) as file:
                session.connection().connection.driver_connection.backup(file)  # type: ignore[union-attr]
        else:
            migrate(copy)
            _copy_rows(live, copy)
        with copy.write() as session:
            session.execute(delete(JobTrial).where(JobTrial.job_id.in_(select(Job.id).where(Job.state.in_(ACTIVE)))))
            session.execute(update(Job).where(Job.state.in_(ACTIVE)).values(state="queued", worker=None, held_until=0))
            session.execute(delete(WorkerRow))
        return _folders(copy)


def _copy_rows(source: Database, target: Database) -> None:
    with source.read() as reading, target.write() as writing:
        originals = {table.name: table for table in _tables(reading.connection())}
        tables = _tables(writing.connection())
        for table in reversed(tables):
            writing.execute(table.delete())
        for table in tables:
            rows = reading.execute(select(originals[table.name]), execution_options={"yield_per": BATCH_ROWS})
            for batch in rows.mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in batch])


def _tables(connection: Connection) -> list[Table]:
    """As the database describes them, so that stored documents are copied as text and not parsed."""
    schema = MetaData()
    schema.reflect(connection, only=list(Record.metadata.tables))
    return schema.sorted_tables


def _folders(database: Database) -> set[str]:
    """The folder of every record whose files are final."""
    with database.read() as session:
        every = {kind.folder_of(id_) for kind in OWNERS for id_ in session.scalars(select(kind.id))}
        return every - set(map(Job.folder_of, session.scalars(select(Job.id).where(Job.state.in_(ACTIVE)))))


def _files(storage: Storage) -> Iterator[tuple[str, str]]:
    """The key of each file in the records' areas, with its record's folder."""
    for kind in OWNERS:
        for key in storage.listing(kind.__tablename__):
            yield key, "/".join(key.split("/")[:2])


def _copy_files(source: Storage, target: Storage, folders: set[str]) -> None:
    for key, folder in _files(source):
        if folder in folders and not key.endswith(PARTIAL):
            # A file may have been deleted since it was listed.
            with suppress(Damaged), source.open(key) as original, target.writing(key) as copy:
                shutil.copyfileobj(original, copy)


def _keep_only(storage: Storage, folders: set[str]) -> None:
    storage.discard(*{folder for _, folder in _files(storage)} - folders)


def _require_files(database: Database, storage: Storage, complaint: str) -> None:
    with database.read() as session:
        needed = [dataset.table_key for dataset in session.scalars(select(Dataset))]
        needed += [version.bundle_key for version in session.scalars(select(Version))]
    if missing := sorted(set(needed) - {key for key, _ in _files(storage)}):
        raise Damaged("missing_file", f"{complaint} these files: {', '.join(missing)}.")


def _require_unused(database: Database) -> None:
    with database.read() as session:
        if any(session.scalar(select(func.count()).select_from(kind)) for kind in (Dataset, Model, Job, Key)):
            raise Conflict("database_in_use", "The database already holds records. Restore into an empty one.")


def _take_over(store: Storage, backup: Database) -> None:
    """Marks the store as the restored database's, which lets the sweeper delete whatever else is in it."""
    with backup.read() as session:
        ours = session.scalars(select(Registry.id)).one().encode()
    marked = store.exists(MARKER) and store.read(MARKER) == ours
    if not marked and {folder for _, folder in _files(store)} - _folders(backup):
        raise Conflict("store_in_use", "The store holds another installation's files. Restore into an empty one.")
    store.write(MARKER, ours)


def _contents(database: Database) -> Contents:
    with database.read() as session:
        counts = [select(func.count()).select_from(kind) for kind in (Dataset, Version, Job)]
        return Contents(*(session.scalars(count).one() for count in counts))


def _sqlite(path: Path) -> Database:
    return Database(f"sqlite:///{path.absolute()}")


@contextmanager
def _migrated_copy(path: Path) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(_sqlite(Path(shutil.copyfile(path, f"{folder}/{DATABASE}")))) as database,
    ):
        migrate(database)
        yield database
