"""What an exploration finds. It is sent and stored as it is. Rows count from 0, in the dataset's order."""

from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from app.notices import Notice
from app.tables.columns import Label
from app.tables.summary import Frequency

LONGEST_TEXT = 200


class Part(BaseModel):
    model_config = ConfigDict(frozen=True)


def optional(description: str) -> Any:
    """A field that is left out where it does not apply."""
    return Field(None, exclude_if=lambda value: value is None, description=description)


def brief(value: Label | None) -> Label | None:
    return value[: LONGEST_TEXT - 1] + "…" if isinstance(value, str) and len(value) > LONGEST_TEXT else value


def written(value: Label | None) -> str:
    return "missing" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class ScoresAtK(Part):
    """Measured on the rows that were fitted on."""

    k: int
    inertia: float = Field(description="The error: the sum of squared distances to the clusters' means.")
    silhouette: float | None = Field(description="From -1 to 1, on up to 3,000 rows; null for one cluster.")
    rand: float | None = Field(description="The share of pairs of rows on which the clusters and `against` agree.")
    adjusted_rand: float | None = Field(description="The same, scaled so that chance is 0.")
    bic: float | None = optional("For `mixture`; lower is better.")


class ClusterTrait(Part):
    column: str
    kind: Literal["high", "low", "value", "missing"]
    value: Label | None = Field(description="The cluster's mean; or, for `value`, what it has more often than others.")
    share: float | None = Field(description="For `value` and `missing`: of the cluster's rows.")
    overall: Label | None = Field(description="The same mean or share, over all rows.")
    strength: float = Field(description="How far apart the two are, in standard deviations.")


class Cluster(Part):
    cluster: int = Field(description="Its label. The largest is 0.")
    rows: int
    share: float
    description: str
    traits: list[ClusterTrait] = Field(description="What sets it apart most, strongest first.")
    words: list[str] = Field(description="Those that its texts use most beyond the others'.")
    typical_rows: list[int] = Field(description="Those nearest to its mean.")
    against: list[Frequency] | None = optional("Its commonest values of the column `against`.")


class PrincipalComponent(Part):
    explained_variance: float = Field(description="As a share of the whole.")
    loadings: dict[str, float] = Field(description="The heaviest weights, by feature.")


class OddCell(Part):
    column: str
    value: Label | None
    nearby: Label | None = Field(description="The median or commonest value of the nearest rows; null for a text.")
    share: float = Field(description="Of the squared distance to those rows.")


class OddRow(Part):
    row: int
    id: Label | None = Field(description="The row's cell in a column that was left out as an id, such as `file`.")
    score: float
    outlier: bool
    reasons: list[OddCell]


class Itemset(Part):
    items: list[str]
    count: int
    support: float


class AssociationRule(Part):
    antecedent: list[str]
    consequent: list[str]
    count: int
    support: float = Field(description="The share of baskets with both sides.")
    confidence: float = Field(description="The share with the consequent, of those with the antecedent.")
    lift: float = Field(description="The confidence, over the consequent's share of all baskets.")
    correlation: float = Field(description="Between the two sides (phi). Unlike lift, it does not favour the rare.")
    redundant: bool = Field(description="Whether a part of the antecedent gives as much confidence.")


class Findings(Part):
    """Fields that do not apply to the method are left out."""

    method: str
    rows: int
    fitted_rows: int = Field(description="Fewer than `rows` if a sample was fitted on.")
    columns: list[str] = Field(description="Those that were used.")
    against: str | None = optional("The column of known groups.")
    k: int | None = optional("The number of clusters: the best by silhouette or, for `mixture`, by BIC.")
    by_k: list[ScoresAtK] | None = optional("Every number of clusters that was tried.")
    clusters: list[Cluster] | None = optional("Largest first.")
    trustworthiness: float | None = optional(
        "How far neighbours on the map are true neighbours: 0.5 by chance, at most 1."
    )
    components: list[PrincipalComponent] | None = optional("For `pca`: the first ten. The map has the first two.")
    threshold: float | None = optional("The score above which a row is an outlier.")
    outlier_count: int | None = optional("The rows above `threshold`.")
    outliers: list[OddRow] | None = optional("The oddest rows first, whether or not they pass `threshold`.")
    baskets: int | None = optional("What supports are shares of.")
    itemset_count: int | None = optional("The frequent itemsets that were found, listed or not.")
    rule_count: int | None = optional("The rules that were found, listed or not.")
    itemsets: list[Itemset] | None = optional("Commonest first.")
    rules: list[AssociationRule] | None = optional("By `params.sort_by`, the redundant ones last.")


class MapPoints(Part):
    """Up to 2,000 rows, on the method's map or else on their first two principal components."""

    rows: list[int]
    x: list[float]
    y: list[float]
    colour_by: str | None
    colours: list[Label | None] | None


class SortedDistances(Part):
    """Between up to 120 rows, in the order of their clusters."""

    rows: list[int]
    clusters: list[int]
    matrix: list[list[float]]


class MergeTree(Part):
    """The last merges of `hierarchical`. Each is a line through four corners; leaf i stands at x = i."""

    x: list[list[float]]
    heights: list[list[float]]
    leaf_rows: list[int]
    cut: float | None = Field(description="A height that leaves `k` clusters.")


class ExplorationCharts(Part):
    """What the plots are drawn from, beside the findings."""

    points: MapPoints | None = optional("For the plot `map`.")
    distances: SortedDistances | None = optional("For the plot `distances`.")
    tree: MergeTree | None = optional("For the plot `dendrogram`.")
    scores: list[tuple[int, float]] | None = optional("Outlier scores by rank, for the plot `scores`.")


class Charted(Findings):
    charts: ExplorationCharts


@dataclass(frozen=True)
class Found:
    """`findings` are the fields of `Findings` that a family fills. `per_row` has a value for every row of the table."""

    findings: dict[str, object]
    charts: ExplorationCharts = field(default_factory=ExplorationCharts)
    per_row: dict[str, NDArray[Any]] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
