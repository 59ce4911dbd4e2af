"""Image files, which cells hold as base64, to pixels. Pillow is imported only when there is one to open."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from app.arrays import Floats

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = "PNG, JPEG, GIF, BMP, WebP, TIFF or Netpbm"
HEAD_BYTES = 300
# The groups are Pillow's names. It is offered no other decoder, since some of its rarer ones run programs.
_START = re.compile(
    rb"(?P<PNG>\x89PNG)|(?P<JPEG>\xff\xd8\xff)|(?P<GIF>GIF8[79]a.{0,12}[\x00\x80-\xff])|(?P<BMP>BM.{4}\0{4})"
    rb"|(?P<WEBP>RIFF.{4}WEBP)|(?P<TIFF>II\*\0|MM\0\*)"
    rb"|(?P<PPM>P[1-6]\r?\n(?:#[^\n]*+\s++)*+\d++\s++\d++\s|P[56] \d++ \d++ \d++\n)",
    re.DOTALL,
)
_DATA_URI = re.compile(r"data:[^,]{0,100};base64,", re.IGNORECASE)
_ORIENTATION = 0x0112
_WIDE_GREYS = ("I", "I;16", "I;16B", "I;16L")


def is_image(data: bytes) -> bool:
    """Whether it starts as an image file does."""
    return _START.match(data) is not None


def bytes_as_text(data: bytes) -> str:
    """A binary cell as text: base64 if it is an image file. Raises ValueError if it is neither that nor UTF-8."""
    return base64.b64encode(data).decode() if _START.match(data) else data.decode()


def holds_image(text: str) -> bool:
    try:
        return is_image(_file_of(text[: 2 * HEAD_BYTES], whole=False))
    except ValueError:
        return False


def opened(text: str, most_pixels: int) -> Image:
    """Reads the header alone. Like all below, it raises ValueError with the reason."""
    from PIL import Image

    data = _file_of(text)
    if not (start := _START.match(data)):
        raise ValueError(f"It is not an image in {FORMATS} format.")
    try:
        image = Image.open(io.BytesIO(data), formats=[str(start.lastgroup)])
    except Image.DecompressionBombError as error:
        raise TooManyPixels("The image has far too many pixels", most_pixels) from error
    except Exception as error:
        raise ValueError(f"The {start.lastgroup} image is damaged or cut short.") from error
    if image.width * image.height > most_pixels:
        raise TooManyPixels(f"The image has {image.width:,} x {image.height:,} pixels", most_pixels)
    return image


def as_seen(image: Image, side: int) -> Image:
    """As a viewer shows its first frame: upright, on white, in eight bits of grey or of colour.

    A JPEG is decoded at a fraction of its size, which is far quicker, where that leaves twice `side` each way.
    """
    from PIL import Image, ImageOps

    if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
        kind = "floating-point" if image.mode == "F" else "signed or 32-bit"
        raise ValueError(f"Its pixels are {kind} numbers, which have no set range. Save it with 8 or 16 bits.")
    try:
        image.draft(None, (2 * side, 2 * side))
        image.load()
        if image.getexif().get(_ORIENTATION, 1) != 1:
            image = ImageOps.exif_transpose(image)
        if image.mode in _WIDE_GREYS:
            return Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image if image.mode in ("L", "RGB") else image.convert("RGB")
    except Exception as error:  # Each of Pillow's decoders has errors of its own.
        raise ValueError(f"The image is damaged or cut short ({error}).") from error


def has_colour(image: Image) -> bool:
    return image.mode == "RGB" and image.tobytes() != image.getchannel(0).convert("RGB").tobytes()


def pixels_of(text: str, most_pixels: int, shape: tuple[int, ...]) -> bytes:
    """Stretched to a height, width and number of channels; a byte for each, row after row."""
    from PIL.Image import Resampling

    height, width, channels = shape
    image = as_seen(opened(text, most_pixels), max(height, width))
    if image.mode != (mode := "RGB" if channels == 3 else "L"):
        image = image.convert(mode)
    if image.size != (width, height):
        shrinks = image.width >= width and image.height >= height
        image = image.resize((width, height), Resampling.BOX if shrinks else Resampling.BILINEAR)
    return image.tobytes()


def brightness(pixels: Iterable[bytes | None]) -> Floats:
    """The mean of each image's bytes; NaN for one that is missing."""
    return np.array([np.frombuffer(each, np.uint8).sum() / len(each) if each else np.nan for each in pixels])


def digest(pixels: bytes | None) -> str:
    """Equal for equal images, and empty for one that is missing."""
    return hashlib.blake2b(pixels, digest_size=12).hexdigest() if pixels else ""


def as_png(pixels: bytes, shape: tuple[int, ...]) -> str:
    """A cell that is read as these very pixels."""
    from PIL import Image

    height, width, channels = shape
    Image.frombytes("RGB" if channels == 3 else "L", (width, height), pixels).save(file := io.BytesIO(), "PNG")
    return bytes_as_text(file.getvalue())


class TooManyPixels(ValueError):
    def __init__(self, finding: str, most: int) -> None:
        super().__init__(
            f"{finding}. The limit is {most:,}; an operator can raise it with FITSERVE_MAX_IMAGE_PIXELS, "
            "for datasets uploaded from then on and their models."
        )


def _file_of(text: str, whole: bool = True) -> bytes:
    """Base64 as tools write it: in lines, in either alphabet, with or without padding, or in a data URI."""
    if prefix := _DATA_URI.match(text):
        text = text[prefix.end() :]
    with suppress(ValueError):
        return base64.b64decode(text, validate=True)
    letters = "".join(text.split()).rstrip("=")
    letters = letters + "=" * (-len(letters) % 4) if whole else letters[: len(letters) // 4 * 4]
    try:
        return base64.b64decode(letters.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError:
        raise ValueError("It is not base64. Send the image file's bytes in base64, or as a data URI.") from None
