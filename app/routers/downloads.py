import os
from collections.abc import Iterator
from typing import Any

from fastapi.responses import StreamingResponse

from app.services.jobs import Download
from app.storage import CHUNK_BYTES


def binary(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that sends a file."""
    return {200: {"content": {name: {"schema": {"type": "string", "format": "binary"}} for name in media_types}}}


def attachment(download: Download) -> StreamingResponse:
    """With its length, so that a client can tell a whole file from one that was cut short."""
    size = download.file.seek(0, os.SEEK_END)

    def chunks() -> Iterator[bytes]:
        with download.file as file:
            file.seek(0)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    headers = {"Content-Disposition": f'attachment; filename="{download.name}"', "Content-Length": str(size)}
    return StreamingResponse(chunks(), headers=headers, media_type=download.media_type)
