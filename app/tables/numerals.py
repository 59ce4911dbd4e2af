"""Numbers as people write them: 1234.5, 1.234,5, $1,234.50, 12 %, (7)."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Floats
from app.tables.cells import Arrow, keep, to_floats

LARGEST = 3.4e38  # Several learners compute in float32.
SYMBOLS = "$€£¥₹₩₽₺%"
_SPACES = " \u00a0\u202f\u2009"
_UNIT = rf"(?:(?:US|R|A|C)?[{SYMBOLS}]|USD|EUR|GBP|CHF)"
_GROUPING = {".": f",'\u2019{_SPACES}", ",": f".'\u2019{_SPACES}"}


def _digits(decimal: str) -> str:
    """Groups are of three digits, or of two as in India."""
    group = f"[{_GROUPING[decimal]}]"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+{lakhs})"
    return rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_GAP = f"[{_SPACES}]{{0,20}}"
_WRITTEN = {
    mark: re.compile(
        rf"(?P<before>[-+(]?{_GAP}(?:{_UNIT}{_GAP}[-(]?)?)(?P<digits>{_digits(mark)})(?P<after>[-)]?{_GAP}{_UNIT}?\)?)"
    )
    for mark in ".,"
}
BOUND = re.compile(r"(?:[<>]=?|[≤≥])(.+)|(.+)\+")
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_TO_PLAIN = {mark: str.maketrans(mark, ".", _GROUPING[mark]) for mark in ".,"}
_TO_ASCII = str.maketrans({"\u2212": "-", "\u2013": "-", **{chr(0xFF00 + n): chr(0x20 + n) for n in range(4, 26)}})


def parse_number(text: str, decimal: str) -> float | None:
    """None if the text is no number with this decimal mark. A sign of currency or percent changes no value."""
    match = _WRITTEN[decimal].fullmatch(text if text.isascii() else text.translate(_TO_ASCII))
    if not match:
        return None
    before, digits, after = match.groups()
    sign = _SIGNS.get("".join(char for char in before + after if char in "+-()")) if before or after else 1
    return sign and sign * float(digits.translate(_TO_PLAIN[decimal]))


def parse_bound(text: str, decimal: str) -> float | None:
    """The number in `<0.5`, `>= 90` or `90+`."""
    match = BOUND.fullmatch(text)
    number = parse_number(match[1] or match[2], decimal) if match else None
    return None if number is None or abs(number) > LARGEST else number


def cast_numbers(cells: Arrow, decimal: str) -> Floats | None:
    """None unless every cell is a bare number, with no mark but this one."""
    try:
        for part in (cells[:20], cells):  # A cast that fails is slow, so fail early.
            if decimal == "," and pc.any(pc.match_substring(part, ".")).as_py():
                return None
            numbers = to_floats(pc.replace_substring(part, ",", ".") if decimal == "," else part)
    except pa.ArrowInvalid:
        return None
    return numbers


def parse_numbers(texts: Arrow, decimal: str) -> Floats:
    """A short cut through the common spellings. Where it gives NaN, `parse_number` has the last word."""
    if (numbers := cast_numbers(texts, decimal)) is not None:
        return numbers
    texts = keep(texts, pc.match_substring_regex(texts, rf"^ *-?[$€£]?{_digits(decimal)} ?[€%]? *$"))
    texts = pc.utf8_trim(texts, f" {SYMBOLS}")
    present = b"".join(chunk.buffers()[2] or b"" for chunk in getattr(texts, "chunks", [texts]))
    for char in "$€£" + _GROUPING[decimal]:
        if char.encode() in present:
            texts = pc.replace_substring(texts, char, "")
    return to_floats(texts if decimal == "." else pc.replace_substring(texts, ",", "."))
