"""Two learners of our own, made for `auto`: quick to fit, unlike trees, and wholly compiled."""

from typing import Annotated

from pydantic import Field

from app.learning.catalogue.entry import Algorithm, Diet, NonNegative, Rounds, Share, both, own_fit, wanting

CLIPPED = wanting(
    impute="median", scale="standard", outliers="clip", encode={"method": "mixed", "max_levels": 40}, text="tfidf"
)


ENTRIES = (
    Algorithm(
        "averaged_network",
        "A small network with orthogonalised updates and averaged weights; it learns in far fewer epochs than `mlp`.",
        both("app.learning.estimators.averaged_network:AveragedNetwork"),
        CLIPPED,
        params={
            "width": Annotated[int, Field(ge=1, le=2048)],
            "depth": Annotated[int, Field(ge=1, le=8)],
            "learning_rate": Share,
            "weight_decay": Annotated[NonNegative, Field(le=1)],
            "dropout": Annotated[float, Field(ge=0, le=0.9)],
            "epochs": Rounds,
        },
        defaults={"epochs": 15},
        space={"epochs": [5, 15, 40], "dropout": [0, 0.3]},
        simpler={"depth": -1, "width": -1, "epochs": -1},
        diet=Diet(standard_target=True),
        fit=own_fit,
    ),
    Algorithm(
        "kernel_machine",
        "Kernel ridge regression that learns which directions matter, and its own penalty.",
        both("app.learning.estimators.kernel_machine:KernelMachine"),
        CLIPPED,
        params={
            "centres": Annotated[int, Field(ge=2, le=15_000, description="With more rows than this, half as many.")],
            "rounds": Annotated[int, Field(ge=0, le=10, description="Times that the distance is learnt again.")],
        },
        space={"rounds": [0, 3], "preprocessing.scale": ["standard", "quantile"]},
        simpler={"rounds": -1, "centres": -1},
        diet=Diet(weights=False, standard_target=True),
        calibrate=True,
    ),
)
