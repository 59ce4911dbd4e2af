"""Finds the server and a key for it, and turns whatever goes wrong into one line and an exit status."""

import ipaddress
import os
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from enum import IntEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, NoReturn
from urllib.parse import quote, urlsplit

import typer

from app.cli.failures import read_settings
from app.cli.remote.display import note

if TYPE_CHECKING:
    from httpx import Response

URL_FILE = "url"
DEFAULT_URL = "http://127.0.0.1:8000"
STDIN = "-"

Url = Annotated[str | None, typer.Option(envvar="FITSERVE_URL", help="The server; the local one if absent.")]
Json = Annotated[bool, typer.Option("--json", help="Print the server's reply as JSON.")]


class Status(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNREACHABLE = 3
    NOT_ALLOWED = 4
    JOB_FAILED = 5
    INTERRUPTED = 130


STATUSES = {401: Status.NOT_ALLOWED, 403: Status.NOT_ALLOWED, 429: Status.UNREACHABLE, 503: Status.UNREACHABLE}


def fail(message: str, status: Status) -> NoReturn:
    note(f"Error: {message}")
    raise typer.Exit(status)


class Server:
    def __init__(self, url: str | None) -> None:
        import httpx

        self.url = url or _local_url()
        local = is_loopback(self.url)
        key = os.environ.get("FITSERVE_API_KEY", "").strip() or (_local_key() if local else None)
        if not key or not key.isprintable():
            no_server = f"There is no key in {read_settings().data_dir}. Start `fitserve serve` in this folder, or"
            reason = no_server if local else f"{self.url} needs a key, so"
            fail(f"{reason} set FITSERVE_API_KEY.", Status.NOT_ALLOWED)
        self._client = httpx.Client(
            headers={b"Authorization": f"Bearer {key}".encode()},
            timeout=httpx.Timeout(None, connect=10),
            verify=httpx.create_ssl_context(),  # Reads SSL_CERT_FILE for a local server too.
            trust_env=not local,  # A proxy from the environment would be another host that sees the local key.
        )

    def send(self, method: str, *path: object, **options: Any) -> Response:
        """Each part of the path is escaped, and query options that are None are left out."""
        import httpx

        options["params"] = {name: value for name, value in options.get("params", {}).items() if value is not None}
        address = "/".join([self.url.rstrip("/"), *(quote(str(part), safe="").replace(".", "%2E") for part in path)])
        try:
            reply = self._client.request(method, address, **options)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            fail(
                f"No server answers at {self.url} ({error}). Start `fitserve serve`, or set --url.", Status.UNREACHABLE
            )
        if reply.headers.get("content-type", "").startswith("application/problem+json"):
            fail(reply.json()["detail"], STATUSES.get(reply.status_code, Status.REFUSED))
        if not reply.is_success or reply.headers.get("content-type", "").startswith("text/html"):
            fail(f"{self.url} answered {reply.status_code}, and not as Fitserve does.", Status.UNREACHABLE)
        return reply

    def call(self, method: str, *path: object, **options: Any) -> Any:
        reply = self.send(method, *path, **options)
        return reply.json() if reply.content else None

    def items(self, *path: object, most: int) -> list[Any]:
        page = self.call("GET", *path)
        items: list[Any] = page["items"]
        while page["next"] and len(items) < most:
            page = self.call("GET", *path, params={"cursor": page["next"]})
            items += page["items"]
        return items[:most]

    def upload(self, source: str, **options: object) -> Any:
        with opened(source) as file:
            name = None if source == STDIN else Path(source).name.partition(".")[0] or None
            return self.call("POST", "datasets", params={"name": name, **options}, content=file)


def opened(source: str) -> AbstractContextManager[Any]:
    if source == STDIN:
        # In pieces, since a pipe has no length to announce.
        return nullcontext(iter(lambda: sys.stdin.buffer.read(2**20), b""))
    try:
        file: IO[bytes] = Path(source).open("rb")  # noqa: SIM115
    except OSError as error:
        fail(f"{source} cannot be read: {error.strerror}.", Status.USAGE)
    return file


def is_dataset(source: str) -> bool:
    return source.startswith("ds_") and not Path(source).exists()


def leave_url(url: str) -> None:
    """Tells the other commands where this data folder's server listens."""
    folder = read_settings().data_dir
    with suppress(OSError):
        (folder / URL_FILE).write_text(url)


def _local_url() -> str:
    with suppress(OSError):
        if is_loopback(url := (read_settings().data_dir / URL_FILE).read_text().strip()):
            return url
    return DEFAULT_URL


def is_loopback(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            fail(f"{url} must begin with http:// or https://.", Status.USAGE)
        return "@" not in parts.netloc and (
            parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        return False


def _local_key() -> str | None:
    settings = read_settings()
    if settings.admin_key:
        return settings.admin_key.get_secret_value().strip()
    with suppress(OSError):
        return settings.key_file.read_text().strip()
    return None
