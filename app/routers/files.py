"""Rows that are sent or asked for as a file."""

import re
from functools import lru_cache

from app.services.protocols.exchange import JSON
from app.tables.formats import FORMATS
from app.tables.unpacking import PACKED_TYPES
from app.tables.writing import MEDIA_TYPES, Format

CSV_TYPES = (b"text/csv", b"application/csv")
FILE_TYPES = {
    *CSV_TYPES,
    *(b"text/tab-separated-values", b"application/octet-stream"),
    *(media.encode() for format in FORMATS for media in format.media_types),
    *map(str.encode, PACKED_TYPES),
    *(b"image/%b" % name for name in (b"png", b"jpeg", b"gif", b"bmp", b"webp", b"tiff")),
}
REPLY_FORMATS: dict[bytes, Format | None] = {
    JSON.encode(): None,
    b"*/*": None,
    b"application/x-parquet": "parquet",
    **dict.fromkeys(CSV_TYPES, "csv"),
    **{media.encode(): format for format, media in MEDIA_TYPES.items()},
}
QUALITY = re.compile(rb";q=([01](?:\.\d*)?)")
FILES = {media: {"schema": {"type": "string", "format": "binary"}} for media in MEDIA_TYPES.values()}


def media_type(headers: dict[bytes, bytes]) -> bytes:
    return headers.get(b"content-type", b"").partition(b";")[0].strip().lower()


@lru_cache(maxsize=256)
def reply_format(accept: bytes) -> Format | None:
    """The caller's favourite among those that we write; None for JSON."""
    qualities: dict[bytes, float] = {}
    for offer in accept.lower().replace(b" ", b"").split(b","):
        media, quality = offer.partition(b";")[0], QUALITY.search(offer)
        if media in REPLY_FORMATS:
            qualities[media] = float(quality[1]) if quality else 1.0
    return REPLY_FORMATS[max(qualities, key=lambda media: (qualities[media], media != b"*/*"), default=b"*/*")]
