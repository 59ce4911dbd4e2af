"""The shapes of a version's report and of its learning curve."""

from typing import Literal

from pydantic import Field, JsonValue

from app.inference.tasks import TaskName
from app.learning.explaining.coverage import Coverage
from app.learning.reports.shapes import Finding, Interval, PoolEffect, Scorecard, Shape
from app.learning.results import Member, RowCounts, VersionMetrics
from app.notices import Notice
from app.tables.columns import Label


class ValidationPoint(Shape):
    value: JsonValue
    mean: float
    std_error: float | None
    train_mean: float | None


class ValidationCurve(Shape):
    """For each value of one parameter, the best candidate that had it."""

    parameter: str
    chosen: JsonValue
    points: list[ValidationPoint]


class LossCurve(Shape):
    """By iteration, as the estimator recorded them. For `mlp`, `validation` is a score: accuracy or r2."""

    train: list[float]
    validation: list[float]


class Components(Shape):
    explained_variance: list[float] = Field(description="Each component's share of the variance.")
    loadings: dict[str, list[float]] = Field(description="By feature, its weight in each component.")


class Term(Shape):
    name: str
    weight: float = Field(description="The change in the output for one more of this, in the column's own units.")
    effect: float = Field(description="The weight times the term's standard deviation, which compares across terms.")


class Equation(Shape):
    label: Label | None = Field(description="The class that this equation speaks for.")
    constant: float
    terms: list[Term] = Field(description="The largest effects first.")
    terms_left_out: int


class Coefficients(Shape):
    output: str = Field(description="What the constant and the weighted terms add up to.")
    equations: list[Equation]


class Estimate(Shape):
    name: str
    estimate: float = Field(description="The posterior mean, for one more of this in the column's own units.")
    interval: Interval = Field(description="95% posterior interval.")
    spread: float | None = Field(description="For the population: its standard deviation between groups, if it varies.")


class GroupLine(Shape):
    value: Label | None
    rows: int
    coefficients: list[Estimate] = Field(description="Those that vary; the others are the population's.")


class Pooling(Shape):
    group: str
    output: str = Field(description="What the constant and the weighted terms add up to.")
    noise: float = Field(description="The standard deviation of a row around its group's line.")
    population: list[Estimate] = Field(description="The constant, the terms that vary, then the largest effects.")
    groups: list[GroupLine] = Field(description="Those with the most rows first.")
    groups_left_out: int


class Dependency(Shape):
    parent: str
    child: str
    information: float = Field(description="What the two share once the class is known, in nats.")


class Network(Shape):
    """Every feature depends on the class; all but the root also on a parent."""

    root: str
    edges: list[Dependency] = Field(description="The strongest first.")


class Assumption(Shape):
    name: Literal[
        "linearity", "collinearity", "spread", "independence", "normality", "outliers", "leverage", "equal_covariances"
    ]
    holds: bool | None = Field(description="Null where the rows cannot tell.")
    message: str
    statistic: float | None = None
    p_value: float | None = None


class Branch(Shape):
    """A node of a decision tree, with the test that leads to it from its parent."""

    condition: str | None
    prediction: Label
    probability: float | None
    share: float = Field(description="The share of the training rows that come this way.")
    children: list[Branch]
    cut_short: bool = Field(description="The tree goes on below, deeper than a report shows.")


class Rule(Shape):
    conditions: list[str]
    prediction: Label
    probability: float | None
    share: float


class Tree(Shape):
    leaves: int
    rules: list[Rule] = Field(description="One for each leaf, those with the most rows first.")
    root: Branch = Field(description="The top of the tree.")


class SurfaceAxis(Shape):
    column: str
    grid: list[float]
    ticks: dict[str, float] | None = Field(description="Where the values lie, if they are not plain numbers.")
    points: list[float] = Field(description="The rows that are drawn.")


class Surface(Shape):
    """The model over a grid of its one or two inputs, with the first varying fastest."""

    axes: list[SurfaceAxis]
    classes: list[Label] | None
    predictions: list[float] = Field(description="A value, or a class's position.")
    probabilities: list[list[float]] | None = Field(description="With one input, a curve for each class.")
    actual: list[float]


class TargetCard(Shape):
    """The model of one among a version's several targets."""

    task: TaskName
    params: dict[str, JsonValue]
    preprocessing: dict[str, JsonValue]
    classes: list[Label] | None
    positive_label: Label | None
    threshold: float | None
    metric: str
    metrics: VersionMetrics
    rows: RowCounts
    members: list[Member]


class Report(Scorecard):
    algorithm: str
    scored_on: Literal["test", "cv", "train"] = Field(description="The most honest rows that the version has.")
    metrics_by_part: VersionMetrics
    diagnosis: Finding = Field(
        description="`overfits`, `underfits`, `outliers`, `leverage`, `fits_well`, `not_validated` or `by_target`."
    )
    targets: dict[str, TargetCard] | None = Field(None, description="With several; `target` gets one's full report.")
    validation_curves: list[ValidationCurve] = Field([])
    loss_curve: LossCurve | None = None
    out_of_bag_score: float | None = None
    components: Components | None = None
    coefficients: Coefficients | None = None
    assumptions: list[Assumption] = Field([])
    tree: Tree | None = None
    pooling: Pooling | None = None
    network: Network | None = None
    self_training: PoolEffect | None = None
    surface: Surface | None = None
    coverage: list[Coverage] = Field([], description="How often intervals or sets held on the test rows.")
    notices: list[Notice]


class LearningPoint(Shape):
    rows: int
    train: float | None
    validation: float | None
    std_error: float | None


class BiasVariance(Shape):
    """The squared error, of the value or of the probabilities, of fits on resampled rows, in its two parts."""

    bias_squared: float = Field(description="The error of the fits' average. It includes the noise in the labels.")
    variance: float = Field(description="How much the fits differ from their average.")
    fits: int


class LearningCurve(Shape):
    algorithm: str = Field(description="What was fitted: for a blend, its heaviest member.")
    metric: str
    points: list[LearningPoint]
    bias_variance: BiasVariance | None
    diagnosis: Finding
