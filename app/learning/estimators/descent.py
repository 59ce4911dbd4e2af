"""Gradient descent on a linear model, an epoch at a time so that its loss can be watched."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils.extmath import randomized_svd, row_norms

from app.arrays import Floats, Ints
from app.errors import Failed
from app.inference.predictors import TINY
from app.inference.scorers import Linear, Link
from app.learning.catalogue.entry import Lesson
from app.learning.compiling import linear
from app.learning.estimators.base import Composed

OF_MARGINS: dict[str, Callable[[Floats], Floats]] = {
    "hinge": lambda margin: np.maximum(1 - margin, 0),
    "squared_hinge": lambda margin: np.maximum(1 - margin, 0) ** 2,
    "modified_huber": lambda margin: np.where(margin < -1, -4 * margin, np.maximum(1 - margin, 0) ** 2),
    "perceptron": lambda margin: np.maximum(-margin, 0),
}
OF_ERRORS: dict[str, Callable[[Floats, float], Floats]] = {
    "squared_error": lambda error, epsilon: error**2 / 2,
    "huber": lambda error, epsilon: np.where(error < epsilon, error**2 / 2, epsilon * (error - epsilon / 2)),
    "epsilon_insensitive": lambda error, epsilon: np.maximum(error - epsilon, 0),
}
# A loss this many times that of predicting the mean, on a standardised target, is not on its way down.
DIVERGED = 1e6


@dataclass
class Descent(Composed):
    """The library's SGD takes one row a step. For larger batches, its network with no hidden layer is the model."""

    batch_size: int | None
    loss: str | None = None
    penalty: str | None = "l2"
    alpha: float = 0.0001
    l1_ratio: float = 0.15
    epsilon: float = 0.1
    learning_rate: str | None = None
    eta0: float | None = None
    power_t: float = 0.25
    average: bool = False
    max_iter: int = 1000
    tol: float | None = 0.001
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    random_state: int = 0

    def learn(self, lesson: Lesson) -> Linear:
        """Keeps the epoch with the least loss: on held-out rows with `early_stopping`, else on the fitted ones."""
        loss = self._loss_name(lesson)
        labels = {"classes": np.arange(lesson.classes)} if lesson.classes else {}
        model = self._model(lesson, loss)
        taught, watched = self._parts(lesson)
        self.loss_curve_: list[float] = []
        self.validation_scores_: list[float] = []
        curve = self.validation_scores_ if watched else self.loss_curve_
        best: Linear | None = None
        for _ in range(self.max_iter):
            scorer = _scorer(model.partial_fit(taught.matrix, taught.y, sample_weight=taught.weights, **labels), loss)
            self.loss_curve_.append(self._loss(scorer, taught, loss))
            if not self.loss_curve_[-1] < DIVERGED:
                raise Failed("fit_failed", "The descent diverged. Lower `eta0`, or leave it out.")
            if watched:
                curve.append(self._loss(scorer, watched, loss))
            best = scorer if curve[-1] <= min(curve) else best
            earlier, recent = curve[: -self.n_iter_no_change], curve[-self.n_iter_no_change :]
            if self.tol is not None and earlier and min(recent) > min(earlier) - self.tol:
                break
        assert best is not None
        return best

    def resume(self, teach: Callable[[Any], Any], lesson: Lesson) -> None:
        """`teach` takes a new model of the library's on from earlier weights, which are then no longer averaged."""
        self.average, loss = False, self._loss_name(lesson)
        self.scorer_ = _scorer(teach(self._model(lesson, loss)), loss)

    def _loss_name(self, lesson: Lesson) -> str:
        return self.loss or ("log_loss" if lesson.classes else "squared_error")

    def _parts(self, lesson: Lesson) -> tuple[Lesson, Lesson | None]:
        held = round(self.validation_fraction * len(lesson.y)) if self.early_stopping else 0
        order = np.random.default_rng(self.random_state).permutation(len(lesson.y))
        return (_take(lesson, order[held:]), _take(lesson, order[:held])) if held else (lesson, None)

    def _model(self, lesson: Lesson, loss: str) -> Any:
        batch = min(self.batch_size or len(lesson.y), len(lesson.y))
        step = self.eta0 or _stable_step(lesson, batch, loss)
        # One generator throughout, so that each epoch shuffles afresh.
        shared = {"power_t": self.power_t, "random_state": np.random.RandomState(self.random_state)}
        if self.batch_size == 1:
            own = {name: getattr(self, name) for name in ("penalty", "alpha", "l1_ratio", "epsilon", "average")}
            kind = SGDClassifier if lesson.classes else SGDRegressor
            return kind(loss, learning_rate=self.learning_rate or "invscaling", eta0=step, **own, **shared)
        return (MLPClassifier if lesson.classes else MLPRegressor)(
            hidden_layer_sizes=(),
            solver="sgd",
            momentum=0,
            batch_size=batch,
            alpha=self.alpha * batch if self.penalty else 0,  # It divides its penalty by the batch.
            learning_rate=self.learning_rate or "constant",
            learning_rate_init=step,
            **shared,
        )

    def _loss(self, scorer: Linear, lesson: Lesson, loss: str) -> float:
        if loss in OF_ERRORS:
            each = OF_ERRORS[loss](np.abs(scorer.score(lesson.matrix)[:, 0] - lesson.y), self.epsilon)
        elif loss in OF_MARGINS:
            sums = replace(scorer, link=Link.IDENTITY).score(lesson.matrix)
            labels = np.arange(sums.shape[1]) if sums.shape[1] > 1 else 1
            each = OF_MARGINS[loss](np.where(lesson.y[:, None] == labels, sums, -sums)).sum(axis=1)
        else:
            each = -np.log(scorer.score(lesson.matrix)[np.arange(len(lesson.y)), lesson.y.astype(np.int64)] + TINY)
        return float(each.mean() if lesson.weights is None else each @ lesson.weights / (lesson.weights.sum() or 1))


def _take(lesson: Lesson, rows: Ints) -> Lesson:
    return Lesson(lesson.matrix[rows], lesson.y[rows], None if lesson.weights is None else lesson.weights[rows])


def _stable_step(lesson: Lesson, batch: int, loss: str) -> float:
    """One over the loss's curvature: that of the whole table, and what the longest row adds to its batch."""
    steepest = randomized_svd(lesson.matrix, 1, random_state=0)[1][0] ** 2 / len(lesson.y)
    lengths = row_norms(lesson.matrix, squared=True)
    longest = lengths.max() if loss.startswith("squared") else lengths.mean()
    weight = 1 if lesson.weights is None else lesson.weights.max()
    return float((2 if loss == "log_loss" else 1) / (1 + steepest + longest / batch) / weight)


def _scorer(model: Any, loss: str) -> Linear:
    if hasattr(model, "coefs_"):
        scorer = linear.network(model).layers[0]
    elif loss in OF_ERRORS:
        scorer = linear.regressor(model)
    else:
        scorer = linear.sgd_classifier(model) or linear.classifier(model)
    return Linear(scorer.weights.copy(), scorer.bias.copy(), scorer.link)  # The next epoch overwrites them.
