"""Trees and forests."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.inference.tasks import TaskName
from app.learning.catalogue.entry import (
    FOR_TREES,
    Algorithm,
    Count,
    Diet,
    Leaves,
    NonNegative,
    Params,
    Rounds,
    Shape,
    Share,
    Sweep,
    either,
)
from app.learning.catalogue.sweeps import forest_sizes

GROWTH = {
    "max_depth": Count | None,
    "max_leaf_nodes": Leaves | None,
    "min_samples_leaf": Count | Annotated[float, Field(gt=0, lt=1)],
    "min_samples_split": Annotated[int, Field(ge=2, le=1_000_000)] | Share,
    "min_impurity_decrease": NonNegative,
    "max_features": Annotated[
        Literal["sqrt", "log2"] | Count | Share | None, Field(description="1 is one column, and 1.0 all of them.")
    ],
    "ccp_alpha": Annotated[NonNegative, Field(description="Cost-complexity pruning.")],
}
CRITERIA: dict[TaskName, dict[str, object]] = {
    "classification": {"criterion": Literal["gini", "entropy", "log_loss"]},
    "regression": {"criterion": Literal["squared_error", "absolute_error", "poisson"]},
}
SMALLER = {"max_depth": -1, "max_leaf_nodes": -1, "ccp_alpha": +1, "min_samples_leaf": +1, "min_samples_split": +1}


def _forest_conflicts(params: Params) -> dict[str, object]:
    samples = params.get("oob_score") or params.get("max_samples")
    return {"`oob_score` and `max_samples` need `bootstrap` to be true.": samples and not params["bootstrap"]}


def _forest_bytes(params: dict[str, Any], shape: Shape) -> float:
    """A regression tree grows a leaf for nearly every row; a classifier's leaves are pure well before that."""
    least = params.get("min_samples_leaf", 1)
    grown = shape.rows / (1.6 if shape.outputs == 1 else 8) / (least if least >= 1 else least * shape.rows)
    leaves = min(grown, 2 ** min(params.get("max_depth") or 40, 40), params.get("max_leaf_nodes") or grown)
    return float(params.get("n_estimators", 100) * 2 * leaves * (100 + 16 * shape.outputs))


def _forest(name: str, summary: str, stem: str, bootstrap: bool) -> Algorithm:
    return Algorithm(
        name,
        summary,
        either("sklearn.ensemble", stem),
        FOR_TREES,
        params={
            "n_estimators": Rounds,
            **GROWTH,
            "bootstrap": bool,
            "max_samples": Count | Share | None,
            "oob_score": bool,
        },
        task_params=CRITERIA,
        defaults={"bootstrap": bootstrap},
        space={"n_estimators": [100, 300], "min_samples_leaf": [1, 5], "max_features": ["sqrt", 0.5]},
        simpler={**SMALLER, "n_estimators": -1},
        diet=Diet(gaps=True),
        sweep=Sweep("n_estimators", forest_sizes),
        conflicts=_forest_conflicts,
        memory=_forest_bytes,
    )


ENTRIES = (
    Algorithm(
        "decision_tree",
        "One tree, whose rules can be read.",
        either("sklearn.tree", "DecisionTree"),
        FOR_TREES,
        params={**GROWTH, "splitter": Literal["best", "random"]},
        task_params=CRITERIA,
        space={"max_depth": [2, 3, 5, 8, 12, None], "min_samples_leaf": [1, 5, 20]},
        simpler=SMALLER,
        diet=Diet(gaps=True),
        soften=("mixing",),
    ),
    _forest("random_forest", "Deep trees on bootstrap samples, averaged.", "RandomForest", bootstrap=True),
    _forest("extra_trees", "Deep trees with random thresholds, averaged.", "ExtraTrees", bootstrap=False),
)
