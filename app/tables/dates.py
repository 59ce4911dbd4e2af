"""Dates and times as people write them. One without a zone is taken as UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Floats
from app.tables.cells import Arrow, encode, keep, to_floats

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = -62_135_596_800, 253_402_300_799  # The years 1 to 9999.
ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "pst": -8, "pdt": -7}

_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{pattern}")
    for pattern in (
        r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
        r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<c>\d{4})",
        r"(?P<a>\d\d?)(?P<mark>[-/])(?P<b>\d\d?)(?P=mark)(?P<c>\d\d)",
        r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)",  # Padded only: 1.2.10 is a version.
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
        r"(?P<m>\d\d?)/(?P<y>(?:19|20)\d\d)",
        rf"{_MONTH}[- ](?P<y>\d{{4}})",
    )
]
_TIME = re.compile(
    r"(?:(?<=\d)t|,? (?:at )?)(\d\d?(?=:)|(?<=t)\d\d):?(\d\d)(?:[:]?(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    rf" ?({'|'.join(_ZONES)})?(?:([-+])([01]\d)(?::?([0-5]\d))?)?$"
)


def parse_date(text: str, order: str | None, date_format: str | None = None) -> float | None:
    """Seconds since 1970, or None if the text is no date. Raises ValueError if only an `order` could tell."""
    if date_format and (moment := by_format(text, date_format)):
        return _within_range((moment - EPOCH).total_seconds())
    if len(text) > 80:
        return None
    text = " ".join(text.lower().split())
    time = _TIME.search(text)
    day = _parse_day(text[: time.start()] if time else text, order)
    microseconds = _parse_time(time) if time else 0
    return None if day is None or microseconds is None else _within_range((day * 10**6 + microseconds) / 10**6)


def by_format(text: str, date_format: str) -> datetime | None:
    try:
        moment = datetime.strptime(text, date_format)  # noqa: DTZ007 (the zone is set below)
    except ValueError, re.error:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def parse_dates(texts: Arrow, order: str | None) -> Floats:
    """A short cut through the common spellings. Where it gives NaN, `parse_date` has the last word."""
    if order is None:
        return _parse_iso(texts)
    # Days and times of day repeat far more than their pairs do.
    timed = pc.match_substring_regex(texts, r"^[\d./-]+ \d\d?:\d\d(:\d\d)?( [AP]M)?$")
    parts = pc.split_pattern(keep(texts, timed), " ", max_splits=1)
    seconds = np.zeros(len(texts))
    for part, start in enumerate(("", "1970-01-01 ")):
        positions, distinct = encode(pc.list_element(parts, part))
        values = [parse_date(start + text, order) for text in distinct.to_pylist()]
        seconds += np.array([*values, None], np.float64)[positions]
    return seconds


def _parse_iso(texts: Arrow) -> Floats:
    day, time = r"^[12]\d{3}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
    seconds = np.full(len(texts), np.nan)
    for pattern, zone in ((f"{day}({time})?$", None), (rf"{day}{time}(Z|[-+][01]\d:[0-5]\d)$", "UTC")):
        matching = keep(texts, pc.match_substring_regex(texts, pattern))
        with suppress(pa.ArrowInvalid):
            seconds = np.fmax(seconds, to_seconds(matching.cast(pa.timestamp("us", zone))))
        if matching.null_count == texts.null_count:
            break
    return seconds


def to_seconds(timestamps: Arrow) -> Floats:
    """From timestamps in microseconds."""
    return to_floats(timestamps.cast(pa.int64())) / 10**6


def show_date(seconds: float, with_time: bool) -> str:
    text = (EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")
    return text if with_time else text.removesuffix("T00:00:00Z")


def order_of(date_format: str) -> str | None:
    """The order of day, month and year in a strptime pattern."""
    order = "".join(re.findall("%([dmyYbB])", date_format)).lower().replace("b", "m")
    return order if order in ORDERS else None


def _within_range(seconds: float) -> float | None:
    return seconds if EARLIEST <= seconds <= LATEST else None


@lru_cache(maxsize=4096)
def _parse_day(text: str, order: str | None) -> int | None:
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not match:
        return None
    parts = match.groupdict()
    if "a" not in parts:
        return _midnight(parts["y"], parts["m"], parts.get("d", "1"))
    orders = [order] if order else ["dmy", "mdy"]
    days = {_midnight(**dict(zip(each, match.group("a", "b", "c"), strict=True))) for each in orders} - {None}
    if len(days) > 1:
        raise ValueError("The day or the month could come first. Write it as YYYY-MM-DD, or set date_format.")
    return days.pop() if days else None


def _midnight(y: str, m: str, d: str) -> int | None:
    year = int(y) if len(y) == 4 else int(y) + (1900 if int(y) >= 69 else 2000)
    try:
        return int(datetime(year, _MONTHS.get(m) or int(m), int(d), tzinfo=UTC).timestamp())
    except ValueError:
        return None


def _parse_time(match: re.Match[str]) -> int | None:
    """Microseconds since midnight UTC."""
    hours, minutes, seconds, fraction, half, zone, sign, zone_hours, zone_minutes = match.groups("0")
    hour, minute, second = int(hours), int(minutes), int(seconds)
    if hour > (23 if half == "0" else 12) or minute > 59 or second > 59:
        return None
    if half != "0":
        hour = hour % 12 + 12 * (half == "p")
    offset = _ZONES.get(zone, 0) * 60 + (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return ((hour * 60 + minute - offset) * 60 + second) * 10**6 + int(fraction[:6].ljust(6, "0"))
