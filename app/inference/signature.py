"""The columns that a version takes, and the one way from their raw cells to typed values."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.arrays import Floats, Ints, Objects
from app.errors import Fault, Invalid, suggestion
from app.inference.encoder import Encoder
from app.inference.packing import packable
from app.inference.quick_reading import QuickReader
from app.inference.records import Records
from app.inference.values import UNSEEN, Values
from app.inference.vectored import first_vector, with_vectors
from app.notices import Notice
from app.tables.columns import Cells, Column, ColumnType, Label
from app.tables.images import as_png, brightness, digest

MOST_SUGGESTED = 1000
# What a cell may well take to read. A few bytes can hold a large image, so a request's size does not tell.
IMAGE_SECONDS, EMBEDDING_SECONDS = 0.003, 0.025

packable(Column)
packable(ColumnType)


@packable
@dataclass(frozen=True)
class Input:
    """A column as training saw it. `levels` are a category's keys, commonest first. `encoder` embeds a text."""

    column: Column
    levels: tuple[str, ...] = ()
    encoder: Encoder | None = None

    @cached_property
    def codes(self) -> dict[object, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    def read(self, cells: Cells) -> tuple[Floats, Objects | None]:
        """The column of `Values.numbers` and, for a text or an image, that of `Values.texts`."""
        if self.column.type is ColumnType.IMAGE:
            positions, pixels = self.column.read_pixels(cells)
            files = [*pixels, None]
            vectors = np.frombuffer(b"".join(filter(None, files)), np.uint8).reshape(-1, math.prod(self.column.shape))
            return brightness(files)[positions], with_vectors(map(digest, files), vectors)[positions]
        if self.column.type not in (ColumnType.CATEGORY, ColumnType.TEXT):
            return self.column.read_numbers(cells), None
        # A missing cell has position -1, which takes the item added at the end.
        positions, distinct = self.column.read_distinct(cells)
        if self.column.type is ColumnType.CATEGORY:
            return np.array([*(self.codes.get(key, UNSEEN) for key in distinct), np.nan])[positions], None
        lengths = np.array([*(len(str(text)) for text in distinct), np.nan])
        texts = np.array([*distinct, ""], dtype=object)
        return lengths[positions], (self.encoder.embedded(texts) if self.encoder else texts)[positions]

    def show_text(self, text: str) -> str | None:
        """An item of `Values.texts` as the user could send it."""
        if text and self.column.type is ColumnType.IMAGE:
            return as_png(first_vector([text]).tobytes(), self.column.shape)
        return str(text) or None

    def show(self, number: float) -> Label | None:
        """An item of `Values.numbers` as the user would write it; not for texts."""
        if np.isnan(number):
            return None
        if self.column.type is ColumnType.CATEGORY:
            return None if number == UNSEEN else self.column.show(self.levels[int(number)])
        return self.column.show(float(number))


@packable
@dataclass(frozen=True)
class Signature:
    inputs: tuple[Input, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(item.column.name for item in self.inputs)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(item.column for item in self.inputs)

    @cached_property
    def encoder(self) -> Encoder | None:
        return next((item.encoder for item in self.inputs if item.encoder), None)

    @cached_property
    def media_seconds(self) -> float:
        """To decode a row's images and embed its texts; 0 if it has neither."""
        embedded = sum(item.encoder is not None for item in self.inputs)
        return IMAGE_SECONDS * len(self.positions(ColumnType.IMAGE)) + EMBEDDING_SECONDS * embedded

    def with_encoder(self, encoder: Encoder | None) -> Signature:
        inputs = (replace(one, encoder=encoder) if one.column.type is ColumnType.TEXT else one for one in self.inputs)
        return Signature(tuple(inputs))

    def embedded(self, values: Values) -> Values:
        """For values that were not read by this signature, or whose texts were changed since."""
        made = {at: item.encoder.embedded(values.texts[at]) for at, item in enumerate(self.inputs) if item.encoder}
        return replace(values, texts=values.texts | made)

    def positions(self, *types: ColumnType) -> list[int]:
        return [position for position, item in enumerate(self.inputs) if item.column.type in types]

    def read_columns(self, columns: Mapping[str, Cells], rows: int, allow_absent: bool = False) -> Values:
        """Columns are matched by name, and those that the signature lacks are ignored."""
        if not allow_absent:
            self._require(columns)
        cells = [columns[name] if name in columns else [None] * rows for name in self.names]
        return (self._quick and self._quick.by_columns(cells, rows)) or self._read_each(cells, rows)

    def read_rows(self, rows: Sequence[Mapping[str, object]], allow_absent: bool = False) -> Values:
        if type(rows) is Records and (allow_absent or set(self.names) <= set(rows.names)):
            return self.read_columns(rows.columns(), len(rows), allow_absent)
        if self._quick and (values := self._quick.by_rows(rows)):
            return values
        if not allow_absent:
            for number, row in enumerate(rows):
                self._require(row, number)
        return self.read_columns({name: [row.get(name) for row in rows] for name in self.names}, len(rows))

    def notices(self, values: Values) -> list[Notice]:
        if len(values.numbers) == 1 and UNSEEN not in values.numbers.tolist()[0]:  # Quicker than NumPy, for one row.
            return []
        unseen = values.numbers.take(self._categories, axis=1) == UNSEEN
        if not unseen.any():
            return []
        names = tuple(self.names[position] for position in self._categories[unseen.any(axis=0)])
        message = "Some categories were not seen in training, and were scored as unknown."
        return [Notice("unseen_category", message, names)]

    def __getstate__(self) -> dict[str, object]:
        return {"inputs": self.inputs}  # Without what is cached.

    @cached_property
    def _categories(self) -> Ints:
        return np.array(self.positions(ColumnType.CATEGORY), np.int64)

    @cached_property
    def _quick(self) -> QuickReader | None:
        """Beside decoding or embedding, it would save nothing."""
        return None if self.media_seconds else QuickReader(self.inputs)

    def _read_each(self, cells: Sequence[Cells], rows: int) -> Values:
        numbers = np.empty((rows, len(self.inputs)))
        texts = {}
        for position, item in enumerate(self.inputs):
            quick = self._quick.one_column(position, cells[position]) if self._quick and rows else None
            numbers[:, position], text = quick or item.read(cells[position])
            if text is not None:
                texts[position] = text
        return Values(numbers, texts)

    def _require(self, present: Collection[str], row: int | None = None) -> None:
        absent = [name for name in self.names if name not in present]
        if absent:
            spare = sorted(set(present).difference(self.names))[:MOST_SUGGESTED]
            faults = [Fault(f"The model needs {name!r}.{suggestion(name, spare)}", name, row) for name in absent[:20]]
            advice = 'Send null for a missing value, or set "allow_absent".'
            raise Invalid("absent_column", " ".join([*(fault.message for fault in faults), advice]), faults)
