"""What is seen of a version in use.

These rows can number millions, so no foreign key deletes them all in one transaction: the sweeper does, in turns.
"""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.models.base import Base


class Window(Base):
    """One process's sums for one hour. `topic` says what they count, and `sums` is an array of doubles."""

    __tablename__ = "windows"

    version_id: Mapped[str] = mapped_column(primary_key=True)
    topic: Mapped[str] = mapped_column(primary_key=True)
    start: Mapped[int] = mapped_column(primary_key=True)
    writer: Mapped[str] = mapped_column(primary_key=True)
    sums: Mapped[bytes]


class Logged(Base):
    """One predicted row. `inputs`, `prediction` and `label` are JSON, and `outputs` an array of doubles.

    A shadow's row has no inputs. Rows that took their label from one feedback share `labelled_at`, which is 0 before.
    """

    __tablename__ = "logged"
    __table_args__ = (Index(None, "version_id", "id"), Index(None, "version_id", "labelled_at", "id"))

    id: Mapped[str] = mapped_column(primary_key=True)
    version_id: Mapped[str]
    row_id: Mapped[str] = mapped_column(index=True)
    inputs: Mapped[str | None]
    prediction: Mapped[str]
    outputs: Mapped[bytes]
    label: Mapped[str | None]
    labelled_at: Mapped[float] = mapped_column(default=0)

    @staticmethod
    def stamp(seconds: float) -> str:
        """How the id of a row that was predicted at this time starts."""
        return f"{max(round(seconds * 1e6), 0):014x}"

    @property
    def seconds(self) -> float:
        return int(self.id[:14], 16) / 1e6
