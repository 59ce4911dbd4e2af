"""`auto`: the best of several algorithms by cross-validation, within a time budget."""

from app.learning.candidates import Candidate
from app.learning.catalogue import ALGORITHMS
from app.learning.recipe import Recipe
from app.learning.search import _choose
from app.learning.study import Choice, Study
from app.learning.trials import Trials

DEFAULT_BUDGET_SECONDS = 60.0
ORDER = ("baseline", "logistic_regression", "linear_regression", "lightgbm", "random_forest")


def auto(study: Study, recipe: Recipe) -> Choice:
    task, trials = study.judge.task.name, Trials(study)
    names = [name for name in ORDER if task in ALGORITHMS[name].estimators]
    trials.planned = len(names)
    trials.run([({}, Candidate.of(name, task, {}, recipe.preprocessing)) for name in names])
    return _choose(trials, simplest=False)
