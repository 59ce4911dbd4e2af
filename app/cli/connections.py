"""uvicorn's HTTP connections, with a reply's head and body sent together.

By itself it makes a system call and a packet of each, and the second costs more than scoring a row.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class PairedWrites:
    """A transport on which a reply's head waits for its body, though only until the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._soon = asyncio.get_running_loop().call_soon
        self._held = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held or data[:5] != b"HTTP/":
            self._send(data)
        else:
            self._held = bytes(data)
            self._soon(self._send)

    def close(self) -> None:
        self._send()
        self._transport.close()

    def _send(self, more: bytes = b"") -> None:
        data, self._held = self._held + more, b""
        if data and not self.is_closing():
            self._transport.write(data)


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, PairedWrites(transport))
