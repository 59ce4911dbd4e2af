"""Every kind of job, by the name in its row."""

from collections.abc import Callable
from functools import partial

from app.learning.recipe import Recipe, TuneRecipe
from app.services import batch_predictions, exploring, learning_curves, training
from app.services.operating import updating
from app.services.runs import Commit, Outcome, Run

KINDS: dict[str, Callable[[Run], Outcome | Commit]] = {
    "train": partial(training.run, Recipe),
    "tune": partial(training.run, TuneRecipe),
    batch_predictions.KIND: batch_predictions.run,
    exploring.KIND: exploring.run,
    learning_curves.KIND: learning_curves.run,
    updating.KIND: updating.run,
}
