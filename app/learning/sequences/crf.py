"""A linear-chain conditional random field, fitted by CRFsuite on numbered attributes and then read into arrays."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import pycrfsuite

from app.arrays import Floats, Objects
from app.errors import Failed
from app.inference.sequences.tagger import Tagger
from app.inference.sequences.templates import Template, Templates, Wording, wordings
from app.learning.candidates import Candidate
from app.learning.fitting import Compiled
from app.learning.results import FitDetails
from app.learning.rows import Rows
from app.learning.sequences.chains import Corpus, presence

OWN_FORMS = ("word", "lower", "shape", "prefix2", "prefix3", "suffix1", "suffix2", "suffix3")
NEIGHBOURS_FORMS = ("lower", "shape")
CHECKED_SEQUENCES, CHECKED_TOKENS = 10, 100
# CRFsuite gives its weights to six decimals.
TOLERANCE = 1e-3


def fit(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Compiled:
    corpus, params = Corpus.of(rows), dict(candidate.params)
    templates = Templates(tuple(_templates(corpus, cast(int, params.pop("window")))))
    names = np.array(list(map(str, range(templates.starts[-1]))), object)
    attributes = templates.attributes(rows.values, corpus.sequences)
    trainer = pycrfsuite.Trainer("lbfgs", params | {"feature.possible_transitions": True}, verbose=False)
    for span in corpus.sequences.spans():
        trainer.append(names[attributes[span]].tolist(), list(map(str, corpus.labels[span].tolist())))
    with TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "model"))
        with pycrfsuite.Tagger().open(path) as library:
            model, tags = library.info(), len(corpus.tags)
            weights = _matrix(model.state_features, len(names), tags)
            tagger = corpus.tagger(*_pruned(templates, weights), _matrix(model.transitions, tags, tags))
            _compare(tagger, library, corpus, names[attributes[: corpus.sequences.bounds[: CHECKED_SEQUENCES + 1][-1]]])
    losses = tuple(step["loss"] / len(rows) for step in trainer.logparser.iterations if "loss" in step)
    return Compiled(tagger, candidate.entry.tolerance, FitDetails(loss_curve=losses))


def _templates(corpus: Corpus, window: int) -> Iterator[Template]:
    around = [offset for offset in range(-window, window + 1) if offset]
    yield from map(presence, (-1, 0, 1))
    for offset in (0, *around):
        yield from corpus.binnings(offset)
    for source in corpus.texts:
        is_token = corpus.rows.signature.names[source] == corpus.task.token
        yield from wordings(corpus.reading, source, OWN_FORMS if is_token else ["word"], [0])
        yield from wordings(corpus.reading, source, NEIGHBOURS_FORMS if is_token else ["word"], around)


def _matrix(weights: dict[tuple[str, str], float], height: int, width: int) -> Floats:
    matrix, places = np.zeros((height, width)), np.array(list(weights), np.int64).reshape(-1, 2)
    matrix[places[:, 0], places[:, 1]] = list(weights.values())
    return matrix


def _pruned(templates: Templates, weights: Floats) -> tuple[Templates, Floats]:
    """Without the words that have no weight, and so count as unknown ones do. The L1 penalty leaves many."""
    kept, items = np.ones(len(weights), bool), []
    for template, start in zip(templates.items, templates.starts.tolist(), strict=False):
        if isinstance(template, Wording):
            keys = slice(start, start + len(template.keys))
            kept[keys] = weights[keys].any(axis=1)
            template = replace(template, keys=tuple(compress(template.keys, kept[keys].tolist())))
        items.append(template)
    return Templates(tuple(items)), weights[kept]


def _compare(tagger: Tagger, library: Any, corpus: Corpus, items: Objects) -> None:
    sequences = corpus.sequences
    for span in sequences.spans()[:CHECKED_SEQUENCES]:
        library.set(items[span].tolist())
        ours = tagger.predict(corpus.rows.values.take(sequences.order[span]))[:CHECKED_TOKENS, corpus.tags]
        theirs = [[library.marginal(str(tag), at) for tag in range(ours.shape[1])] for at in range(len(ours))]
        if not np.allclose(ours, theirs, atol=TOLERANCE):
            raise Failed("bundle_disagrees", "The compiled CRF does not give CRFsuite's answers, so it was not kept.")
