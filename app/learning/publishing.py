"""Fits the chosen model, compiles it, proves the stored bundle equal to the fit, and measures it."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Floats
from app.errors import Failed
from app.inference.batches import predict_in_chunks
from app.inference.bundle import Bundle, Provenance, agree
from app.inference.conformal import fit_conformal
from app.inference.ngrams import WORD
from app.inference.predictors import Finished, Predictor
from app.inference.sequences.grouping import IDS
from app.inference.tasks import Classification, Tagging
from app.inference.values import UNSEEN, Values
from app.inference.vectored import vectors_of, with_vectors
from app.learning.drift import training_histograms
from app.learning.embedding import Pretrained
from app.learning.judging import Policy
from app.learning.metrics import Scores, score_all
from app.learning.problem import Problem
from app.learning.progress import Trial
from app.learning.results import TEST, Card, Evidence, FitDetails, Predictions, RowCounts, SignatureColumn, Trained
from app.learning.rows import Rows, row_hashes, sample
from app.learning.study import Fit
from app.tables.columns import Column, ColumnType

CHECK_ROWS = 12
PROBE_ROWS = 100
SAMPLE_ROWS = 5000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class Draft:
    """A version before its final fit. Its card still lacks the signature, the row counts and all but the CV scores."""

    fit: Fit
    policy: Policy
    card: Card
    cv: Predictions
    provenance: Provenance
    trials: tuple[Trial, ...]
    pretrained: Pretrained | None = None


def publish(shared: Callable[[], Problem], draft: Draft, threads: int) -> Trained:
    problem, task = shared(), draft.policy.task
    train, test = replace(problem.train, task=task), replace(problem.test, task=task)
    with warnings.catch_warnings(action="ignore"):
        data, predictor, details = _checked_bundle(problem, draft, threads)
    fitted, held_out = _sample(train, problem.seed), _sample(test, problem.seed)
    tested = predict_in_chunks(predictor, test.values, task.width)
    baseline = baseline_output(train)
    metrics = replace(
        draft.card.metrics,
        train=score_all(task, fitted.y, predict_in_chunks(predictor, fitted.values, task.width)),
        test=score_all(task, test.y, tested) if len(test) else {},
        baseline=_baseline_scores(problem),
    )
    card = replace(
        draft.card,
        signature=tuple(SignatureColumn(item.column.name, item.column.type) for item in train.signature.inputs),
        notations=_notations(train.signature.columns),
        metrics=metrics,
        rows=RowCounts(len(train), len(test), problem.unlabelled),
    )
    test_predictions = Predictions(problem.test_numbers, np.full(len(test), TEST), test.y, tested, test.groups)
    cv_groups = None if train.groups is None else train.groups[problem.train_numbers.searchsorted(draft.cv.row)]
    cv = replace(draft.cv, group=cv_groups)
    hashes = np.sort(row_hashes(task, train.values, train.y))
    evidence = Evidence(hashes, cv, test_predictions, fitted, held_out, baseline, draft.trials, details)
    return Trained(card, data, evidence.to_bytes())


def out_of_fold(problem: Problem, outputs: Floats) -> Predictions:
    """`outputs` are in the order of `Problem.checked`."""
    checked, sizes = problem.checked, [len(fold.check) for fold in problem.folds]
    parts = np.repeat(np.arange(len(sizes)), sizes)
    return Predictions(problem.train_numbers[checked], parts, problem.train.y[checked], outputs)


def _notations(columns: Sequence[Column]) -> dict[str, str]:
    return {column.name: found for column in columns if (found := column.date_order or column.decimal) != "."}


def _checked_bundle(problem: Problem, draft: Draft, threads: int) -> tuple[bytes, Predictor, FitDetails]:
    """The bytes to store, and the predictor as it is read back from them."""
    train, calibration = problem.train, draft.policy.calibration
    fitted = draft.fit(train, problem.seed, threads)
    synthetic, probes = check_values(train), probe_values(problem.test if len(problem.test) else train, train)
    predictor, expected = fitted.compile(probes), fitted.predict(probes)
    if not np.isfinite(expected).all():
        raise Failed("fit_failed", "The fit diverged: its predictions are not finite.")
    if calibration:
        predictor, expected = Finished(predictor, calibration), calibration.apply(expected)
    task, checked = draft.policy.task, predictor.predict(synthetic)
    conformal = fit_conformal(task, draft.cv.y, draft.cv.outputs)
    histograms = training_histograms(train, problem.test, draft.cv.outputs, predictor)
    signature = train.signature.with_encoder(draft.pretrained().with_check()) if draft.pretrained else train.signature
    bundle = Bundle(signature, task, predictor, draft.provenance, synthetic, checked, conformal, histograms)
    data = bundle.to_bytes()
    reloaded = Bundle.from_bytes(data).predictor
    if not agree(reloaded.predict(probes), expected, 10 * fitted.tolerance):
        raise Failed(
            "bundle_disagrees", "The stored model does not give the fitted model's answers, so it was not kept."
        )
    return data, reloaded, fitted.details


def probe_values(real: Rows, train: Rows) -> Values:
    """Rows on which a compiled model is compared with its library's."""
    return Values.joined([real.values.take(sample(np.arange(len(real)), PROBE_ROWS, 0)), check_values(train)])


def check_values(rows: Rows) -> Values:
    """Made-up rows, so that a bundle shows no one's data: one of nulls, one of unseen values, and random ones."""
    rng = np.random.default_rng(0)
    values = rows.values.take(sample(np.arange(len(rows)), 200, 0))
    known = np.nan_to_num(values.numbers)
    low, high = np.quantile(known, [0.05, 0.95], axis=0)
    numbers = rng.uniform(low, high, (CHECK_ROWS, known.shape[1]))
    discrete = rows.signature.positions(ColumnType.CATEGORY, ColumnType.BOOLEAN)
    numbers[:, discrete] = numbers[:, discrete].round()
    numbers[0], numbers[1, rows.signature.positions(ColumnType.CATEGORY)] = np.nan, UNSEEN
    texts, tagged = {}, isinstance(rows.task, Tagging)
    words = 1 if tagged else 6
    for position, column in values.texts.items():
        if len(vectors := vectors_of(column)):
            low, high = np.quantile(vectors, [0.05, 0.95])
            made_up = rng.uniform(low, high, (CHECK_ROWS - 1, vectors.shape[1]))
            texts[position] = with_vectors(["", *["made up"] * len(made_up)], made_up.astype(vectors.dtype))
            continue
        common = [word for word, _ in Counter(WORD.findall(" ".join(column))).most_common(30)] or [""]
        texts[position] = np.array(["", "qzx", *(" ".join(rng.choice(common, words)) for _ in numbers[2:])], object)
    if tagged:
        texts[IDS] = np.full(CHECK_ROWS, "made up", object)
    return Values(numbers, texts)


def baseline_output(rows: Rows) -> Floats:
    if isinstance(rows.task, Classification):
        shares = np.bincount(rows.y.astype(np.int64), minlength=len(rows.task.classes)) / len(rows)
        return rows.task.outputs(shares[None]).ravel()
    return np.array([rows.y.mean()])


def _baseline_scores(problem: Problem) -> Scores:
    """One constant for all folds: priors that differ by fold would rank rows, and rank them wrongly."""
    train = problem.train
    y = problem.test.y if len(problem.test) else train.y[problem.checked] if problem.folds else train.y
    return score_all(train.task, y, np.tile(baseline_output(train), (len(y), 1)))


def _sample(rows: Rows, seed: int) -> Rows:
    rows = replace(rows, signature=rows.signature.with_encoder(None))  # The bundle has it.
    most = min(SAMPLE_ROWS, max(200, SAMPLE_CELLS // len(rows.signature.inputs)))
    return replace(rows, pool=None).take(rows.sample(most, seed))
