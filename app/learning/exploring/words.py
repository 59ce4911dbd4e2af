"""Which words of a text count when no target can pick them."""

import string

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from app.inference.ngrams import Ngrams, Tokenizer
from app.learning.exploring.shapes import brief
from app.learning.options import Preprocessing, Text
from app.learning.rows import Rows

# Marks, lone letters and digits, and the halves of contractions tell how a text is written, not what it is about.
SCRAPS = (
    *string.punctuation,
    *string.ascii_lowercase,
    *string.digits,
    *"‘’“”«»–—…¿¡",
    *("aren", "couldn", "didn", "doesn", "don", "hasn", "haven", "isn", "ll", "shouldn", "ve", "wasn", "wouldn"),
)
USUAL_TEXT = Text(ngrams=(1, 1), stop_words="english", max_terms=20_000)


def text_options(asked: Preprocessing) -> Text:
    settings = {name: getattr(asked.text, name) for name in asked.text.model_fields_set} if asked.text else {}
    text = USUAL_TEXT.model_copy(update=settings)
    stop_words = (*ENGLISH_STOP_WORDS, *SCRAPS) if text.stop_words == "english" else map(str.lower, text.stop_words)
    return text.model_copy(update={"stop_words": tuple(sorted(stop_words))})


def words_of(position: int, rows: Rows, asked: Preprocessing) -> tuple[list[str], csr_array]:
    """The words of a text column, and which of them each row has."""
    tokenizer = Tokenizer("word", 1, 1, tuple(text_options(asked).stop_words))
    if not (words := tuple(term for term in tokenizer.vocabulary(rows.values.texts[position]) if term[0].isalnum())):
        return [], csr_array((len(rows), 0))
    present = Ngrams(position, tokenizer, words, "binary", np.ones(len(words)), True).transform(rows.values)
    return [str(brief(word)) for word in words], csr_array(present)
