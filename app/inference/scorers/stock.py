"""Estimators that reduce to no other scorer, served by their own library."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.scorers.base import Link, Matrix


def outputs_of(estimator: Any, matrix: Matrix) -> Floats:
    """What an estimator's outputs are; every compiled scorer has to agree with this."""
    from sklearn.base import is_classifier

    if not is_classifier(estimator):
        return _columns(estimator.predict(matrix))
    if hasattr(estimator, "predict_proba"):
        return _columns(estimator.predict_proba(matrix))
    if not hasattr(estimator, "decision_function"):  # Hard voting gives a class and nothing else.
        return _columns(estimator.predict(matrix)[:, None] == estimator.classes_)
    margins = _columns(estimator.decision_function(matrix))
    return margin_link(margins.shape[1]).apply(margins)


def margin_link(width: int) -> Link:
    return Link.LOGISTIC if width == 1 else Link.SOFTMAX


def _columns(outputs: Any) -> Floats:
    array = np.array(outputs, np.float64, order="C")
    return array[:, None] if array.ndim == 1 else array


@packable
@dataclass(frozen=True, eq=False)
class Stock:
    pickled: bytes

    @classmethod
    def of(cls, estimator: Any) -> Self:
        import joblib

        buffer = io.BytesIO()
        joblib.dump(estimator, buffer)
        return cls(buffer.getvalue())

    @cached_property
    def estimator(self) -> Any:
        import joblib

        return joblib.load(io.BytesIO(self.pickled))

    def score(self, matrix: Matrix) -> Floats:
        return outputs_of(self.estimator, matrix)
