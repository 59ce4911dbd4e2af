"""Says what sets each cluster apart, in the user's own columns, values and words."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from app.arrays import Floats, Ints
from app.inference.signature import Input
from app.learning.exploring.shapes import Cluster, ClusterTrait, brief, written
from app.learning.exploring.subject import Groups, Subject
from app.learning.exploring.words import words_of
from app.notices import readable
from app.tables.columns import SCALES, ColumnType, Label
from app.tables.summary import Frequency

MOST_TRAITS = 6
SAID_TRAITS = 3
MOST_WORDS = 10
SAID_WORDS = 6
TYPICAL_ROWS = 3
MOST_GROUPS = 5
# A trait is this many standard deviations from the whole, and is had by this share of the cluster's rows.
LEAST_STRENGTH = 0.2
LEAST_SHARE = 0.2

Traits = Iterator[tuple[int, ClusterTrait]]


def describe_clusters(subject: Subject, labels: Ints, distances: Floats) -> list[Cluster]:
    sizes, rows = np.bincount(labels), subject.rows
    traits: list[list[ClusterTrait]] = [[] for _ in sizes]
    for position, item in enumerate(rows.signature.inputs):
        for cluster, trait in _traits(item, np.ascontiguousarray(rows.values.numbers[:, position]), labels, sizes):
            traits[cluster].append(trait)
    clusters = []
    for cluster, words in enumerate(_words(subject, labels[subject.fitted], len(sizes))):
        members = np.flatnonzero(labels == cluster)
        strongest = sorted(traits[cluster], key=lambda trait: -trait.strength)[:MOST_TRAITS]
        clusters.append(
            Cluster(
                cluster=cluster,
                rows=len(members),
                share=len(members) / len(labels),
                description=_sentence(strongest, words),
                traits=strongest,
                words=words,
                typical_rows=members[np.argsort(distances[members], kind="stable")[:TYPICAL_ROWS]].tolist(),
                against=subject.against and _commonest(subject.against, members),
            )
        )
    return clusters


def _traits(item: Input, column: Floats, labels: Ints, sizes: Ints) -> Traits:
    present = ~np.isnan(column)
    if not present.all():
        yield from _shares(item, np.zeros(np.count_nonzero(~present), np.int64), labels[~present], sizes, missing=True)
    if item.column.type in SCALES:
        yield from _means(item, column[present], labels[present])
    elif item.column.type in (ColumnType.CATEGORY, ColumnType.BOOLEAN):
        yield from _shares(item, column[present].astype(np.int64), labels[present], sizes, missing=False)


def _means(item: Input, numbers: Floats, labels: Ints) -> Traits:
    counts, overall, spread = np.bincount(labels), float(numbers.mean()), float(numbers.std())
    for cluster, total in enumerate(np.bincount(labels, numbers) if np.ptp(numbers) else ()):
        mean = total / counts[cluster] if counts[cluster] else overall
        if (strength := abs(mean - overall) / spread) >= LEAST_STRENGTH:
            kind, value, usual = "high" if mean > overall else "low", item.show(mean), item.show(overall)
            yield cluster, _trait(item, kind, value, None, usual, strength)


def _shares(item: Input, codes: Ints, labels: Ints, sizes: Ints, missing: bool) -> Traits:
    """For each cluster, the value that it has most beyond its due."""
    counts = csr_array((np.ones(len(codes)), (labels, codes)), shape=(len(sizes), codes.max() + 1))
    overall = counts.sum(axis=0) / sizes.sum()
    for cluster, size in enumerate(sizes):
        shares = counts[[cluster]].toarray()[0] / size
        strengths = (shares >= LEAST_SHARE) * (shares - overall) / np.sqrt(overall * (1 - overall) + 1e-12)
        if strengths[code := int(strengths.argmax())] >= LEAST_STRENGTH:
            kind, value = ("missing", None) if missing else ("value", brief(item.show(code)))
            yield cluster, _trait(item, kind, value, shares[code], float(overall[code]), strengths[code])


def _trait(
    item: Input, kind: str, value: Label | None, share: float | None, overall: Label | None, strength: float
) -> ClusterTrait:
    fields = {"kind": kind, "value": value, "share": share, "overall": overall, "strength": strength}
    return ClusterTrait.model_validate({"column": item.column.name} | fields)


def _words(subject: Subject, labels: Ints, k: int) -> list[list[str]]:
    """Counted afresh, so that they do not depend on how the texts became features."""
    rows, sizes = subject.rows.take(subject.fitted), np.bincount(labels, minlength=k)[:, None]
    members = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), shape=(k, len(labels)))
    ranked: list[list[tuple[float, str]]] = [[] for _ in range(k)]
    for position in rows.signature.positions(ColumnType.TEXT):
        words, present = words_of(position, rows, subject.plan.preprocessing)
        counts = (members @ present).toarray()
        inside, outside = counts / sizes.clip(1), (counts.sum(axis=0) - counts) / (len(labels) - sizes).clip(1)
        for cluster, leads in enumerate((inside - outside) * (inside > 1.5 * outside)):
            ranked[cluster] += [(-leads[at], words[at]) for at in np.argsort(-leads)[:MOST_WORDS] if leads[at] > 0]
    return [list(dict.fromkeys(word for _, word in sorted(pairs)))[:MOST_WORDS] for pairs in ranked]


def _commonest(groups: Groups, members: Ints) -> list[Frequency]:
    counts = np.bincount(groups.codes[members] + 1)[1:]
    top = [(groups.values[at], int(counts[at])) for at in np.argsort(-counts, kind="stable")[:MOST_GROUPS]]
    return [Frequency(value, count) for value, count in top if count and value is not None]


def _sentence(traits: list[ClusterTrait], words: list[str]) -> str:
    parts = [f"words: {', '.join(words[:SAID_WORDS])}"] * bool(words) + [_said(trait) for trait in traits[:SAID_TRAITS]]
    return "; ".join(parts) or "no single value sets it apart"


def _said(trait: ClusterTrait) -> str:
    if trait.share is not None:
        return f"{trait.column} is {written(trait.value)} ({trait.share:.0%}, overall {trait.overall:.0%})"
    if isinstance(trait.value, int | float) and isinstance(trait.overall, int | float):
        return f"{trait.column} is {trait.kind} (mean {readable(trait.value)}, overall {readable(trait.overall)})"
    when = "late" if trait.kind == "high" else "early"
    return f"{trait.column} is {when} (mean {trait.value}, overall {trait.overall})"
