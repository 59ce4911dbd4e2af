"""Small requests that arrive in one turn of the event loop are scored in one call, which takes little longer than one.

No request waits for another to come, and each is typed, checked and answered by itself.
"""

import asyncio
from dataclasses import dataclass

from app.arrays import Floats
from app.inference.values import Values
from app.services.loaded import Served
from app.services.predictions import score


@dataclass(slots=True)
class _Group:
    parts: list[Values]
    rows: int = 0
    outputs: Floats | None = None


class Gatherer:
    """Only the event loop enters, so it needs no lock."""

    def __init__(self) -> None:
        self._open: dict[str, _Group] = {}

    async def score(self, served: Served, values: Values) -> Floats:
        if not served.row_by_row:
            return score(served.bundle, values)
        version = served.ref.id
        if (group := self._open.get(version)) is None:
            group = self._open[version] = _Group([])
        group.parts.append(values)
        start = group.rows
        group.rows = stop = start + len(values.numbers)
        await asyncio.sleep(0)  # Every request that has been received gets this far before any goes on.
        if group.outputs is None:
            self._open.pop(version, None)
            group.outputs = score(served.bundle, Values.joined(group.parts) if len(group.parts) > 1 else values)
        return group.outputs[start:stop]
