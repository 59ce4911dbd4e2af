"""Texts that each follow their length in four bytes, as binary tensors hold them, to an Arrow array."""

import numpy as np
import pyarrow as pa

from app.arrays import Ints
from app.inference.scorers.base import Bytes, kernel

FRAME_BYTES = 4


def unframe(blob: bytes, count: int) -> pa.Array | None:
    """None unless the blob is exactly so many texts in UTF-8."""
    if len(blob) < FRAME_BYTES * count:
        return None
    starts, letters = np.zeros(count + 1, np.int64), np.empty(len(blob) - FRAME_BYTES * count, np.uint8)
    if not _split(np.frombuffer(blob, np.uint8), starts, letters):
        return None
    texts = pa.Array.from_buffers(pa.large_string(), count, [None, pa.py_buffer(starts), pa.py_buffer(letters)])
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return texts


@kernel
def _split(blob: Bytes, starts: Ints, letters: Bytes) -> bool:
    """`letters` has the room that the frames leave, so staying within it is staying within the blob."""
    end = 0
    for text in range(len(starts) - 1):
        at, size = end + FRAME_BYTES * text, 0
        for byte in range(FRAME_BYTES):
            size += int(np.int64(blob[at + byte]) << 8 * byte)
        if end + size > len(letters):
            return False
        for letter in range(size):
            letters[end + letter] = blob[at + FRAME_BYTES + letter]
        end += size
        starts[text + 1] = end
    return end == len(letters)


def warm() -> None:
    _split(np.frombuffer(bytes(FRAME_BYTES), np.uint8), np.zeros(2, np.int64), np.empty(0, np.uint8))
