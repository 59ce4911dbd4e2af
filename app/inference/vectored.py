"""Cells that stand for a vector: an image with its pixels, or a text with its embedding."""

import hashlib
from typing import Self


class Vectored(str):
    """A text, or an image's digest, that carries its vector's bytes.

    Rows can thus be taken, shuffled, shared and stored with nothing computed again; and since whatever is made from
    one is a plain string, an edited text can never keep a stale vector.
    """

    __slots__ = ("vector",)
    vector: bytes

    @classmethod
    def of(cls, text: str, vector: bytes) -> Self:
        cell = cls(text)
        cell.vector = vector
        return cell

    @classmethod
    def of_pixels(cls, pixels: bytes) -> Self:
        return cls.of(hashlib.blake2b(pixels, digest_size=12).hexdigest(), pixels)
