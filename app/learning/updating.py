"""A version and new rows to the next version, measured on rows that neither has seen."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Floats
from app.errors import Invalid
from app.inference.bundle import Bundle, Provenance, installed_libraries
from app.inference.predictors import Finish, Widening
from app.inference.tasks import Classification, with_even_threshold
from app.inference.values import Values
from app.learning.candidates import Candidate
from app.learning.drift import training_histograms
from app.learning.incremental import Start
from app.learning.judging import Judge, Policy, Settled
from app.learning.metrics import metric_named, score_all
from app.learning.options import Preprocessing
from app.learning.problem import Problem, problem_like
from app.learning.publishing import SAMPLE_ROWS, Draft, out_of_fold, publish
from app.learning.recipe import Recipe
from app.learning.reports.anatomy import anatomy_of
from app.learning.reports.repeats import fitted_among
from app.learning.results import Card, Evidence, Trained, VersionMetrics
from app.learning.rows import Rows, sample
from app.learning.splits import Fold
from app.notices import Notice, readable
from app.tables.table import Table

CALIBRATION_ROWS = 100


@dataclass(frozen=True)
class _Parent:
    number: int
    card: Card
    bundle: Bundle
    evidence: Evidence


def update(
    load: Callable[[], Table], stored: Trained, number: int, recipe: Recipe, epochs: int, dataset_hash: str
) -> Trained:
    """`stored` is the version to go on from, and `number` its own. The recipe says how to split the new rows."""
    parent = _Parent(number, stored.card, Bundle.from_bytes(stored.bundle), Evidence.from_bytes(stored.evidence))
    task, (start, calibration) = parent.bundle.task, _start(parent, epochs)
    recipe = recipe.model_copy(update={"threshold": parent.card.threshold, "metric": parent.card.metric})
    table = load()
    if isinstance(task, Classification):
        _require_known_labels(table, task, start)
    problem = problem_like(table, recipe, parent.bundle.signature, task)
    problem = _scored_on_new_rows(problem, parent.evidence)
    policy, cv, scores = Policy(task, calibration), np.empty((0, task.width)), {}
    if problem.folds:
        judge = Judge.of(problem, recipe)
        policy, settled = _cross_validated(problem, judge, start, calibration)
        cv, scores = settled.outputs, judge.scores(settled)
    card = replace(parent.card, metrics=VersionMetrics({}, scores, {}, {}), notices=problem.notices)
    provenance = Provenance(parent.bundle.provenance.recipe_json, dataset_hash, installed_libraries())
    draft = Draft(start.fit, policy, card, out_of_fold(problem, cv), provenance, ())
    return _with_inheritance(publish(lambda: problem, draft, 1), parent, problem)


def _start(parent: _Parent, epochs: int) -> tuple[Start, Finish | None]:
    card, anatomy = parent.card, anatomy_of(parent.bundle.predictor)
    assert anatomy is not None
    candidate = Candidate.of(card.algorithm, card.task, card.params, Preprocessing.model_validate(card.preprocessing))
    of_probabilities = anatomy.finishes if isinstance(parent.bundle.task, Classification) else ()
    calibration = next((finish for finish in of_probabilities if not isinstance(finish, Widening)), None)
    finish = next((finish for finish in anatomy.finishes if finish is not calibration), None)
    details = parent.evidence.details
    return Start(candidate, anatomy.features, anatomy.scorer, finish, details, card.rows.train, epochs), calibration


def _require_known_labels(table: Table, task: Classification, start: Start) -> None:
    y = task.encode(table.cells_for([task.target])[task.target.name])
    known = start.finish.seen if isinstance(start.finish, Widening) else np.arange(task.width)
    if len(odd := np.flatnonzero(~np.isin(y, known) & ~np.isnan(y))):
        message = f"Row {odd[0]} has a label that the version was never fitted on, and an update cannot add one."
        raise Invalid("unknown_label", f"{message} Retrain on the old and the new rows together.")


def _scored_on_new_rows(problem: Problem, evidence: Evidence) -> Problem:
    values, y = Values.joined([problem.train.values, problem.test.values]), np.append(problem.train.y, problem.test.y)
    train, test = np.split(fitted_among(evidence, values, y), [len(problem.train)])
    if not (repeats := int(train.sum() + test.sum())):
        return problem
    folds = (Fold(fold.check[~train[fold.check]], fold.fit(len(train))) for fold in problem.folds)
    message = f"Rows that the version was already fitted on: {repeats:,}. They take no part in the scores."
    return replace(
        problem,
        test=problem.test.take(np.flatnonzero(~test)),
        test_numbers=problem.test_numbers[~test],
        folds=tuple(fold for fold in folds if len(fold.check)),
        notices=(*problem.notices, Notice("fitted_rows", message)),
    )


def _cross_validated(
    problem: Problem, judge: Judge, start: Start, calibration: Finish | None
) -> tuple[Policy, Settled]:
    """Each fold goes on from the version. Its margins move as it learns, so enough rows calibrate it afresh."""
    rows, outputs = problem.train, []
    with warnings.catch_warnings(action="ignore"):
        for fold in problem.folds:
            fitted = start.fit(rows.take(fold.fit(len(rows))), problem.seed, 1)
            outputs.append(fitted.predict(rows.values.take(fold.check)))
    pooled = np.concatenate(outputs)
    if start.candidate.entry.calibrate and len(pooled) >= CALIBRATION_ROWS:
        return judge.policy(pooled, True), judge.settle([pooled] * len(judge.blocks), True)
    policy = Policy(rows.task, calibration)
    return policy, policy.apply(pooled)


def _with_inheritance(trained: Trained, parent: _Parent, problem: Problem) -> Trained:
    """The new version has learnt from its parent's rows too, so they count among its training data."""
    bundle, own = Bundle.from_bytes(trained.bundle), Evidence.from_bytes(trained.evidence)
    before, added = parent.card.rows.train, len(problem.train)
    fitted = _mixed(parent.evidence.fitted, before, own.fitted, added)
    baseline = (before * parent.evidence.baseline_output + added * own.baseline_output) / (before + added)
    scored = own.test.y if len(own.test.y) else own.cv.y if len(own.cv.y) else problem.train.y
    hashes, earlier = np.sort(np.append(own.fitted_hashes, parent.evidence.fitted_hashes)), parent.evidence.held_out
    earlier = earlier.take(np.flatnonzero(~fitted_among(own, earlier.values, earlier.y)))
    unseen = _mixed(earlier, before, own.held_out, added)
    histograms = training_histograms(fitted, unseen, own.cv.outputs[: 0 if len(unseen) else None], bundle.predictor)
    card = replace(
        trained.card,
        rows=replace(trained.card.rows, train=before + added),
        metrics=replace(trained.card.metrics, baseline=_constant_scores(bundle, scored, baseline)),
        notices=(*_comparisons(parent, bundle, added, problem.test, earlier), *trained.card.notices),
    )
    evidence = replace(own, fitted_hashes=hashes, fitted=fitted, baseline_output=baseline)
    return Trained(card, replace(bundle, histograms=histograms).to_bytes(), evidence.to_bytes())


def _constant_scores(bundle: Bundle, y: Floats, output: Floats) -> dict[str, float | None]:
    task = with_even_threshold(bundle.task)
    return score_all(task, y, np.tile(output, (len(y), 1)))


def _mixed(old: Rows, old_count: int, new: Rows, new_count: int) -> Rows:
    """Two samples as one, each in proportion to the rows that it stands for."""
    sides = [(rows, count) for rows, count in ((old, old_count), (new, new_count)) if len(rows)] or [(new, 1)]
    rate = min(SAMPLE_ROWS / (old_count + new_count), *(len(rows) / count for rows, count in sides))
    parts = [rows.take(sample(np.arange(len(rows)), round(rate * count), 0)) for rows, count in sides]
    values, y = Values.joined([part.values for part in parts]), np.concatenate([part.y for part in parts])
    return Rows(new.task, new.signature, values, y)


def _comparisons(parent: _Parent, bundle: Bundle, added: int, test: Rows, earlier: Rows) -> Iterator[Notice]:
    metric = metric_named(parent.card.metric, parent.card.task)

    def change(rows: Rows) -> str:
        old, new = (metric(side.task, rows.y, side.predictor.predict(rows.values)) for side in (parent.bundle, bundle))
        return f"{metric.name} went from {readable(old)} to {readable(new)}"

    message = f"Updated from version {parent.number} with {added:,} rows. Its scores are for the new rows."
    yield Notice("updated", message + (f" On their {len(test):,} test rows, {change(test)}." if len(test) else ""))
    if len(earlier):
        message = f"On {len(earlier):,} test rows of version {parent.number}, {change(earlier)}."
        yield Notice("earlier_test_rows", message)
