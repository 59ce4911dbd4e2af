"""The nearest training rows and their outcomes. This is the one method that shows training data."""

import numpy as np

from app.inference.tasks import Classification
from app.learning.explaining.explainer import Case, shown_row
from app.learning.explaining.shapes import Neighbour, Similar


def similar(case: Case) -> Similar:
    explainer, task, fitted = case.explainer, case.task, case.explainer.fitted
    distances = explainer.distances(case.row)
    nearest = np.argsort(distances, kind="stable")[: case.question.similar.count]
    neighbours = [
        Neighbour(
            row=shown_row(explainer.inputs, fitted.values, row),
            outcome=task.classes[int(fitted.y[row])] if isinstance(task, Classification) else float(fitted.y[row]),
            prediction=prediction,
            distance=float(distances[row]),
        )
        for row, prediction in zip(nearest.tolist(), task.predictions(explainer.fitted_outputs[nearest]), strict=True)
    ]
    return Similar(neighbours=neighbours, searched=len(fitted))
