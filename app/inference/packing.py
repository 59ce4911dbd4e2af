"""Frozen dataclasses as a zip of one JSON manifest and checksummed arrays, with no class of ours pickled."""

import dataclasses
import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from enum import Enum
from typing import Any, cast

import numpy as np

from app.errors import Damaged
from app.inference.vectored import vectors_of, with_vectors

FORMAT = 1
MANIFEST = "manifest.json"

_KINDS: dict[str, Callable[..., object]] = {}


def packable[T](kind: type[T]) -> type[T]:
    """Allow a dataclass or enum in stored files. Its name and fields become part of the stored format."""
    _KINDS[kind.__name__] = kind
    return kind


def pack(value: object) -> bytes:
    """Fields may be JSON values, tuples, dicts, bytes, arrays and other packable values. Sharing is kept."""
    packer = _Packer()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(MANIFEST, packer.manifest(value))
        for name, content in packer.files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def fingerprint(value: object) -> str:
    """Equal for values that would be stored alike."""
    return hashlib.sha256(_Packer().manifest(value).encode()).hexdigest()


class _Packer:
    """Lists each part once, after the parts that it refers to."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.parts: list[object] = []
        self._places: dict[int, int] = {}

    def manifest(self, value: object) -> str:
        root = self.refer(value)
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return json.dumps({"format": FORMAT, "root": root, "parts": self.parts, "sha256": checksums})

    def refer(self, part: Any) -> object:
        if isinstance(part, np.generic):
            return part.item()
        if isinstance(part, tuple | list):
            return [self.refer(item) for item in part]
        if isinstance(part, dict):
            return {"pairs": self.refer(list(part.items()))}
        if part is None or type(part) in (bool, int, float, str):
            return part
        if id(part) not in self._places:
            self.parts.append(self._describe(part))
            self._places[id(part)] = len(self.parts) - 1
        return {"part": self._places[id(part)]}

    def _describe(self, part: Any) -> object:
        if isinstance(part, np.ndarray) and part.dtype == object:
            strings = {"kind": "strings", "items": part.tolist()}
            return strings | {"vectors": self._array(vectors)} if len(vectors := vectors_of(part)) else strings
        if isinstance(part, np.ndarray):
            return {"kind": "array", "file": self._array(part)}
        if isinstance(part, bytes):
            return {"kind": "bytes", "file": self._blob(part)}
        if _KINDS.get(type(part).__name__) is not type(part):
            raise TypeError(f"{type(part)} is not packable")
        names = ["value"] if isinstance(part, Enum) else [f.name for f in dataclasses.fields(part) if f.init]
        return {"kind": type(part).__name__, "fields": {name: self.refer(getattr(part, name)) for name in names}}

    def _array(self, array: np.ndarray) -> str:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        self.files[name := f"arrays/{len(self.files)}.npy"] = buffer.getvalue()
        return name

    def _blob(self, content: bytes) -> str:
        """Equal ones are stored once, as are the weights that several targets' bundles embed texts with."""
        name = next((name for name, other in self.files.items() if other == content), f"blobs/{len(self.files)}")
        self.files[name] = content
        return name


def unpack[T](data: bytes, kind: type[T], *other_kinds: type[T]) -> T:
    """Lists come back as tuples. A class refuses bad fields by raising ValueError as it is built."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            value = _build(archive)
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, EOFError, NotImplementedError) as error:
        raise Damaged("damaged_bundle", f"The stored file is damaged ({error}). Restore it or train again.") from error
    if not isinstance(value, (kind, *other_kinds)):
        raise Damaged("damaged_bundle", f"The file holds no {kind.__name__.lower()}.")
    return cast(T, value)


def _build(archive: zipfile.ZipFile) -> object:
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > FORMAT:
        message = f"The file has format {manifest['format']}; this release reads up to {FORMAT}. Upgrade Fitserve."
        raise Damaged("newer_format", message)
    built: list[object] = []

    def read(name: str) -> bytes:
        content = archive.read(name)
        if hashlib.sha256(content).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"{name} fails its checksum")
        return content

    def array(name: str) -> Any:
        return np.load(io.BytesIO(read(name)), allow_pickle=False)

    def resolve(reference: Any) -> Any:
        if isinstance(reference, list):
            return tuple(map(resolve, reference))
        if isinstance(reference, dict):
            return built[reference["part"]] if "part" in reference else dict(resolve(reference["pairs"]))
        return reference

    for part in manifest["parts"]:
        match part["kind"]:
            case "strings":
                items, file = part["items"], part.get("vectors")
                built.append(with_vectors(items, array(file)) if file else np.array(items, dtype=object))
            case "array":
                built.append(array(part["file"]))
            case "bytes":
                built.append(read(part["file"]))
            case kind:
                built.append(_KINDS[kind](**{name: resolve(field) for name, field in part["fields"].items()}))
    return resolve(manifest["root"])
