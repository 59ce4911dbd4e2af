"""Who is calling, and what they may do."""

import hashlib
import math
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.errors import Forbidden, Invalid
from app.schemas.keys import Scope
from app.settings import Settings
from app.storage import flush_to_disk

GRANTS = {
    Scope.METRICS: {Scope.METRICS},
    Scope.PREDICT: {Scope.PREDICT},
    Scope.READ: {Scope.METRICS, Scope.PREDICT, Scope.READ},
    Scope.WRITE: {Scope.METRICS, Scope.PREDICT, Scope.READ, Scope.WRITE},
    Scope.ADMIN: set(Scope),
}


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    name: str
    scope: Scope
    models: frozenset[str] | None = None
    expires: float = math.inf

    def require(self, scope: Scope, purpose: str = "This") -> None:
        if scope not in GRANTS[self.scope]:
            message = f"{purpose} needs a key with the scope `{scope}`; yours has `{self.scope}`."
            raise Forbidden("insufficient_scope", message)

    def require_model(self, model: str) -> None:
        if self.models is not None and model not in self.models:
            raise Forbidden("model_not_allowed", f"This key is limited to other models than {model!r}.")


ADMIN = Caller("admin", "admin", Scope.ADMIN)


def new_secret() -> str:
    return f"fs_{secrets.token_urlsafe(32)}"


def digest(secret: bytes) -> str:
    """A quick hash is enough: the stored keys are long and random."""
    return hashlib.sha256(secret).hexdigest()


def admin_key(settings: Settings) -> str:
    """The key from the settings; else, with SQLite, the one in the data folder, which the first call makes."""
    if settings.admin_key is not None:
        key = settings.admin_key.get_secret_value()
    elif settings.admin_key_file is not None:
        try:
            key = settings.admin_key_file.read_text()
        except OSError as error:
            raise Invalid("no_admin_key", f"FITSERVE_ADMIN_KEY_FILE cannot be read: {error}.") from error
    elif settings.database.startswith("sqlite"):
        key = _kept_key(settings.key_file)
    else:
        raise Invalid("no_admin_key", "With Postgres, set FITSERVE_ADMIN_KEY or FITSERVE_ADMIN_KEY_FILE.")
    if not key.strip():
        raise Invalid("no_admin_key", "The admin key is blank. Give a long random one.")
    return key.strip()


def _kept_key(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # The file is private from birth, and linking it lets exactly one of several starting processes win.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(new_secret(), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
        flush_to_disk(path.parent)
    return path.read_text()
