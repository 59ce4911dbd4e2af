"""A version's one file: all that it takes to predict, and rows that prove it still does."""

import math
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from app.arrays import Floats
from app.errors import Damaged
from app.inference import composed, vectors  # noqa: F401  Stored predictors name their classes.
from app.inference.bayesian import GroupedLines
from app.inference.conformal import Conformal, Cover, Intervals, cover
from app.inference.histograms import Histograms
from app.inference.packing import pack, packable, unpack
from app.inference.predictors import Predictor
from app.inference.sequences import tagger  # noqa: F401
from app.inference.signature import Signature
from app.inference.tasks import Task
from app.inference.values import Values

LIBRARIES = ("numpy", "numba", "scikit-learn", "lightgbm")
# Another processor or BLAS adds in another order, and some stock estimators compute in float32.
REPLAY_TOLERANCE = 1e-5


@packable
@dataclass(frozen=True)
class Provenance:
    recipe_json: str
    dataset_hash: str
    libraries: dict[str, str]


@packable
@dataclass(frozen=True)
class Bundle:
    signature: Signature
    task: Task
    predictor: Predictor
    provenance: Provenance
    check_values: Values
    check_outputs: Floats
    conformal: Conformal | None = None
    histograms: Histograms | None = None

    def cover(self, task: Task, values: Values, outputs: Floats, coverage: float) -> Cover:
        """From the predictor's posterior if it has one; else conformal."""
        if isinstance(self.predictor, GroupedLines):
            return Intervals(self.predictor.bounds(values, coverage))
        return cover(self.conformal, task, outputs, coverage)

    def to_bytes(self) -> bytes:
        return pack(self)

    @staticmethod
    def from_bytes(data: bytes) -> Bundle:
        bundle = unpack(data, Bundle)
        bundle.replay()
        return bundle

    def replay(self) -> None:
        """Of the check rows, since a pickle from another scikit-learn can load and then answer wrongly."""
        libraries = self.provenance.libraries
        if self.signature.encoder:
            self.signature.encoder.verify()
        try:
            outputs = self.predictor.predict(self.check_values)
        except Exception as error:
            raise Damaged("check_rows_failed", f"The bundle, made with {libraries}, cannot predict: {error}") from error
        if not agree(outputs, self.check_outputs, REPLAY_TOLERANCE):
            raise Damaged("check_rows_failed", f"The bundle, made with {libraries}, no longer gives its own answers.")


def installed_libraries() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def agree(outputs: Floats, expected: Floats, tolerance: float) -> bool:
    """Within a tolerance that is relative to each output, or to a typical one where outputs are near zero."""
    typical = max(float(np.abs(expected).mean()), math.ulp(1.0))
    return outputs.shape == expected.shape and np.allclose(outputs, expected, tolerance, tolerance * typical)
