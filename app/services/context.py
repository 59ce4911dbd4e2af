"""What every use case needs, built once for a process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from app.compute.helpers import Helpers
from app.db import Database
from app.services.backlog import Backlog
from app.services.gathering import Gatherer
from app.services.loaded import Loaded
from app.services.operating.watching import Watcher
from app.services.snapshot import Snapshot
from app.settings import Settings
from app.storage import Storage

STAGING = "staging"


class Context:
    """Building one opens nothing. `helpers` is for a caller that shares one pool between contexts, and closes it."""

    def __init__(self, settings: Settings, helpers: Helpers | None = None) -> None:
        self.settings = settings
        self.limits = settings.limits
        self.db = Database(settings.database)
        self.storage = Storage(settings.store)
        self.helpers = helpers or Helpers(settings.helper_processes, "app.services.datasets:preload")
        self.snapshot = Snapshot(self.db, settings.outage_seconds)
        self.loaded = Loaded(self.storage, settings.model_cache_mb)
        self.backlog = Backlog(settings.max_large_requests)
        self.gatherer = Gatherer()
        self.watcher = Watcher(self.db, self.helpers, self.loaded)
        self.draining = False  # Set once the server is stopping, to end long waits and streams.
        self._owns_helpers = helpers is None

    @property
    def ready(self) -> bool:
        return self.snapshot.usable and not self.draining

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A local folder that is deleted after the block, or by the sweeper if this process dies first."""
        root = self.settings.data_dir.absolute() / STAGING
        root.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=root, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def close(self) -> None:
        if self._owns_helpers:
            self.helpers.close()
        self.db.close()
