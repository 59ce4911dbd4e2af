"""Matrix columns for free text."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.feature_selection import chi2, r_regression

from app.arrays import Ints
from app.inference.ngrams import Ngrams, Tokenizer
from app.inference.scorers.base import Matrix
from app.inference.tasks import Classification
from app.learning.options import DENSE_TERMS, SPARSE_TERMS, Text
from app.learning.rows import Rows


def fit_ngrams(source: int, rows: Rows, text: Text, sparse: bool) -> tuple[Ngrams, Matrix] | None:
    """None if the training rows have no term at all."""
    stop_words = sorted(ENGLISH_STOP_WORDS if text.stop_words == "english" else map(str.lower, text.stop_words))
    tokenizer = Tokenizer(text.unit, *text.ngrams, tuple(stop_words))
    texts = rows.values.texts[source]
    if not (terms := tuple(tokenizer.vocabulary(texts))):
        return None
    assert text.method != "embedding"
    counts: csr_array = Ngrams(source, tokenizer, terms, "counts", np.ones(len(terms)), True).transform(rows.values)
    documents = np.bincount(counts.indices)
    kept = _best_terms(counts, documents, rows, text.max_terms or (SPARSE_TERMS if sparse else DENSE_TERMS))
    idf = np.log((1 + len(texts)) / (1 + documents[kept])) + 1
    ngrams = Ngrams(source, tokenizer, tuple(terms[column] for column in kept), text.method, idf, sparse)
    return ngrams, ngrams.transform(rows.values)


def _best_terms(counts: Matrix, documents: Ints, rows: Rows, most: int) -> Ints:
    """Terms that occur in several rows and, if those are too many, the ones most tied to the target."""
    kept = np.flatnonzero(documents >= min(2, int(documents.max())))
    if len(kept) <= most:
        return kept
    if not np.ptp(rows.y):
        return np.sort(kept[np.argsort(-documents[kept], kind="stable")[:most]])
    present = (counts[:, kept] > 0).astype(np.float64)
    ties = chi2(present, rows.y)[0] if isinstance(rows.task, Classification) else np.abs(r_regression(present, rows.y))
    return np.sort(kept[np.argsort(-np.nan_to_num(ties), kind="stable")[:most]])
