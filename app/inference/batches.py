from dataclasses import fields, is_dataclass

import numpy as np

from app.arrays import Floats
from app.inference.predictors import Predictor
from app.inference.scorers import Stock
from app.inference.sequences.tagger import Tagger
from app.inference.steps import StockTransformer
from app.inference.values import Values

CHUNK_ROWS = 2048


def predict_in_chunks(predictor: Predictor, values: Values, width: int) -> Floats:
    """A chunk's features stay in the processor's cache, and memory does not grow with the batch."""
    if isinstance(predictor, Tagger):  # It works a sequence at a time, and a chunk would cut some in two.
        return predictor.predict(values)
    outputs = np.empty((len(values), width))
    for start in range(0, len(values), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        outputs[chunk] = predictor.predict(values.take(chunk))
    return outputs


def is_row_by_row(part: object) -> bool:
    """Of a predictor. A tagger reads a row's neighbours, and libraries add in an order that depends on the batch."""
    if isinstance(part, Tagger | Stock | StockTransformer):
        return False
    if is_dataclass(part):
        return all(is_row_by_row(getattr(part, field.name)) for field in fields(part))
    if isinstance(part, tuple) and part and not isinstance(part[0], str):  # A vocabulary is long.
        return all(map(is_row_by_row, part))
    return True
