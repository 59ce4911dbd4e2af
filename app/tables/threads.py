"""Work on several columns at once. Arrow and NumPy release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

_FEWEST_ROWS = 20_000  # On shorter columns most of the time is Python's own.
_MOST_THREADS = 4  # Each holds a few copies of its column.


def map_columns[T](function: Callable[..., T], *arguments: Iterable[Any], rows: int) -> list[T]:
    """As `map`: results, and the first error, come in the columns' order."""
    if rows < _FEWEST_ROWS:
        return list(map(function, *arguments, strict=False))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(function, *arguments))
