"""Neural networks."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.learning.catalogue.entry import (
    SCALED,
    Algorithm,
    Count,
    Diet,
    Fraction,
    Lesson,
    NonNegative,
    Positive,
    either,
    plain_fit,
    wanting,
)
from app.learning.catalogue.linear import EARLY_STOPPING

Units = Annotated[int, Field(ge=1, le=4096)]
Layers = Annotated[
    Units | Annotated[list[Units], Field(min_length=1, max_length=10)], Field(description="Units a layer.")
]
LEAST_STEPS_AN_EPOCH = 10


def _fit_network(estimator: Any, lesson: Lesson) -> None:
    """The library's batch of 200 gives a small table one step an epoch, too few to learn in."""
    if estimator.batch_size == "auto":
        estimator.set_params(batch_size=min(200, max(2, len(lesson.y) // LEAST_STEPS_AN_EPOCH)))
    early = estimator.early_stopping and lesson.can_hold_out(estimator.validation_fraction)
    if early and estimator.early_stopping == "auto":
        early = len(lesson.y) >= 500
    plain_fit(estimator.set_params(early_stopping=bool(early)), lesson)


ENTRIES = (
    Algorithm(
        "mlp",
        "A multilayer perceptron, with its loss curve.",
        either("sklearn.neural_network", "MLP"),
        SCALED,
        params={
            "hidden_layer_sizes": Layers,
            "activation": Literal["relu", "tanh", "logistic", "identity"],
            "solver": Literal["adam", "sgd", "lbfgs"],
            "alpha": NonNegative,
            "batch_size": Literal["auto"] | Count,
            "learning_rate": Literal["constant", "invscaling", "adaptive"],
            "learning_rate_init": Positive,
            "momentum": Fraction,
            "max_iter": Count,
            "tol": NonNegative,
            **EARLY_STOPPING,
            "early_stopping": Annotated[Literal["auto"] | bool, Field(description="`auto` is from 500 rows.")],
        },
        defaults={"early_stopping": "auto"},
        space={"hidden_layer_sizes": [[32], [128], [64, 64]], "alpha": [0.0001, 0.01, 1]},
        simpler={"hidden_layer_sizes": -1, "alpha": +1},
        diet=Diet(standard_target=True),
        fit=_fit_network,
    ),
    Algorithm(
        "rbm",
        "Restricted Boltzmann layers, learnt without the labels, under a logistic regression.",
        {"classification": "app.learning.estimators.boltzmann:Boltzmann"},
        wanting(scale="minmax", text="binary").over(SCALED),
        params={"n_components": Layers, "learning_rate": Positive, "batch_size": Count, "n_iter": Count, "C": Positive},
        defaults={"n_components": 64, "learning_rate": 0.05, "batch_size": 32, "n_iter": 10, "C": 1.0},
        space={"n_components": [32, 128], "learning_rate": [0.01, 0.05], "C": [0.1, 1, 10]},
        simpler={"n_components": -1, "C": -1},
    ),
)
