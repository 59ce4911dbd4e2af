"""Keys, versions and aliases in memory, so that a prediction makes no database call."""

import logging
import math
import threading
import time
from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

from anyio import to_thread
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.db import Database, DatabaseDown
from app.errors import NotFound, Unauthenticated, suggestion
from app.models import Alias, Key, Model, Registry, Version
from app.models.versions import BUNDLE, EVIDENCE, LATEST, PRODUCTION
from app.schemas.keys import Scope
from app.schemas.plans import MonitoringSettings, TrafficSplit
from app.services.access import ADMIN, Caller, digest
from app.services.periodic import every

REFRESH_SECONDS = 0.25

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class VersionRef:
    """`id` is never reused, so whatever is cached under it stays right."""

    id: str
    model: str
    number: int
    bundle_bytes: int

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(version.id, version.model, version.number, version.bundle_bytes)

    def file(self, name: str) -> str:
        """The storage key for something derived from this version, which is deleted with it."""
        return f"{Version.folder_of(self.id)}/{name}"

    @property
    def bundle_key(self) -> str:
        return self.file(BUNDLE)

    @property
    def evidence_key(self) -> str:
        return self.file(EVIDENCE)


@dataclass(frozen=True, slots=True)
class Plan:
    """How a model's traffic is split and watched, with the versions that the split names."""

    split: TrafficSplit
    monitoring: MonitoringSettings
    canary: VersionRef | None = None
    shadow: VersionRef | None = None


USUAL_PLAN = Plan(TrafficSplit(), MonitoringSettings())


class Snapshot:
    """Readers take no lock: a refresh builds new tables and swaps them in."""

    def __init__(self, database: Database, outage_seconds: float) -> None:
        self._database = database
        self._outage_seconds = outage_seconds
        self._lock = threading.Lock()
        self._revision = -1
        self._read_at = -math.inf
        self._admin: dict[str, Caller] = {}
        self._callers: dict[str, Caller] = {}
        self._models: dict[str, dict[str, VersionRef]] = {}
        self._plans: dict[str, Plan] = {}
        self.reachable = True

    @property
    def usable(self) -> bool:
        return time.monotonic() - self._read_at < self._outage_seconds

    def authenticate(self, secret: bytes) -> Caller:
        return self.holder(digest(secret))

    def digest_of(self, key_id: str) -> str:
        """Empty for a key that is unknown or revoked."""
        return next((key_digest for key_digest, caller in self._callers.items() if caller.id == key_id), "")

    def holder(self, key_digest: str) -> Caller:
        if not self.usable:
            message = "The database has been unreachable for too long to trust the keys and aliases in memory."
            raise DatabaseDown("database_unavailable", message)
        caller = self._callers.get(key_digest)
        if caller is None:
            raise Unauthenticated("invalid_key", "The key is unknown or revoked.")
        if caller.expires <= time.time():
            raise Unauthenticated("expired_key", "The key has expired. Ask an admin for a new one.")
        return caller

    def resolve(self, model: str, version: int | str | None = None) -> VersionRef:
        """`version` is a number, an alias or `latest`; `production` if absent."""
        versions = self._models.get(model)
        if versions is None:
            raise NotFound("model_not_found", f"There is no model {model!r}. A model exists once a job has trained it.")
        choice = PRODUCTION if version is None else str(version)
        if choice not in versions:
            aliases = [name for name in versions if not name.isdecimal()]
            message = f"The model {model!r} has no version {choice!r}; its latest is {versions[LATEST].number}."
            raise NotFound("version_not_found", message + suggestion(choice, aliases))
        return versions[choice]

    async def find(self, model: str, version: int | str | None = None) -> VersionRef:
        """Like `resolve`, but looks again before refusing what another process may have just made."""
        try:
            return self.resolve(model, version)
        except NotFound:
            await self.catch_up()
        return self.resolve(model, version)

    def current(self, model: str, version: int | str | None = None) -> VersionRef:
        """Like `resolve`, but as the database has it now. It blocks."""
        self.refresh()
        return self.resolve(model, version)

    def plan(self, model: str) -> Plan:
        return self._plans.get(model, USUAL_PLAN)

    def numbers(self, model: str) -> list[int]:
        return sorted({version.number for version in self._models.get(model, {}).values()})

    async def catch_up(self) -> None:
        if self.reachable:
            await to_thread.run_sync(self.try_refresh)

    def refresh(self) -> None:
        """Costs one small query unless something changed. Callers that wait together share one reading."""
        asked_at = time.monotonic()
        with self._lock:
            if self._read_at > asked_at:
                return
            started_at = time.monotonic()
            with self._database.read() as session:
                revision = session.scalars(select(Registry.revision)).one()
                if revision != self._revision:
                    self._load(session, revision)
            self._read_at = started_at

    def try_refresh(self) -> None:
        try:
            self.refresh()
        except Exception:
            if self.reachable:
                log.exception("The database is unreachable; predictions go on from memory.")
            self.reachable = False
        else:
            if not self.reachable:
                log.info("The database is back.")
            self.reachable = True

    def following(self, admin_key: str) -> AbstractContextManager[None]:
        """Keeps up with other processes' changes for as long as the block lasts."""
        self._admin = {digest(admin_key.encode()): ADMIN}
        self._revision = -1
        self.refresh()
        return every(REFRESH_SECONDS, self.try_refresh, patience_seconds=1)

    def _load(self, session: Session, revision: int) -> None:
        since = self._revision if revision > self._revision else -1  # It falls when a backup is restored.
        changed = {model.name: model for model in session.scalars(select(Model).where(Model.revision > since))}
        kept = {name: versions for name, versions in self._models.items() if since >= 0 and name not in changed}
        read = _read_models(session, since)
        self._plans = {name: self.plan(name) for name in kept} | {n: _plan(changed[n], read[n]) for n in read}
        self._models = kept | read
        self._callers = _read_callers(session) | self._admin
        self._revision = revision


def read_refs(session: Session, *conditions: ColumnElement[bool]) -> list[VersionRef]:
    """By model and number. Only from columns that every schema has, since `verify` reads older releases' databases."""
    query = select(Version.id, Version.model, Version.number, Version.bundle_bytes).where(*conditions)
    return [VersionRef(*row) for row in session.execute(query.order_by(Version.model, Version.number))]


def _read_models(session: Session, since: int) -> dict[str, dict[str, VersionRef]]:
    changed = select(Model.name).where(Model.revision > since)
    by_id = {ref.id: ref for ref in read_refs(session, Version.model.in_(changed))}
    models: dict[str, dict[str, VersionRef]] = defaultdict(dict)
    for ref in by_id.values():
        models[ref.model][str(ref.number)] = models[ref.model][LATEST] = ref
    for alias in session.execute(select(Alias.model, Alias.name, Alias.version_id).where(Alias.model.in_(changed))):
        models[alias.model][alias.name] = by_id[alias.version_id]
    return dict(models)


def _plan(model: Model, versions: dict[str, VersionRef]) -> Plan:
    split = model.traffic or USUAL_PLAN.split
    refs = {role: versions[str(number)] for role, number in split.versions.items()}
    return Plan(split, model.monitoring or USUAL_PLAN.monitoring, **refs)


def _read_callers(session: Session) -> dict[str, Caller]:
    return {
        key.digest: Caller(
            key.id,
            key.name,
            Scope(key.scope),
            None if key.models is None else frozenset(key.models),
            math.inf if key.expires_at is None else key.expires_at.timestamp(),
        )
        for key in session.scalars(select(Key).where(Key.revoked_at.is_(None)))
    }
