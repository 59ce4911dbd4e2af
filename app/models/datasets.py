from sqlalchemy.orm import Mapped, mapped_column

from app.models.base import Document, Record
from app.notices import Notice
from app.tables.summary import ColumnSummary


class Dataset(Record):
    __tablename__ = "datasets"
    prefix = "ds"

    name: Mapped[str]
    rows: Mapped[int]
    size_bytes: Mapped[int]
    content_hash: Mapped[str]
    columns: Mapped[tuple[ColumnSummary, ...]] = mapped_column(Document(tuple[ColumnSummary, ...]))
    notices: Mapped[tuple[Notice, ...]] = mapped_column(Document(tuple[Notice, ...]))

    @property
    def table_key(self) -> str:
        return self.file("table.parquet")
