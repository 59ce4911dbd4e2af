"""The text kernels against scikit-learn's vectoriser, given a plain tokeniser."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import TfidfVectorizer

from app.inference.ngrams import WORD, Ngrams, Tokenizer
from app.inference.sparse import side_by_side
from app.inference.values import Values

TEXTS = st.lists(st.text("abAB the_1.,!é İΣ中\n\u00a0😀", max_size=25) | st.text(max_size=6), min_size=1, max_size=5)
WEIGHTINGS = {
    "tfidf": {"sublinear_tf": True},
    "counts": {"use_idf": False, "norm": None},
    "binary": {"use_idf": False, "norm": None, "binary": True},
}


def terms_of(tokenizer, text):
    if tokenizer.unit == "word":
        units, glue = [word for word in WORD.findall(text.lower()) if word not in tokenizer.stop_words], " "
    else:
        units, glue = " " + "".join(f"{word} " for word in text.lower().split()), ""
    sizes = range(tokenizer.shortest, tokenizer.longest + 1)
    return [glue.join(units[start : start + size]) for size in sizes for start in range(len(units) - size + 1)]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize(
    "tokenizer", [Tokenizer("word", 1, 2), Tokenizer("word", 2, 3, ("the", "a", "!")), Tokenizer("character", 1, 4)]
)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(seen=TEXTS, fresh=TEXTS, sparse=st.booleans())
@example(seen=["a b b"], fresh=["b b", "", "x y!"] * 800, sparse=True)
def test_ngrams_are_those_of_scikit_learn(tokenizer, weighting, seen, fresh, sparse):
    seen = [*seen, "x y, the x y!"]
    vectorizer = TfidfVectorizer(analyzer=lambda text: terms_of(tokenizer, text), **WEIGHTINGS[weighting]).fit(seen)
    terms, texts = tuple(tokenizer.vocabulary(seen)), np.array(seen + fresh, object)
    ngrams = Ngrams(0, tokenizer, terms, weighting, getattr(vectorizer, "idf_", np.ones(len(terms))), sparse)

    matrix = ngrams.transform(Values(np.zeros((len(texts), 1)), {0: texts}))

    assert terms == tuple(vectorizer.get_feature_names_out())
    np.testing.assert_allclose(matrix.toarray() if sparse else matrix, vectorizer.transform(texts).toarray())


def test_blocks_join_as_in_scipy():
    random = np.random.default_rng(0)
    blocks = [random.choice([0, 0, 1.5, np.nan], (6, width)) for width in (3, 0, 4, 2)]

    joined = side_by_side([*blocks[:2], csr_array(blocks[2]), blocks[3]])

    joined.check_format()
    np.testing.assert_array_equal(joined.toarray(), hstack(list(map(csr_array, blocks))).toarray())
