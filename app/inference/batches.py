import numpy as np

from app.arrays import Floats
from app.inference.predictors import Predictor
from app.inference.sequences.tagger import Tagger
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
