"""Each target's version, put together as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from app.arrays import Floats, Ints
from app.inference.batches import predict_in_chunks
from app.inference.bundle import Bundle
from app.inference.features import Features
from app.inference.histograms import Histograms
from app.inference.joint import JointBundle, sharing_features
from app.inference.packing import pack
from app.inference.tasks import with_even_threshold
from app.learning.joint.problems import JointProblem
from app.learning.joint.scoring import Marks, by_target, overall
from app.learning.metrics import JOINT
from app.learning.publishing import SAMPLE_ROWS
from app.learning.recipe import Recipe
from app.learning.results import Card, Evidence, JointEvidence, Predictions, RowCounts, Trained, VersionMetrics
from app.learning.rows import Rows, sample


def join(
    shared: Callable[[], JointProblem], recipe: Recipe, parts: Sequence[Trained], decided: Sequence[Floats]
) -> Trained:
    """`decided` has each target's out-of-fold decisions, by thresholds that were chosen on other rows."""
    problem, cards = shared(), [part.card for part in parts]
    whole, bundles = problem.whole, [Bundle.from_bytes(part.bundle) for part in parts]
    signature = max((bundle.signature for bundle in bundles), key=lambda one: one.encoder is not None)
    bundles = [replace(bundle, signature=signature) for bundle in bundles]
    evidence: list[Evidence] = []
    for part in parts:
        evidence.append(_sharing(Evidence.from_bytes(part.evidence), evidence[0] if evidence else None))
    card = replace(
        cards[0],
        task="multi_output",
        target=tuple(recipe.targets),
        algorithm=recipe.algorithm,
        params=_common([card.params for card in cards]),
        preprocessing=_common([card.preprocessing for card in cards]),
        classes=None,
        positive_label=None,
        threshold=None,
        metric=recipe.metric if recipe.metric in JOINT else cards[0].metric,
        metrics=_metrics(problem, cards, bundles, evidence, decided),
        rows=RowCounts(len(whole.train), len(whole.test), whole.unlabelled),
        notices=(*whole.notices, *by_target(recipe.targets, [card.notices for card in cards])),
        members=(),
        best_simple=None,
        targets=tuple(replace(card, signature=()) for card in cards),
    )
    fullest = bundles[int(np.argmax([card.rows.train for card in cards]))]
    features: dict[str, Features] = {}
    members = tuple(
        replace(one, predictor=sharing_features(one.predictor, features), histograms=None) for one in bundles
    )
    bundle = JointBundle(members, fullest.histograms and _of_inputs(fullest.histograms))
    return Trained(card, pack(bundle), pack(JointEvidence(tuple(evidence))))


def _common(settings: Sequence[dict[str, JsonValue]]) -> dict[str, JsonValue]:
    return {name: value for name, value in settings[0].items() if all(one.get(name) == value for one in settings)}


def _sharing(evidence: Evidence, first: Evidence | None) -> Evidence:
    """Targets that are labelled on the same rows have the same samples, which are then stored once."""

    def shared(rows: Rows, other: Rows) -> Rows:
        nothing = np.zeros(len(rows))
        same = len(rows) == len(other) and np.array_equal(rows.values.hashes(nothing), other.values.hashes(nothing))
        return replace(rows, signature=other.signature, values=other.values if same else rows.values)

    if first is None:
        return evidence
    fitted, held_out = shared(evidence.fitted, first.fitted), shared(evidence.held_out, first.held_out)
    return replace(evidence, fitted=fitted, held_out=held_out)


def _of_inputs(histograms: Histograms) -> Histograms:
    """No one number stands for the predictions, so they all fall in one bin and are compared with nothing."""
    edges, fitted = histograms.edges.copy(), histograms.fitted.copy()
    edges[-1], fitted[-1] = np.inf, np.eye(fitted.shape[1])[0] * fitted[-1].sum()
    return replace(histograms, edges=edges, fitted=fitted, held_out=np.zeros_like(histograms.held_out))


def _metrics(
    problem: JointProblem,
    cards: Sequence[Card],
    bundles: Sequence[Bundle],
    evidence: Sequence[Evidence],
    decided: Sequence[Floats],
) -> VersionMetrics:
    whole = problem.whole
    some = sample(np.arange(len(whole.train)), SAMPLE_ROWS, whole.seed)
    values, numbers = whole.train.values.take(some), whole.train_numbers[some]
    train, cv, test, baseline = [], [], [], []
    for bundle, own, y, decisions in zip(bundles, evidence, problem.labels, decided, strict=True):
        task = bundle.task
        train.append(Marks(task, numbers, y[numbers], predict_in_chunks(bundle.predictor, values, task.width)))
        even = with_even_threshold(task)
        cv.append(Marks(even, _keys(own.cv), own.cv.y, decisions))
        test.append(Marks(task, _keys(own.test), own.test.y, own.test.outputs))
        judged = test[-1] if len(whole.test) else cv[-1] if whole.folds else train[-1]
        constant = np.tile(own.baseline_output, (len(judged.y), 1))
        baseline.append(Marks(even, judged.keys, judged.y, constant))
    return VersionMetrics(
        train=overall([card.metrics.train for card in cards], train),
        cv=overall([card.metrics.cv for card in cards], cv),
        test=overall([card.metrics.test for card in cards], test),
        baseline=overall([card.metrics.baseline for card in cards], baseline),
    )


def _keys(predictions: Predictions) -> Ints:
    """Repeated folds check a row more than once."""
    return predictions.part * 2**40 + predictions.row
