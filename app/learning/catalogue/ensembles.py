"""Entries made of other entries, each member with the features that suit it."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from app.learning.catalogue.entry import Algorithm, Count, Fraction, Params, Positive, Share, both
from app.learning.options import Options, Preprocessing


class Member(Options):
    """Its own `preprocessing` goes before the request's."""

    algorithm: str
    params: dict[str, JsonValue] = Field(default_factory=dict)
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)


Members = Annotated[list[Member], Field(min_length=1, max_length=20)]
USUAL_MEMBERS: JsonValue = [{"algorithm": name} for name in ("gam", "random_forest", "lightgbm")]
OF_MEMBERS = Preprocessing()


def _voting_conflicts(params: Params) -> dict[str, object]:
    weights, members = params.get("weights"), params["members"]
    uneven = isinstance(weights, list) and isinstance(members, list) and len(weights) != len(members)
    return {"`weights` needs one number for each of the `members`.": uneven}


def _by_classes(name: str, summary: str, votes: bool) -> Algorithm:
    return Algorithm(
        name,
        summary,
        {"classification": f"app.learning.ensembles:{name}"},
        OF_MEMBERS,
        params={"base": Member},
        defaults={"base": {"algorithm": "logistic_regression"}},
        calibrate=votes,
        nests="base",
    )


ENTRIES = (
    Algorithm(
        "voting",
        "The weighted mean of its members' predictions or, if `hard`, of their votes.",
        both("app.learning.ensembles:voting"),
        OF_MEMBERS,
        params={"members": Members, "weights": list[Positive] | None},
        task_params={"classification": {"voting": Literal["soft", "hard"]}},
        defaults={"members": USUAL_MEMBERS, "voting": "soft"},
        space={"voting": ["soft", "hard"], "preprocessing.encode": ["mixed", "target"]},
        variant=lambda params: {"calibrate": True} if params.get("voting") == "hard" else {},
        conflicts=_voting_conflicts,
        nests="members",
    ),
    Algorithm(
        "stacking",
        "A logistic or ridge regression over its members' out-of-fold predictions.",
        both("app.learning.ensembles:stacking"),
        OF_MEMBERS,
        params={
            "members": Members,
            "cv": Annotated[int, Field(ge=2, le=20, description="Inner folds.")],
            "alpha": Annotated[Positive, Field(description="The L2 penalty of the regression on top.")],
        },
        defaults={"members": USUAL_MEMBERS, "cv": 5, "alpha": 1.0},
        space={"alpha": [0.1, 1, 10]},
        simpler={"alpha": +1},
        variant=lambda params: {"calibrate": False},
        nests="members",
    ),
    Algorithm(
        "bagging",
        "The mean of fits on random rows and columns: bagging, pasting, random subspaces or patches.",
        both("app.learning.ensembles:bagging"),
        OF_MEMBERS,
        params={
            "base": Member,
            "n_estimators": Annotated[int, Field(ge=1, le=1000)],
            "max_samples": Count | Share,
            "max_features": Annotated[Count | Share, Field(description="Of the table's own columns.")],
            "bootstrap": Annotated[bool, Field(description="False is pasting.")],
            "oob_score": bool,
        },
        defaults={
            "base": {"algorithm": "decision_tree"},
            "n_estimators": 10,
            "max_samples": 1.0,
            "max_features": 1.0,
            "bootstrap": True,
        },
        space={"n_estimators": [10, 30], "max_samples": [0.5, 1.0], "max_features": [0.7, 1.0]},
        simpler={"n_estimators": -1},
        conflicts=lambda params: {
            "`oob_score` needs rows out of the bag: set `bootstrap`, or lower `max_samples`.": params.get("oob_score")
            and not params["bootstrap"]
            and params["max_samples"] == 1
        },
        nests="base",
    ),
    _by_classes("one_vs_rest", "A fit for each class against all others.", votes=False),
    _by_classes("one_vs_one", "A fit for each pair of classes, and a vote.", votes=True),
    Algorithm(
        "self_training",
        "Its base, taught also by its own surest labels for the rows that have none.",
        {"classification": "app.learning.self_training:self_training"},
        OF_MEMBERS,
        params={
            "base": Member,
            "threshold": Annotated[Fraction, Field(description="The least calibrated probability of a label to keep.")],
            "max_iter": Annotated[int, Field(ge=1, le=50, description="Rounds, each with more of the pool.")],
            "noise": Annotated[Fraction, Field(description="The share of unlabelled cells, pixels or words to spoil.")],
            "max_unlabelled": Annotated[Count, Field(description="A larger pool is sampled.")],
        },
        defaults={
            "base": {"algorithm": "logistic_regression"},
            "threshold": 0.6,
            "max_iter": 5,
            "noise": 0.0,
            "max_unlabelled": 20_000,
        },
        space={"threshold": [0.5, 0.7, 0.9], "noise": [0.0, 0.1, 0.3]},
        simpler={"max_iter": -1},
        calibrate=True,
        nests="base",
        pool=True,
    ),
)
