"""Rows that all have the same keys, held as tuples. JSON is parsed to these much sooner than to a dict for each row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import orjson

from app.tables.cells import LARGEST_EXACT

FEWEST_BYTES, FEWEST_ROWS = 16_384, 20
HEAD_BYTES = 65_536
MOST_KEYS = 1000  # msgspec searches all of them for each key that is out of its place.
_TWO_ROWS = re.compile(rb'"rows"\s*+:\s*+\[((?:[^}]*+\}?){2})')
# JSON parsers differ on larger whole numbers.
_CELL = str | bool | float | Annotated[int, msgspec.Meta(ge=-LARGEST_EXACT, le=LARGEST_EXACT)] | None


@dataclass(frozen=True)
class Records(Sequence[Mapping[str, object]]):
    names: tuple[str, ...]
    cells: list[tuple[object, ...]]

    def columns(self) -> dict[str, Sequence[object]]:
        return dict(zip(self.names, zip(*self.cells, strict=True), strict=False))

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Records(self.names, self.cells[index])
        return dict(zip(self.names, self.cells[index], strict=True))

    def __iter__(self) -> Iterator[Mapping[str, object]]:
        return (dict(zip(self.names, row, strict=True)) for row in self.cells)


def with_records(body: bytes, options: tuple[str, ...]) -> dict[str, Any] | None:
    """A large JSON object that has `rows` like its first, and any of the options. None for any other body."""
    if len(body) < FEWEST_BYTES or not (head := _TWO_ROWS.search(body, 0, HEAD_BYTES)):
        return None
    try:
        names, next_names = map(tuple, orjson.loads(b"[%b]" % head[1]))
        if names != next_names or len(names) > MOST_KEYS or 2 * len(body) < FEWEST_ROWS * len(head[1]):
            return None
        parsed = _decoder(names, options).decode(body)
    except ValueError, TypeError:  # Also for a name with a quote in it, which msgspec cannot match.
        return None
    given = {name: value for name in options if (value := getattr(parsed, name)) is not msgspec.UNSET}
    return given | {"rows": Records(names, list(map(msgspec.structs.astuple, parsed.rows)))}


@lru_cache(maxsize=256)
def _decoder(names: tuple[str, ...], options: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    keys = {f"cell_{place}": name for place, name in enumerate(names)}
    cells: list[Any] = [(field, _CELL) for field in keys]
    row: Any = msgspec.defstruct("Row", cells, rename=keys, forbid_unknown_fields=True, gc=False)
    fields: list[Any] = [("rows", list[row]), *((name, _CELL | msgspec.UnsetType, msgspec.UNSET) for name in options)]
    return msgspec.json.Decoder(msgspec.defstruct("Body", fields, forbid_unknown_fields=True))
