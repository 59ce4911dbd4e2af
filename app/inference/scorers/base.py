"""What all scorers share: the matrix that they take, and the links from their sums to outputs.

No kernel uses BLAS or reorders a sum, so a row's answer is the same, to the bit, alone and in any batch.
"""

import math
from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, Any, Protocol, cast

import numba
import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.packing import packable

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Matrix = Floats | csr_array
type Bytes = NDArray[np.uint8]
type Indices = NDArray[np.uint32]  # Unsigned, so that Numba adds no test for negative positions.


class Scorer(Protocol):
    def score(self, matrix: Matrix) -> Floats:
        """One row of outputs for each row: a probability a class, or one value."""


def kernel[F: Callable[..., object]](function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def uncounted_kernel[F: Callable[..., object]](function: F) -> F:
    """It can make no array. Numba then counts no references, as it does each time an inlined function is given one."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def inlined[F: Callable[..., object]](function: F) -> F:
    return cast(F, numba.njit(inline="always")(function))


def plain[S: np.generic](array: NDArray[Any], dtype: type[S]) -> NDArray[S]:
    """Numba compiles again for each type, order and read-only flag, so kernels are given one kind of array."""
    return array if array.flags.carray and array.dtype == dtype else np.array(array, dtype, order="C")


def sparse_parts(matrix: csr_array) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
    return plain(matrix.indptr, np.int32), plain(matrix.indices, np.int32), plain(matrix.data, np.float64)


def require(condition: object, what: str) -> None:
    """Kernels check no bounds, so all that they rely on is required before they run."""
    if not condition:
        raise ValueError(f"a scorer needs {what}")


@packable
class Link(Enum):
    IDENTITY = "identity"
    EXP = "exp"
    LOGISTIC = "logistic"  # One sum to the probabilities of two classes.
    SOFTMAX = "softmax"
    ONE_VS_REST = "one_vs_rest"  # The logistic of each sum, as a share of their total.
    RELU = "relu"
    TANH = "tanh"
    SIGMOID = "sigmoid"  # The logistic of each sum.

    def apply(self, sums: Floats) -> Floats:
        """May overwrite `sums`."""
        return _LINKS[self._value_](sums)

    def accepts(self, width: int) -> bool:
        return width == 1 if self is Link.LOGISTIC else width > 0


@kernel
def _fill_logistic(sums: Floats, out: Floats) -> None:
    for row in range(len(sums)):
        odds = math.exp(-abs(sums[row, 0]))
        likelier = 1 if sums[row, 0] > 0 else 0
        out[row, likelier] = 1 / (1 + odds)
        out[row, 1 - likelier] = odds / (1 + odds)


@kernel
def _fill_softmax(sums: Floats) -> None:
    for row in range(len(sums)):
        highest, total = -math.inf, 0.0
        for k in range(sums.shape[1]):
            highest = max(highest, sums[row, k])
        for k in range(sums.shape[1]):
            sums[row, k] = math.exp(sums[row, k] - highest)
            total += sums[row, k]
        for k in range(sums.shape[1]):
            sums[row, k] /= total


def _logistic(sums: Floats) -> Floats:
    out = np.empty((len(sums), 2))
    _fill_logistic(sums, out)
    return out


def _softmax(sums: Floats) -> Floats:
    _fill_softmax(sums)
    return sums


def _sigmoid(sums: Floats) -> Floats:
    return np.ascontiguousarray(_logistic(sums.reshape(-1, 1))[:, 1]).reshape(sums.shape)


_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda sums: sums,
    "exp": lambda sums: np.exp(sums, sums),
    "logistic": _logistic,
    "softmax": _softmax,
    "one_vs_rest": lambda sums: _softmax(-np.logaddexp(0, -sums)),
    "relu": lambda sums: np.maximum(sums, 0.0, out=sums),
    "tanh": lambda sums: np.tanh(sums, sums),
    "sigmoid": _sigmoid,
}
