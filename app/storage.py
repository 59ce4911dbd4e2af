"""Files, in a folder or a bucket. A file appears whole or not at all, and is on disk before any record names it."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import fsspec

from app.errors import Damaged, Unavailable

CHUNK_BYTES = 2**20
PARTIAL = ".partial"


@dataclass(frozen=True)
class Storage:
    """Holds only its address, so it can be sent to other processes.

    A key is `AREA/ID/NAME`, made from our own ids alone: take it from a record's `file(name)`.
    """

    url: str

    def read(self, key: str) -> bytes:
        with self.open(key) as file, self._failures_named(key):
            return file.read()

    def open(self, key: str) -> IO[bytes]:
        """A seekable file, for the caller to close."""
        files, path = self._locate(key)
        with self._failures_named(key):
            file: IO[bytes] = Path(path).open("rb") if _is_local(files) else files.open(path, "rb")  # noqa: SIM115
        return file

    def exists(self, key: str) -> bool:
        files, path = self._locate(key)
        with self._failures_named(key):
            return bool(files.exists(path))

    def write(self, key: str, content: bytes) -> None:
        with self.writing(key) as file:
            file.write(content)

    def put(self, key: str, source: Path) -> None:
        with source.open("rb") as content, self.writing(key) as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that takes the key's place when the block ends without an error."""
        files, path = self._locate(key)
        if _is_local(files):
            with self._failures_named(key, OSError), _replacing(Path(path)) as file:
                yield file
            return
        with tempfile.NamedTemporaryFile() as staged:
            yield staged.file
            staged.flush()
            with self._failures_named(key):
                files.put_file(staged.name, path)

    def delete(self, key: str) -> None:
        """A file, or a folder and all in it. What is already gone is no error."""
        files, path = self._locate(key)
        with self._failures_named(key), suppress(FileNotFoundError):
            files.rm(path, recursive=True)

    def discard(self, *keys: str) -> None:
        """Delete the files of records that are gone. What cannot be deleted now is left to the sweeper."""
        with suppress(Unavailable):
            for key in keys:
                self.delete(key)

    def listing(self, folder: str) -> dict[str, datetime]:
        """The key of every file under a folder, and when it was written."""
        files, path = self._locate(folder)
        with self._failures_named(folder):
            found = files.find(path, detail=True)
        return {
            folder + name.removeprefix(path): about.get("LastModified") or datetime.fromtimestamp(about["mtime"], UTC)
            for name, about in found.items()
            if about["type"] == "file"
        }

    def _locate(self, key: str) -> tuple[Any, str]:
        try:
            if "://" not in self.url:  # A folder's name may hold what would mean something in a URL.
                return fsspec.filesystem("file"), f"{Path(self.url).expanduser().absolute()}/{key}"
            files, root = fsspec.url_to_fs(self.url, use_listings_cache=False)
        except ImportError as error:
            raise Unavailable("missing_extra", "Storage in a bucket needs `pip install 'fitserve[s3]'`.") from error
        return files, f"{root.rstrip('/')}/{key}"

    @contextmanager
    def _failures_named(self, key: str, kind: type[Exception] = Exception) -> Iterator[None]:
        """A bucket's client raises errors of its own beside OSError."""
        try:
            yield
        except FileNotFoundError as error:
            advice = "Check that every process has the same store; if so, restore the file from a backup."
            raise Damaged("missing_file", f"The store has no file {key}. {advice}") from error
        except kind as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise Unavailable("storage_unavailable", f"The file store failed ({cause}). Try again shortly.") from error


def _is_local(files: Any) -> bool:
    return "file" in files.protocol


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
        flush_to_disk(partial)  # By name, since some writers close the file that they are given.
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for entry in (path, *new_folders):
        flush_to_disk(entry.parent)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
