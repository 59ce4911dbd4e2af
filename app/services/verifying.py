"""Can this release serve what is stored? Nothing is written, so it is safe to ask before upgrading."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from app.errors import Damaged, NotFound
from app.inference.joint import open_bundle
from app.learning.results import open_evidence
from app.models import Version
from app.services import migrating
from app.services.context import Context
from app.services.snapshot import VersionRef, read_refs


@dataclass(frozen=True)
class Verdict:
    model: str
    version: int
    error: Damaged | None


def verify(context: Context) -> Iterator[Verdict]:
    """Checks every version's checksums and replays its check rows."""
    absent = context.db.is_sqlite and not Path(context.db.url.database or "").exists()
    if absent or migrating.revision(context.db) is None:
        raise NotFound("no_database", "There is no Fitserve database to verify. Check the data folder or database URL.")
    with context.db.read() as session:
        refs = read_refs(session)
    for ref in refs:
        try:
            open_bundle(context.storage.read(ref.bundle_key))
            open_evidence(context.storage.read(ref.evidence_key))
        except Damaged as error:
            if _still_stored(context, ref):
                yield Verdict(ref.model, ref.number, error)
        else:
            yield Verdict(ref.model, ref.number, None)


def _still_stored(context: Context, ref: VersionRef) -> bool:
    with context.db.read() as session:
        return session.scalar(select(Version.id).where(Version.id == ref.id)) is not None
