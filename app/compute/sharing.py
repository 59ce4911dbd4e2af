"""A large value as one file, whose arrays every process maps instead of copying."""

import functools
import mmap
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

ALIGNMENT = 64
TRAILER = 8


def write(value: object, file: IO[bytes]) -> None:
    """The arrays' bytes, then a pickle of all else and of where they lie, then where that pickle starts."""
    spans: list[slice] = []

    def write_array(buffer: pickle.PickleBuffer) -> None:
        file.write(bytes(-file.tell() % ALIGNMENT))
        start = file.tell()
        file.write(buffer.raw())
        spans.append(slice(start, file.tell()))

    skeleton = pickle.dumps(value, protocol=5, buffer_callback=write_array)
    start = file.tell()
    pickle.dump((skeleton, spans), file)
    file.write(start.to_bytes(TRAILER))


@functools.lru_cache(maxsize=8)
def read(path: Path) -> Any:
    """Later tasks in the same process get the same object. Arrays are copy-on-write, so Numba sees one array type."""
    with path.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    skeleton, spans = pickle.loads(data[int.from_bytes(data[-TRAILER:]) : -TRAILER])
    return pickle.loads(skeleton, buffers=[data[span] for span in spans])


@dataclass(frozen=True)
class Shared[T]:
    path: Path

    def __call__(self) -> T:
        value: T = read(self.path)
        return value
