"""Names for the kinds of array that pass between layers."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Hashes = NDArray[np.uint64]
type Objects = NDArray[np.object_]
