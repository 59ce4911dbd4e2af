"""The task that every search is made of: fit some candidates on a fold, and predict the rows that it left out."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse

from app.arrays import Floats, Ints
from app.errors import Failed
from app.inference.scorers import Matrix
from app.inference.values import Values
from app.learning.candidates import Candidate
from app.learning.fitting import family_outputs, fit
from app.learning.preprocessing.prepare import Prepared, prepare
from app.learning.problem import Problem
from app.learning.rows import Rows

TRAINING_SAMPLE = 10_000
LEAST_PAIRED = 50
MEMO_BYTES = 128 * 2**20


@dataclass(frozen=True)
class FoldResult:
    """Outputs for the fold's checked rows, and for a sample of the rows that it was fitted on."""

    outputs: Floats
    train_outputs: Floats
    train_y: Floats
    seconds: float


@dataclass(frozen=True)
class ReadyFold:
    """`matrix` has the checked rows, then the rows of `train_y`."""

    rows: Rows
    prepared: Prepared
    matrix: Matrix
    checked: Ints
    train_y: Floats

    @property
    def cells(self) -> int:
        return int(self.prepared.matrix.size + self.matrix.size + self.rows.values.numbers.size)

    def result(self, outputs: Floats, seconds: float) -> FoldResult:
        return fold_result(outputs, self.train_y, seconds)


def fold_result(outputs: Floats, train_y: Floats, seconds: float) -> FoldResult:
    if not np.isfinite(outputs).all():
        raise Failed("fit_failed", "The fit diverged: its predictions are not finite.")
    return FoldResult(outputs[: -len(train_y)], outputs[-len(train_y) :], train_y, seconds)


def parts_of(problem: Problem, number: int, most_rows: int | None) -> tuple[Rows, Values, Floats]:
    """The rows to fit on; the checked rows followed by a sample of the fitted ones; and that sample's labels."""
    train, (fitted, seen) = problem.train, _fitted_and_seen(problem, number, most_rows)
    asked = np.concatenate([problem.folds[number].check, fitted[seen]])
    return train.take(fitted), train.values.take(asked), train.y[fitted[seen]]


def _fitted_and_seen(problem: Problem, number: int, most_rows: int | None) -> tuple[Ints, Ints]:
    """The rows to fit on, and the places among them that give the training score.

    Those are the rows that the next fold checks, where there are enough: the training and CV scores are then of the
    same rows, and their gap is not an accident of sampling.
    """
    rows, folds = len(problem.train), problem.folds
    fitted = problem.train.sample(most_rows or rows, problem.seed, folds[number].fit(rows))
    paired = np.flatnonzero(np.isin(fitted, folds[(number + 1) % len(folds)].check))
    places = paired if len(paired) >= LEAST_PAIRED else np.arange(len(fitted))
    seen = problem.train.sample(max(TRAINING_SAMPLE // len(folds), LEAST_PAIRED), problem.seed + number, fitted[places])
    return fitted, fitted.searchsorted(seen)


def ready_fold(problem: Problem, number: int, candidate: Candidate, most_rows: int | None = None) -> ReadyFold:
    """Prepares a fold once for all candidates with the same preprocessing, as far as memory allows."""
    memo = cast(dict[str, ReadyFold], problem.memo)
    key = repr((number, most_rows, candidate.preprocessing, candidate.entry.diet))
    if key not in memo:
        while 8 * sum(ready.cells for ready in memo.values()) > MEMO_BYTES:
            del memo[next(iter(memo))]
        rows, asked, train_y = parts_of(problem, number, most_rows)
        prepared = prepare(rows, candidate.preprocessing, candidate.entry.diet, problem.seed)
        matrix, checked = prepared.features.transform(asked), problem.folds[number].check
        if len(prepared.y) == len(rows):  # As the fit saw them: target means differ, being from other rows.
            seen = prepared.matrix[_fitted_and_seen(problem, number, most_rows)[1]]
            dense = isinstance(seen, np.ndarray)
            matrix = (
                np.vstack([matrix[: len(checked)], seen]) if dense else sparse.vstack([matrix[: len(checked)], seen])
            )
        memo[key] = ReadyFold(rows, prepared, matrix, checked, train_y)
    return memo[key]


def fit_folds(
    shared: Callable[[], Problem], numbers: Sequence[int], family: Sequence[Candidate], most_rows: int | None
) -> list[list[FoldResult]]:
    """For each fold, a result for each candidate. A family's time is shared equally among its candidates."""
    problem, results = shared(), []
    for number in numbers:
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            each, train_y = _outputs(problem, number, family, most_rows)
        results.append(
            [fold_result(outputs, train_y, (time.perf_counter() - started) / len(family)) for outputs in each]
        )
    return results


def _outputs(
    problem: Problem, number: int, family: Sequence[Candidate], most_rows: int | None
) -> tuple[list[Floats], Floats]:
    if family[0].takes_rows:
        rows, asked, train_y = parts_of(problem, number, most_rows)
        return [fit(candidate, rows, problem.seed).predict(asked) for candidate in family], train_y
    ready = ready_fold(problem, number, family[0], most_rows)
    return list(family_outputs(family, ready.rows, ready.prepared, ready.matrix, problem.seed)), ready.train_y
