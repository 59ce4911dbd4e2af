"""Classifiers with one Gaussian a class, or a mixture. A class may have fewer rows than columns, or a single one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.mixture import GaussianMixture

from app.arrays import Floats
from app.inference.composed import Gaussians
from app.learning.catalogue.entry import Lesson
from app.learning.estimators.base import Composed

LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class _Component:
    label: int
    share: float
    mean: Floats
    covariance: Floats


def _scorer(components: list[_Component]) -> Gaussians:
    variances, axes = np.linalg.eigh(np.array([component.covariance for component in components]))
    variances = variances.clip(LEAST_VARIANCE)
    return Gaussians(
        labels=np.array([component.label for component in components]),
        means=np.array([component.mean for component in components]),
        whiteners=axes / np.sqrt(variances)[:, None],
        log_peaks=np.log([component.share for component in components]) - np.log(variances).sum(axis=1) / 2,
    )


@dataclass
class Quadratic(Composed):
    """scikit-learn's quadratic discriminant analysis, which itself refuses a small class."""

    reg_param: float

    def learn(self, lesson: Lesson) -> Gaussians:
        weights = np.ones(len(lesson.y)) if lesson.weights is None else lesson.weights
        components = []
        for label in range(lesson.classes):
            rows, own = lesson.matrix[lesson.y == label], weights[lesson.y == label]
            mean = np.average(rows, axis=0, weights=own)
            spread = (rows - mean).T * own @ (rows - mean) / own.sum()
            covariance = (1 - self.reg_param) * spread + self.reg_param * np.eye(len(mean))
            components.append(_Component(label, own.sum(), mean, covariance))
        return _scorer(components)


@dataclass
class Mixtures(Composed):
    n_components: int
    reg_covar: float
    covariance_type: str = "full"
    max_iter: int = 100
    n_init: int = 1
    random_state: int = 0

    def learn(self, lesson: Lesson) -> Gaussians:
        classes = (self._components(label, lesson.matrix[lesson.y == label]) for label in range(lesson.classes))
        return _scorer([component for components in classes for component in components])

    def _components(self, label: int, rows: Floats) -> Iterator[_Component]:
        count = min(self.n_components, max(1, len(rows) // 2))
        mixture = GaussianMixture(**self.get_params() | {"n_components": count})
        mixture.fit(rows if len(rows) > 1 else rows.repeat(2, axis=0))
        for number, (share, mean) in enumerate(zip(mixture.weights_, mixture.means_, strict=True)):
            spread = mixture.covariances_ if self.covariance_type == "tied" else mixture.covariances_[number]
            yield _Component(label, share * len(rows), mean, spread if spread.ndim == 2 else spread * np.eye(len(mean)))
