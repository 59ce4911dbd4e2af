from abc import abstractmethod

from sklearn.base import BaseEstimator

from app.arrays import Floats, Ints
from app.inference.scorers import Matrix, Scorer
from app.learning.catalogue.entry import Lesson


class Composed(BaseEstimator):  # type: ignore[misc]
    """Never stored itself: a bundle holds its `scorer_`."""

    scorer_: Scorer

    @abstractmethod
    def learn(self, lesson: Lesson) -> Scorer: ...

    def fit(self, matrix: Matrix, y: Floats | Ints, sample_weight: Floats | None = None) -> None:
        self.scorer_ = self.learn(Lesson(matrix, y, sample_weight))

    def predict(self, matrix: Matrix) -> Floats:
        """Outputs, for either task."""
        return self.scorer_.score(matrix)
