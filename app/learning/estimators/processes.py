"""Gaussian processes, with kernels by name."""

from dataclasses import dataclass
from typing import Any

from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels

from app.inference.scorers import Stock
from app.learning.catalogue.entry import Lesson
from app.learning.estimators.base import Composed

SHAPES = {"rbf": kernels.RBF, "matern": kernels.Matern, "rational_quadratic": kernels.RationalQuadratic}
# Separable classes would drive the kernel's size up without end, to where the library's probabilities break down.
SIZES = (1e-3, 1e3)


@dataclass
class Process(Composed):
    kernel: str
    length_scale: float | None = None
    noise_level: float = 0.1
    optimizer: str | None = "fmin_l_bfgs_b"
    n_restarts_optimizer: int = 0
    random_state: int = 0

    def learn(self, lesson: Lesson) -> Stock:
        settings = {name: getattr(self, name) for name in ("optimizer", "n_restarts_optimizer", "random_state")}
        kernel = kernels.ConstantKernel(1.0, SIZES) * self._shape(lesson)
        if lesson.classes:
            return Stock.of(GaussianProcessClassifier(kernel, **settings).fit(lesson.matrix, lesson.y))
        process = GaussianProcessRegressor(kernel + kernels.WhiteKernel(self.noise_level), **settings)
        process.fit(lesson.matrix, lesson.y)
        del process.L_  # A square of the rows, which only the predictive variance needs.
        return Stock.of(process)

    def _shape(self, lesson: Lesson) -> Any:
        """It starts at the usual distance between rows: from far below that, the likelihood has no slope."""
        if self.kernel not in SHAPES:
            return kernels.DotProduct()
        return SHAPES[self.kernel](self.length_scale or float(lesson.matrix.var(axis=0).sum()) ** 0.5 or 1.0)
