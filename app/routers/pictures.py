"""Replies that are SVG."""

from fastapi import Response


class Svg(Response):
    """Opened as a page of its own, it may run and load nothing."""

    media_type = "image/svg+xml"

    def __init__(self, content: bytes, status_code: int = 200) -> None:
        policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        super().__init__(content, status_code, {"Content-Security-Policy": policy})
