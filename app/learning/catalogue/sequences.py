"""Taggers: one token a row, with `split.group` naming the sequences."""

from typing import Annotated

from pydantic import Field

from app.learning.catalogue.entry import Algorithm, Diet, NonNegative, Rounds, wanting

DIET = Diet(sparse=True, weights=False)

ENTRIES = (
    Algorithm(
        "crf",
        "A conditional random field over each token's word, shape, affixes, neighbours and other columns.",
        {"sequence": "app.learning.sequences.crf:fit"},
        wanting(),
        params={
            "c1": Annotated[NonNegative, Field(description="The L1 penalty.")],
            "c2": Annotated[NonNegative, Field(description="The L2 penalty.")],
            "max_iterations": Rounds,
            "window": Annotated[int, Field(ge=0, le=5, description="Neighbours on each side that a token sees.")],
        },
        defaults={"c1": 0.1, "c2": 0.1, "max_iterations": 100, "window": 1},
        space={"c1": [0, 0.1, 1], "c2": [0.01, 0.1, 1]},
        simpler={"c1": 1, "c2": 1, "window": -1},
        diet=DIET,
        takes_rows=True,
        extra="crf",
    ),
    Algorithm(
        "hmm",
        "A hidden Markov model, counted from the tags in one pass; an unknown word is judged by its shape.",
        {"sequence": "app.learning.sequences.hmm:fit"},
        wanting(),
        params={"alpha": Annotated[float, Field(ge=1e-9, le=1e9, description="Added to every count.")]},
        defaults={"alpha": 0.001},
        space={"alpha": [0.0001, 0.001, 0.01, 0.1, 1]},
        simpler={"alpha": 1},
        diet=DIET,
        takes_rows=True,
    ),
)
