"""A zip of images, with one folder a label, to a table."""

import base64
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import pyarrow as pa

from app.errors import Invalid
from app.limits import Limits
from app.notices import Notice
from app.tables.columns import ColumnType
from app.tables.guards import check_image_count, unreadable
from app.tables.images import FORMATS, HEAD_BYTES, is_image
from app.tables.options import ReadOptions

type Folders = tuple[str, ...]

IMAGE, LABEL, SPLIT, FILE = "image", "label", "split", "file"
UNLABELLED = ("unlabelled", "unlabeled")
_UTF8_NAME = 0x800
_JUNK = re.compile(r"(?i)(^|/)(__MACOSX/|\.(?!\.?/)|@eaDir/|(eh)?thumbs\.db$|desktop\.ini$|Icon\r$)|/$|:Zone\.\w+$")
# Formats that are not read are named too, so that such a file is refused and not passed over.
_PICTURE = re.compile(r"(?i)\.(png|jpe?g|jfif|gif|bmp|webp|tiff?|p[bgpn]m|hei[cf]|avif|jp2|jxl|svg|psd|ico|tga|dcm)$")
_TABLE = re.compile(r"(?i)\.(csv|tsv|xlsx?|ods|parquet|arrow|jsonl?|arff|gz|zip)$")
_PARTS = {"train": "train(ing)?", "test": "test(ing)?", "validation": "val(id(ation)?)?"}


def is_picture(archive: ZipFile, member: ZipInfo) -> bool:
    if _PICTURE.search(member.filename):
        return True
    if _TABLE.search(member.filename):
        return False
    with archive.open(member) as file:
        return is_image(file.read(HEAD_BYTES))


def read_image_folders(
    archive: ZipFile, options: ReadOptions, limits: Limits
) -> tuple[pa.Table, ReadOptions, list[Notice]] | None:
    """None if the zip is not one of images. Rows are in the order of their paths, however the zip was made."""
    named = [(_path(member, options.encoding), member) for member in archive.infolist()]
    named = sorted((pair for pair in named if not _JUNK.search(pair[0])), key=lambda pair: pair[0])
    if not any(is_picture(archive, member) for _, member in named[:100]) and not _pictures_named(named):
        return None
    check_image_count(_pictures_named(named) + sum("." not in path.rpartition("/")[2] for path, _ in named), limits)
    chosen = [is_picture(archive, member) for _, member in named]
    pictures = [pair for pair, is_one in zip(named, chosen, strict=True) if is_one]
    others = [path for (path, _), is_one in zip(named, chosen, strict=True) if not is_one]
    check_image_count(len(pictures), limits)
    columns, notices = _described([path for path, _ in pictures])
    if len(set(columns[LABEL]) - {None}) < 2 and any(map(_TABLE.search, others)):
        return None  # A table with pictures beside it.
    if others:
        notices.append(Notice("files_ignored", f"Files that are not images were left out: {_listed(others)}."))
    cells = {IMAGE: pa.array((_content(archive, *pair) for pair in pictures), pa.large_string())}
    cells |= {name: pa.array(column, pa.string()) for name, column in columns.items()}
    like = {column.name for column in options.like}
    types = {name: ColumnType.CATEGORY for name in columns if name not in like} | dict(options.types)
    return pa.table(cells), replace(options, types=types | {IMAGE: ColumnType.IMAGE}, from_folders=True), notices


def _pictures_named(named: Iterable[tuple[str, ZipInfo]]) -> int:
    return sum(_PICTURE.search(path) is not None for path, _ in named)


def _path(member: ZipInfo, encoding: str | None) -> str:
    """A name without zip's mark for UTF-8 is in that all the same from macOS and Linux, and in a DOS code page else."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME and not name.isascii() and name == member.orig_filename:
        try:
            name = name.encode("cp437").decode(encoding or "utf-8")
        except (LookupError, ValueError) as error:
            if encoding:
                message = f"The names in the zip cannot be decoded as {encoding!r}. Correct the option encoding."
                raise Invalid.at("bad_option", message, field="encoding") from error
            name = name.encode("cp437").decode("cp850")
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _content(archive: ZipFile, path: str, member: ZipInfo) -> str:
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # The others are not unpacked in bounded pieces.
        raise unreadable(f"The file {path!r} is packed by an unusual method. Zip it again, with the usual deflate.")
    with archive.open(member) as file:
        head = file.read(HEAD_BYTES)
        if not is_image(head):
            raise Invalid("bad_image", f"The file {path!r} is not an image in {FORMATS} format. Convert or remove it.")
        return base64.b64encode(head + file.read(member.file_size)).decode()


def _described(paths: Sequence[str]) -> tuple[dict[str, list[str | None]], list[Notice]]:
    """The columns beside the images."""
    parts = [tuple(part for part in path.split("/") if part not in ("", ".")) for path in paths]
    wrapping = _wrapping({part[:-1] for part in parts})
    parts = [_without(wrapping, part) for part in parts]
    places = _places({part[:-1] for part in parts})
    splits, labels = map(list, zip(*(places[part[:-1]] for part in parts), strict=True))
    notices = []
    if missing := labels.count(None):
        message = f"Images outside any label's folder, or in one named {UNLABELLED[0]}, have no label: {missing:,}."
        notices.append(Notice("unlabelled_images", message, (LABEL,)))
    if any(splits):
        message = f'To test on the zip\'s own test folder, train with "split": {{"column": "{SPLIT}"}}.'
        notices.append(Notice("split_folders", message, (SPLIT,)))
    return {LABEL: labels, **({SPLIT: splits} if any(splits) else {}), FILE: list(map("/".join, parts))}, notices


def _wrapping(folders: set[Folders]) -> Folders:
    """The folders that hold all others. The innermost of a lone chain is still a label."""
    depth = 0
    while len({path[depth] for path in folders if path[depth:]}) == 1 and any(path[depth + 1 :] for path in folders):
        depth += 1
    return max(folders, key=len)[:depth]


def _without(wrapping: Folders, path: tuple[str, ...]) -> tuple[str, ...]:
    return path[next((at for at, name in enumerate(wrapping) if path[at : at + 1] != (name,)), len(wrapping)) :]


def _places(folders: set[Folders]) -> dict[Folders, tuple[str | None, str | None]]:
    """For each folder, the split and the label of its images. `train` alone could be a label, beside `bus`."""
    tops = {path[0]: _part_named(path[0]) for path in folders if path and path[0].lower() not in UNLABELLED}
    nested = [path for path in folders if path[1:] and tops.get(path[0])]
    if len(nested) < (1 if all(tops.values()) else 2):
        return {path: (None, label) for path, label in _labels(folders).items()}
    places: dict[Folders, tuple[str | None, str | None]] = dict.fromkeys(folders, (None, None))
    for top, part in tops.items():
        within = {path for path in folders if path[:1] == (top,)}
        wrapping = _wrapping(within) or (top,)
        labels = _labels({_without(wrapping, path) for path in within})
        found = {path: labels[_without(wrapping, path)] for path in within}
        places |= {path: (part, None if set(found.values()) == {top} else found[path]) for path in within}
    return places


def _part_named(folder: str) -> str | None:
    found = (part for part, word in _PARTS.items() if re.search(rf"(?i)(?<![a-z]){word}(set)?(?![a-z])", folder))
    return next(found, None)


def _labels(folders: set[Folders]) -> dict[Folders, str | None]:
    """The outermost folder is the label, unless those within look as much like labels."""
    inner = Counter(name for _, name in {path[:2] for path in folders if path[1:]})
    if len(repeated := sorted(name for name, count in inner.items() if count > 1)) > 1:
        raise Invalid(
            "ambiguous_folders",
            f"The labels could be the folders {_listed(sorted({path[0] for path in folders if path}))} or those within "
            f"them, {_listed(repeated)}. Keep one level of folders, or name the outer ones train, validation and test.",
        )
    return {path: path[0] if path and path[0].lower() not in UNLABELLED else None for path in folders}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + f" and {len(names) - 5:,} more" * (len(names) > 5)
