"""Every way to explore, by its public name. Fits are named, not imported, since checking needs no scikit-learn."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, JsonValue, PositiveFloat, ValidationError

from app.errors import Invalid, suggestion
from app.learning.exploring.plan import MethodName, Plan
from app.learning.options import Options
from app.tables.columns import ColumnType

Family = Literal["clusters", "maps", "outliers", "rules"]
NARROW = 50
ELSEWHERE = {
    "n_clusters": " Set `k` instead.",
    "k": " Set `k` beside `params`.",
    "random_state": " Set `seed` instead.",
}


class NoParams(Options):
    pass


class KMeansParams(Options):
    init: Literal["k-means++", "random"] = "k-means++"
    n_init: int = Field(4, ge=1, le=100, description="Starts for each k, of which the best is kept.")
    max_iter: int = Field(300, ge=1, le=10_000)


class HierarchicalParams(Options):
    linkage: Literal["ward", "complete", "average", "single"] = "ward"


class MixtureParams(Options):
    covariance_type: Literal["full", "tied", "diag", "spherical"] | None = Field(
        None, description="If null, `full`; but `diag` with fewer rows than the square of the number of features."
    )
    reg_covar: PositiveFloat = Field(1e-3, description="Added to each variance, so that none collapses on a category.")
    n_init: int = Field(1, ge=1, le=100)
    max_iter: int = Field(100, ge=1, le=10_000)


class NeighbourParams(Options):
    n_neighbors: int = Field(12, ge=2, le=200)


class KernelParams(Options):
    kernel: Literal["rbf", "poly", "cosine", "linear"] = "rbf"
    gamma: PositiveFloat | None = Field(None, description="If null, one over the sum of the features' variances.")
    degree: int = Field(3, ge=1, le=10, description="For `poly`.")


class MdsParams(Options):
    max_iter: int = Field(100, ge=1, le=10_000)


class TsneParams(Options):
    perplexity: float = Field(30, ge=1, le=200, description="About how many neighbours each row keeps close.")
    max_iter: int = Field(750, ge=300, le=10_000)


class OutlierParams(Options):
    detector: Literal["neighbours", "local_outlier_factor", "isolation_forest"] = "neighbours"
    n_neighbors: int = Field(20, ge=1, le=200)
    contamination: float | None = Field(
        None, gt=0, le=0.5, description="The share of rows to flag. If null, those that stand out, and at most 5%."
    )


class RuleParams(Options):
    min_support: float = Field(0.01, gt=0, le=1, description="The share of baskets that an itemset must be in.")
    min_confidence: float = Field(0.5, ge=0, le=1)
    min_lift: float = Field(1, ge=0)
    max_length: int = Field(4, ge=2, le=8, description="The most items in an itemset or rule.")
    max_results: int = Field(1000, ge=1, le=10_000, description="The most itemsets, and the most rules, to list.")
    sort_by: Literal["correlation", "lift", "confidence", "support"] = "correlation"
    basket: str | None = Field(None, description="Rows that share this column's value are one basket.")
    separator: str | None = Field(None, min_length=1, max_length=8, description="Between the items within a cell.")
    pooled: bool | None = Field(
        None, description="Whether a value is the same item in any column. If null, for `item 1`, `item 2` and so on."
    )
    absences: bool | None = Field(
        None, description="Whether false or 0 is an item. If null, unless most columns are flags."
    )


@dataclass(frozen=True)
class Method:
    """`fit` is "module:function" in this package. It is fitted on `sample_rows` rows, or on up to `max_rows` if asked.

    `sparse` is whether it takes a sparse matrix, and `widest` the most columns that it is given.
    """

    family: Family
    summary: str
    fit: str
    params: type[Options]
    sample_rows: int
    max_rows: int | None = None
    sparse: bool = False
    widest: int | None = None

    def takes(self, kind: ColumnType) -> bool:
        return self.family != "rules" or kind is not ColumnType.IMAGE


METHODS: dict[MethodName, Method] = {
    "kmeans": Method(
        "clusters", "Round clusters about their means.", "clusterers:kmeans", KMeansParams, 20_000, sparse=True
    ),
    "hierarchical": Method(
        "clusters",
        "Merges the nearest clusters in turn, and draws the tree.",
        "clusterers:hierarchical",
        HierarchicalParams,
        4000,
        20_000,
    ),
    "mixture": Method(
        "clusters",
        "A mixture of Gaussians, for stretched clusters of unequal spread.",
        "clusterers:mixture",
        MixtureParams,
        5000,
        widest=NARROW,
    ),
    "spectral": Method(
        "clusters",
        "Cuts the graph of nearest neighbours, for clusters of any shape.",
        "clusterers:spectral",
        NeighbourParams,
        3000,
        10_000,
    ),
    "pca": Method(
        "maps", "The two straight directions of most variance.", "mappers:pca", NoParams, 100_000, sparse=True
    ),
    "kernel_pca": Method(
        "maps", "Principal components under a kernel.", "mappers:kernel_pca", KernelParams, 2000, 10_000
    ),
    "lle": Method(
        "maps",
        "Locally linear embedding: keeps each row's place among its neighbours.",
        "mappers:lle",
        NeighbourParams,
        2000,
        5000,
    ),
    "isomap": Method(
        "maps",
        "Keeps distances along the graph of nearest neighbours.",
        "mappers:isomap",
        NeighbourParams,
        2000,
        10_000,
    ),
    "mds": Method(
        "maps", "Multidimensional scaling: keeps all distances as well as it can.", "mappers:mds", MdsParams, 1000, 5000
    ),
    "tsne": Method(
        "maps",
        "Keeps neighbours together. Distances between groups mean little.",
        "mappers:tsne",
        TsneParams,
        2000,
        50_000,
        widest=NARROW,
    ),
    "outliers": Method(
        "outliers",
        "Rows unlike the others, and the columns that make them so.",
        "outliers:detect",
        OutlierParams,
        5000,
        200_000,
        sparse=True,
    ),
    "association_rules": Method(
        "rules", "Items that go together, as by Apriori.", "itemsets:frequent", RuleParams, 200_000, 2_000_000
    ),
}


@dataclass(frozen=True)
class ExploreMethod:
    """`params` has a JSON Schema for each parameter. `sample_rows` are fitted on, and up to `max_rows` if asked."""

    name: str
    family: Family
    summary: str
    params: dict[str, dict[str, JsonValue]]
    sample_rows: int
    max_rows: int | None


def describe() -> list[ExploreMethod]:
    return [
        ExploreMethod(
            name, it.family, it.summary, it.params.model_json_schema()["properties"], it.sample_rows, it.max_rows
        )
        for name, it in METHODS.items()
    ]


def params_of(plan: Plan) -> Any:
    """The method's own class of parameters, with its defaults filled in."""
    shape = METHODS[plan.method].params
    try:
        return shape.model_validate_json(json.dumps(plan.params), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
    name, allowed = str(first["loc"][0]), list(shape.model_fields)
    if name in allowed:
        code = "bad_parameter"
        message = f"{name} cannot be {plan.params[name]!r}: it {first['msg'].partition(' ')[2]}."
    else:
        hint = ELSEWHERE.get(name) or suggestion(name, allowed)
        code = "unknown_parameter"
        message = f"{plan.method} has no parameter {name!r}.{hint} Allowed: {', '.join(allowed) or 'none'}."
    raise Invalid.at(code, message, field=f"params.{name}")
