"""Ways to turn a matrix's columns into other, usually fewer, ones."""

import io
from typing import Any

import joblib
import numpy as np
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA, IncrementalPCA, KernelPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem

from app.arrays import Floats
from app.inference.scorers.base import Matrix
from app.inference.steps import Projection, StockTransformer
from app.inference.tasks import Classification
from app.learning.options import Reduce
from app.learning.rows import Rows, sample

# Kernel PCA holds a square of its rows.
KERNEL_ROWS = 2000
DEFAULT_COMPONENTS = {"pca": 0.95, "svd": 100, "kernel_pca": 50, "nystroem": 300}


def fit_reduction(
    matrix: Matrix, rows: Rows, reduce: Reduce, seed: int
) -> tuple[Projection | StockTransformer, Floats]:
    """The step, and the share of variance that each component explains where the method knows it."""
    asked: float = reduce.n_components or DEFAULT_COMPONENTS.get(reduce.method) or matrix.shape[1]
    if reduce.method in ("kernel_pca", "nystroem"):
        return _kernel(matrix, reduce, int(asked), seed), np.empty(0)
    count = min(matrix.shape) if isinstance(asked, float) else min(asked, *matrix.shape)
    transformer = _linear(matrix, rows, reduce, count, seed)
    explained = np.nan_to_num(getattr(transformer, "explained_variance_ratio_", np.empty(0)))
    if isinstance(asked, float):
        count = int(np.searchsorted(explained.cumsum(), asked, "right")) + 1
    if reduce.method in ("pca", "svd"):
        weights = transformer.components_.T
        offset = -transformer.mean_ @ weights if reduce.method == "pca" else np.zeros(weights.shape[1])
    else:
        offset = transformer.transform(np.zeros((1, matrix.shape[1])))[0]
        weights = transformer.transform(np.eye(matrix.shape[1])) - offset
    return Projection(np.ascontiguousarray(weights[:, :count]), offset[:count]), explained[:count]


def _linear(matrix: Matrix, rows: Rows, reduce: Reduce, count: int, seed: int) -> Any:
    match reduce.method if np.ptp(rows.y) or reduce.method == "svd" else "pca":  # One label leaves nothing to follow.
        case "svd":
            return TruncatedSVD(count, random_state=seed).fit(matrix)
        case "lda":
            return LinearDiscriminantAnalysis().fit(matrix, rows.y)
        case "cca" if isinstance(rows.task, Classification):
            indicators = rows.y[:, None] == np.unique(rows.y)[1:]
            return CCA(min(count, indicators.shape[1])).fit(matrix, indicators)
        case "cca":
            return CCA(1).fit(matrix, rows.y)
        case _ if reduce.solver == "incremental":
            return IncrementalPCA(count).fit(matrix)
        case _:
            return PCA(count, svd_solver=reduce.solver, random_state=seed).fit(matrix)


def _kernel(matrix: Matrix, reduce: Reduce, count: int, seed: int) -> StockTransformer:
    basis = matrix[sample(np.arange(matrix.shape[0]), max(KERNEL_ROWS, count), seed)]
    kind = KernelPCA if reduce.method == "kernel_pca" else Nystroem
    count = min(count, basis.shape[0])
    transformer = kind(n_components=count, kernel=reduce.kernel, gamma=reduce.gamma, random_state=seed).fit(basis)
    joblib.dump(transformer, buffer := io.BytesIO())
    return StockTransformer(buffer.getvalue(), count)
