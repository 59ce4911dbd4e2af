"""Shapley values of any predictor, by walks that turn a background row into the caller's, one column at a time.

Each walk is also taken in the opposite order, which makes pairwise interactions exact. The steps of a walk add up
to its whole change, so the values add up to the output however few walks there are.
"""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.explaining.exact import Shares
from app.learning.explaining.explainer import Case
from app.learning.explaining.stand_ins import gathered

CHUNK_CELLS = 1_000_000
WORD_PREDICTIONS = 600
MOST_WORD_PAIRS = 16
MOST_EMBEDDED_WORDS = 100
REGION_PAIRS = 8


def sampled_shares(case: Case) -> Shares:
    background = case.explainer.background
    pool, own = Values.joined([background, case.row]), len(background)

    def outputs(pairs: Ints, present: Bools) -> Floats:
        return case.predict(gathered(pool, np.where(present, own, pairs[:, None])))[:, case.output]

    base, columns = _walk(outputs, len(case.explainer.names), len(background), case.rng())
    words = {position: _by_word(case, position) for position in case.wordings}
    return Shares("probability" if isinstance(case.task, Classification) else "target", base, columns, words)


def _by_word(case: Case, position: int) -> dict[str, float]:
    """From no words to all of them, with the other columns as they are."""
    wording = case.wordings[position]
    words = wording.words[: MOST_EMBEDDED_WORDS if case.explainer.inputs[position].encoder else None]
    if not words:
        return {}

    def outputs(pairs: Ints, present: Bools) -> Floats:
        texts = [wording.toggled(list(compress(words, absent))) for absent in (~present).tolist()]
        return case.predict(case.varied([{position: text} for text in texts]))[:, case.output]

    pairs = min(max(WORD_PREDICTIONS // (2 * len(words) + 2), 1), MOST_WORD_PAIRS)
    return dict(zip(words, _walk(outputs, len(words), pairs, case.rng())[1].tolist(), strict=True))


def by_region(case: Case, position: int) -> Floats:
    """From the mean training image to the caller's, with the other columns as they are."""
    regions, image = case.explainer.images[position], case.row.texts[position][0]

    def outputs(pairs: Ints, present: Bools) -> Floats:
        values = case.copies(len(present))
        values.texts[position] = regions.masked(image, present)
        return case.predict(values)[:, case.output]

    return _walk(outputs, math.prod(regions.grid), REGION_PAIRS, case.rng())[1].reshape(regions.grid)


def _walk(
    outputs: Callable[[Ints, Bools], Floats], players: int, pairs: int, rng: np.random.Generator
) -> tuple[float, Floats]:
    """The mean start and each player's mean step. `outputs` takes each row's pair of walks, and who is present."""
    turns = np.repeat(rng.permuted(np.tile(np.arange(players), (pairs, 1)), axis=1), 2, axis=0)
    turns[1::2] = players - 1 - turns[1::2]
    steps = np.arange(players + 1)
    together = max(CHUNK_CELLS // (players * len(steps)), 1)
    paths = np.empty((len(turns), len(steps)))
    for start in range(0, len(turns), together):
        walks = np.arange(start, min(start + together, len(turns)))
        present = (turns[walks, None, :] < steps[:, None]).reshape(-1, players)
        paths[walks] = outputs(np.repeat(walks // 2, len(steps)), present).reshape(len(walks), -1)
    return float(paths[:, 0].mean()), np.take_along_axis(np.diff(paths), turns, axis=1).mean(axis=0)
