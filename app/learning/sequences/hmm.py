"""A hidden Markov model, counted from tagged tokens. Columns are independent given the tag."""

from typing import cast

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.sequences.templates import Reading, Template, Templates, Wording
from app.learning.candidates import Candidate
from app.learning.fitting import Compiled
from app.learning.rows import Rows
from app.learning.sequences.chains import Corpus, presence


def fit(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Compiled:
    corpus, alpha = Corpus.of(rows), cast(float, candidate.params["alpha"])
    tags, labels, firsts = len(corpus.tags), corpus.labels, corpus.sequences.bounds[:-1]
    emitted: list[Template] = [*(_words(corpus.reading, source) for source in corpus.texts), *corpus.binnings()]
    weights = []
    for template in emitted:
        codes = template.codes(corpus.reading)[corpus.sequences.order]
        counts = _pairs(codes, labels, template.size, tags)
        if isinstance(template, Wording):
            counts += _of_unknown_words(corpus, template, counts.sum(axis=1)[codes] == 1)
        # A value that was never counted says nothing, though smoothing would have it favour the rarest tag.
        weights += [_log_shares(counts + alpha) * counts.any(axis=1, keepdims=True), np.zeros((1, tags))]
    starting = _log_shares(np.bincount(labels[firsts], minlength=tags).astype(np.float64) + alpha)
    later = np.delete(np.arange(len(labels)), firsts)
    transitions = _log_shares(_pairs(labels[later], labels[later - 1], tags, tags) + alpha).T
    templates = Templates((*emitted, presence(-1)))
    tagger = corpus.tagger(templates, np.vstack([*weights, np.zeros(tags), starting]), transitions)
    return Compiled(tagger, candidate.entry.tolerance)


def _words(reading: Reading, source: int) -> Wording:
    keys = dict.fromkeys([*reading.forms(source, "word"), *reading.forms(source, "kind")])
    return Wording(source, 0, "word", tuple(keys), fallback="kind")


def _of_unknown_words(corpus: Corpus, words: Wording, lone: Bools) -> Floats:
    """A word that was seen once also counts for its shape, which stands in for words that were never seen."""
    kinds = Wording(words.source, 0, "kind", words.keys).codes(corpus.reading)[corpus.sequences.order]
    counts = _pairs(kinds[lone], corpus.labels[lone], words.size, len(corpus.tags))
    counts[-1] = counts.sum(axis=0) / max(int(lone.sum()), 1)
    return counts


def _pairs(rows: Ints, columns: Ints, height: int, width: int) -> Floats:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width).astype(np.float64)


def _log_shares(counts: Floats) -> Floats:
    return np.asarray(np.log(counts / counts.sum(axis=0)))
