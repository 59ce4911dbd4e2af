import numpy as np
import pytest

from app.inference.bayesian import GroupedLines
from app.inference.bundle import Bundle
from app.inference.predictors import Pipeline
from app.inference.scorers import Stock
from app.learning.candidates import Candidate
from app.learning.catalogue import ALGORITHMS
from app.learning.fitting import fit
from app.learning.spaces import candidates_of, corners, space_of
from tests.support.learning import LIMITS, learn, mixed, problem_of, recipe_of, table_of

TARGETS = {"classification": "tier", "regression": "spend"}
# One that needs unlabelled rows is served as its base, and has tests of its own.
CASES = [(name, task) for name, entry in ALGORITHMS.items() for task in entry.estimators if not entry.pool]
OF_ROWS = [(name, task) for name, task in CASES if task in TARGETS]  # Taggers are in tests/tasks.
SERVED_BY_THEIR_LIBRARY = {"svm", "kernel_ridge", "gaussian_process", "knn", "naive_bayes"}
ONE_FOLD = {"method": "holdout"}
AWKWARD = {
    "age": [None, 500, 40],
    "income": [None, -3, 20],
    "plan": [None, "platinum", "gold"],
    "zone": [None, "9", "01"],
    "member": [None, True, False],
    "joined": [None, "1999-12-31", "2021-05-05"],
    "note": [None, "wholly new words", "late refund"],
}


def needed(name, group):
    return {"group": group} if ALGORITHMS[name].grouped else {}


def scorers(predictor):
    if isinstance(predictor, GroupedLines):
        return [predictor.posterior.population]
    if isinstance(predictor, Pipeline):
        return [predictor.scorer]
    members = getattr(predictor, "members", None) or [predictor.member]
    return [scorer for member in members for scorer in scorers(member)]


@pytest.mark.parametrize(("name", "task"), OF_ROWS)
def test_with_no_parameters_a_stored_version_answers_as_its_library_does(name, task):
    table = mixed(TARGETS[task], 80)
    params = needed(name, "zone")
    version = learn(
        table, name, task=task, params=params, cv={"method": "none"} if ALGORITHMS[name].nests else ONE_FOLD
    )
    problem = problem_of(table, task=task)
    fitted = fit(candidate := Candidate.of(name, task, params), problem.train, problem.seed)
    bundle = Bundle.from_bytes(version.trained.bundle)
    served = bundle.predictor.member if candidate.entry.calibrate and task != "regression" else None

    for values in (problem.test.values, bundle.signature.read_columns(AWKWARD, 3)):
        outputs = (served or bundle.predictor).predict(values)
        assert np.isfinite(outputs).all()
        np.testing.assert_allclose(outputs, fitted.predict(values), rtol=1e-4, atol=1e-6)
        assert task == "regression" or np.allclose(outputs.sum(axis=1), 1)
    stock = [scorer for scorer in scorers(bundle.predictor) if isinstance(scorer, Stock)]
    assert bool(stock) == (name in SERVED_BY_THEIR_LIBRARY or (name, task) == ("adaboost", "regression"))
    assert not any(b"app.learning" in scorer.pickled for scorer in stock)
    metric = "r2" if task == "regression" else "accuracy"
    assert name == "baseline" or version.metrics.train[metric] > version.metrics.baseline[metric] + 0.1
    assert "blank" in version.told["constant_column"].columns


@pytest.mark.parametrize(("name", "task"), [case for case in OF_ROWS if not ALGORITHMS[case[0]].nests])
def test_a_fold_of_a_few_rows_with_a_lone_class_and_an_empty_column_can_be_fitted(name, task):
    y = list("aabbc") * 2 if task == "classification" else [1.5, 2, 4, 3.5, 9, 1, 2.5, 5, 7, 8]
    table = table_of(x=[1, 2, 3.5, 4, 9, 1.5, 2.5, 3, 5, 8], gappy=[None] * 9 + [1.5], kind=list("pq") * 5, y=y)
    rows = problem_of(table, task=task, split={"test_size": 0}).train

    outputs = fit(Candidate.of(name, task, needed(name, "kind")), rows.take(np.arange(5)), 0).predict(rows.values)

    assert outputs.shape == (10, rows.task.width)
    assert np.isfinite(outputs).all()


@pytest.mark.parametrize(("name", "task"), [case for case in CASES if case[0] != "baseline"])
def test_every_value_of_a_default_space_is_allowed(name, task):
    recipe = recipe_of(algorithm=name, params=needed(name, "kind"), search={})
    settings = corners(space_of(recipe, task, LIMITS))

    assert len(candidates_of(recipe, task, settings)) == len(settings) > 1
    assert set(ALGORITHMS[name].simpler) <= {*ALGORITHMS[name].params, *ALGORITHMS[name].params_for(task)}
