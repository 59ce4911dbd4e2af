"""Bayesian models of grouped rows, and of columns that depend on each other."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.learning.catalogue.entry import SCALED, Algorithm, Diet, Positive, Shape, own_fit, wanting

MOST_SLOPES = 20


def _lines_bytes(params: dict[str, Any], shape: Shape) -> float:
    """Each group has a few arrays of its varying terms by all terms."""
    return float(40 * shape.groups * (1 + min(params["max_slopes"], shape.columns)) * shape.columns)


ENTRIES = (
    Algorithm(
        "hierarchical_linear",
        "A line for each group, drawn toward the population's by partial pooling, with posterior intervals.",
        {"regression": "app.learning.hierarchical:hierarchical_linear"},
        wanting(encode={"method": "mixed", "drop_first": True}).over(SCALED),
        params={
            "group": Annotated[str, Field(description="Required: the column that names each row's group.")],
            "slopes": Annotated[
                list[str] | None, Field(description="The columns whose slopes may vary by group; any if null.")
            ],
            "max_slopes": Annotated[
                int, Field(ge=0, le=MOST_SLOPES, description="Of more, those that differ most clearly vary.")
            ],
            "covariance": Annotated[
                Literal["full", "diagonal"], Field(description="`full` lets a group's intercept and slopes correlate.")
            ],
        },
        defaults={"slopes": None, "max_slopes": 5, "covariance": "full"},
        space={"max_slopes": [0, 1, 2, 5], "covariance": ["diagonal", "full"]},
        simpler={"max_slopes": -1},
        diet=Diet(standard_target=True),
        conflicts=lambda params: {
            "hierarchical_linear needs `params.group`: the column that names each row's group.": "group" not in params
        },
        memory=_lines_bytes,
        takes_rows=True,
        grouped=True,
    ),
    Algorithm(
        "bayesian_network",
        "Tree-augmented naive Bayes: each column depends on the class and on one other column.",
        {"classification": "app.learning.estimators.tree_network:TreeNetwork"},
        wanting(impute="none", scale="none", encode="native", text={"method": "binary", "ngrams": 1}),
        params={
            "n_bins": Annotated[
                Annotated[int, Field(ge=2, le=100)] | None,
                Field(description="For each number; if null, 6 to 20 by the rows that a class has."),
            ],
            "alpha": Annotated[
                Positive, Field(description="Rows of prior belief beside those that a pair of states has.")
            ],
        },
        defaults={"n_bins": None, "alpha": 5.0},
        space={"n_bins": [None, 3, 8, 16], "alpha": [1, 5, 25]},
        simpler={"n_bins": -1, "alpha": +1},
        diet=Diet(gaps=True, native_categories=True),
        fit=own_fit,
        calibrate=True,  # What the tree leaves out of the dependence is counted twice, which makes it overconfident.
        memory=lambda params, shape: 50 * shape.columns**2,
    ),
)
