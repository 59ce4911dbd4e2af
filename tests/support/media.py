"""Generated images, and a text model so small that its vectors can be worked out by hand."""

import base64
import json

import numpy as np
from PIL import Image

from tests.tables.support import written

WORDS = ["[UNK]", "good", "fine", "bad", "poor", "film", "the", "was"]


def image_file(pixels, format="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.asarray(pixels, np.uint8))
    return written(lambda file: image.save(file, format, **options))


def as_base64(content):
    return base64.b64encode(content).decode()


def bars(count, seed=0):
    """Files by path: a bar that lies `flat` or stands `upright`, on noise."""
    rng, files = np.random.default_rng(seed), {}
    for number in range(count):
        pixels = rng.integers(0, 60, (8, 8))
        pixels[3:5] += 190
        label = ("flat", "upright")[number % 2]
        files[f"{label}/{number:03}.png"] = image_file(pixels if label == "flat" else pixels.T)
    return files


def text_model(folder, seed=0):
    """Writes an ONNX model that looks up a random vector for each word, and gives those vectors."""
    table = np.random.default_rng(seed).normal(size=(len(WORDS), 6)).astype("<f4")
    graph = _message(
        (1, _message((1, b"table"), (1, b"input_ids"), (2, b"states"), (4, b"Gather"))),
        (2, b"lookup"),
        (5, _message((1, table.shape[0]), (1, table.shape[1]), (2, 1), (8, b"table"), (9, table.tobytes()))),
        (11, _message((1, b"input_ids"), (2, _message((1, _message((1, 7))))))),
        (12, _message((1, b"states"), (2, _message((1, _message((1, 1))))))),
    )
    words = {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": WORDS[0]}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(_message((1, 8), (8, _message((2, 13))), (7, graph)))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return table


def _message(*fields):
    """In protobuf's wire format, from the field numbers of onnx.proto."""
    return b"".join(
        _varint(number * 8) + _varint(value)
        if isinstance(value, int)
        else _varint(number * 8 + 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value // 128)
