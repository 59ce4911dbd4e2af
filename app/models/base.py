import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import TypeAdapter
from sqlalchemy import BigInteger, DateTime, Dialect, Double, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


class Instant(TypeDecorator[datetime]):
    """In UTC both ways, though SQLite keeps no zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Document(TypeDecorator[Any]):
    """A typed value as JSON text. Assign a new value to change it."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._adapter: TypeAdapter[Any] = TypeAdapter(kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, int: BigInteger, float: Double, datetime: Instant}


class Record(Base):
    """A row with an id of ours. It owns the stored files in its folder, which are swept once it is gone."""

    __abstract__ = True
    prefix: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @classmethod
    def new_id(cls) -> str:
        """Ids sort by age, so that lists can page by them, and are never reused."""
        return f"{cls.prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"

    @classmethod
    def folder_of(cls, record_id: str) -> str:
        return f"{cls.__tablename__}/{record_id}"

    @property
    def folder(self) -> str:
        return self.folder_of(self.id)

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"
