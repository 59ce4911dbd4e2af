"""Models, their versions, and the aliases that point at them."""

from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.learning.recipe import Recipe, Split
from app.learning.results import Card
from app.models.base import Base, Document, Record
from app.notices import columns_told
from app.schemas.plans import MonitoringSettings, TrafficSplit

PRODUCTION = "production"
LATEST = "latest"
BUNDLE = "bundle.zip"
EVIDENCE = "evidence.zip"


class Registry(Base):
    """One row. `revision` rises with each change to keys, models or aliases; `id` ties the database to its store."""

    __tablename__ = "registry"

    id: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int]


class Model(Base):
    """A deleted model keeps its row, with no `created_at`, so that its numbers are never reused."""

    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime | None]
    last_number: Mapped[int]
    revision: Mapped[int] = mapped_column(index=True)
    traffic: Mapped[TrafficSplit | None] = mapped_column(Document(TrafficSplit))
    monitoring: Mapped[MonitoringSettings | None] = mapped_column(Document(MonitoringSettings))


class Version(Record):
    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("model", "number"),)
    prefix = "ver"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"))
    number: Mapped[int]
    job: Mapped[str]
    refit_of: Mapped[int | None]
    update_of: Mapped[int | None]
    bundle_bytes: Mapped[int]
    datasets: Mapped[tuple[str, ...]] = mapped_column(Document(tuple[str, ...]))
    recipe: Mapped[dict[str, JsonValue]] = mapped_column(Document(dict[str, JsonValue]))
    card: Mapped[Card] = mapped_column(Document(Card))

    @property
    def bundle_key(self) -> str:
        return self.file(BUNDLE)

    @property
    def evidence_key(self) -> str:
        return self.file(EVIDENCE)

    @property
    def training_recipe(self) -> Recipe:
        """What was asked for, without any search."""
        return Recipe.model_validate({name: value for name, value in self.recipe.items() if name != "search"})

    @property
    def group_column(self) -> str | None:
        """What kept rows together in the version's split, whether it was asked for or found."""
        found = columns_told(self.card.notices, "grouped_by_id")
        return found[0] if found else Split.model_validate(self.recipe.get("split", {})).group


class Alias(Base):
    __tablename__ = "aliases"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    version_id: Mapped[str] = mapped_column(ForeignKey("versions.id"), index=True)


class AliasMove(Record):
    """`version` is null where the alias was removed, and `previous` where it was made."""

    __tablename__ = "alias_moves"
    prefix = "move"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), index=True)
    alias: Mapped[str]
    version: Mapped[int | None]
    previous: Mapped[int | None]
    by: Mapped[str]
    rollback: Mapped[bool] = mapped_column(default=False)
