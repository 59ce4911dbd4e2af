from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.models.base import Base, Document, Record, now


class Key(Record):
    __tablename__ = "keys"
    prefix = "key"

    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    scope: Mapped[str]
    models: Mapped[tuple[str, ...] | None] = mapped_column(Document(tuple[str, ...]))
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class Receipt(Base):
    """What a request with an Idempotency-Key made."""

    __tablename__ = "receipts"

    key_id: Mapped[str] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    record_id: Mapped[str] = mapped_column(index=True)
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class Ticket(Base):
    """A console session, or a one-time link that starts one."""

    __tablename__ = "tickets"

    digest: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[datetime] = mapped_column(index=True)
