"""A job's texts are embedded once, before any fold is fitted: a pretrained model learns nothing from the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.errors import Failed
from app.inference.encoder import Encoder
from app.inference.values import Values
from app.learning.problem import Problem

# The weights are large, so tasks are given a handle to them, and no fit holds them.
type Pretrained = Callable[[], Encoder]


def with_texts_embedded(problem: Problem, pretrained: Pretrained | None, earlier: Problem | None = None) -> Problem:
    """`earlier` has the same columns, and lends the vectors that it has."""
    if pretrained is None:
        return problem
    parts, train = _parts(problem), problem.train
    joined = Values.joined([*parts, *(_parts(earlier) if earlier else ())])
    try:
        joined = train.signature.with_encoder(pretrained()).embedded(joined)
    except Exception as error:
        message = f"The model that FITSERVE_EMBEDDING_MODEL names cannot embed texts: {str(error)[:300]}"
        raise Failed("bad_embedding_model", message) from error
    ends = np.cumsum([len(part) for part in parts])
    fitted, tested, *pooled = (joined.take(slice(end - len(part), end)) for part, end in zip(parts, ends, strict=True))
    train = replace(train, values=fitted, pool=train.pool and replace(train.pool, values=pooled[0]))
    return replace(problem, train=train, test=replace(problem.test, values=tested))


def _parts(problem: Problem) -> list[Values]:
    train = problem.train
    return [train.values, problem.test.values, *([train.pool.values] if train.pool else [])]
