"""Steps from one matrix to the next."""

import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import LARGEST
from app.inference.packing import packable
from app.inference.scorers.base import Matrix


class Step(Protocol):
    def apply(self, matrix: Matrix) -> Matrix: ...

    def rename(self, names: list[str]) -> list[str]:
        """The names of the output's columns, given the input's."""


@packable
@dataclass(frozen=True, eq=False)
class Selection:
    columns: Ints

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.take(self.columns, axis=1) if isinstance(matrix, np.ndarray) else matrix[:, self.columns]

    def rename(self, names: list[str]) -> list[str]:
        return [names[column] for column in self.columns]


@packable
@dataclass(frozen=True, eq=False)
class Products:
    """Each row of `terms` lists the columns to multiply, padded with -1; then `(product - shift) / scale`."""

    terms: Ints
    shift: Floats
    scale: Floats

    def apply(self, matrix: Matrix) -> Floats:
        padded = np.hstack([matrix, np.ones((matrix.shape[0], 1))])
        products = np.ones((len(padded), len(self.terms)))
        for factors in self.terms.T:
            products *= padded.take(factors, axis=1)
            products.clip(-LARGEST, LARGEST, out=products)
        return (products - self.shift) / self.scale

    def rename(self, names: list[str]) -> list[str]:
        powers = (Counter(names[column] for column in term if column >= 0) for term in self.terms)
        return [" * ".join(name + f"^{n}" * (n > 1) for name, n in term.items()) or "1" for term in powers]


@packable
@dataclass(frozen=True, eq=False)
class Projection:
    """`matrix @ weights + offset`."""

    weights: Floats
    offset: Floats

    def apply(self, matrix: Matrix) -> Floats:
        # Unlike BLAS, einsum adds in one order however many rows there are.
        dense = isinstance(matrix, np.ndarray)
        product: Floats = np.einsum("ij,jk->ik", matrix, self.weights) if dense else matrix @ self.weights
        return product + self.offset

    def rename(self, names: list[str]) -> list[str]:
        return _components(len(self.offset))


@packable
@dataclass(frozen=True, eq=False)
class StockTransformer:
    """A scikit-learn transformer, as the bytes that joblib wrote."""

    pickled: bytes
    width: int

    @cached_property
    def _transformer(self) -> Any:
        import joblib

        return joblib.load(io.BytesIO(self.pickled))

    def apply(self, matrix: Matrix) -> Floats:
        return np.ascontiguousarray(self._transformer.transform(matrix), np.float64)

    def rename(self, names: list[str]) -> list[str]:
        return _components(self.width)


def _components(count: int) -> list[str]:
    return [f"component {number + 1}" for number in range(count)]
