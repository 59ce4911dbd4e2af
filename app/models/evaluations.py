from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.learning.metrics import Scores
from app.models.base import Document, Record


class Evaluation(Record):
    """What a list shows. The rest is in the record's files."""

    __tablename__ = "evaluations"
    prefix = "eval"

    version_id: Mapped[str] = mapped_column(ForeignKey("versions.id", ondelete="CASCADE"), index=True)
    model: Mapped[str] = mapped_column(index=True)
    version: Mapped[int]
    dataset: Mapped[str | None]
    rows: Mapped[int]
    metrics: Mapped[Scores] = mapped_column(Document(Scores))
