"""The shapes of explanations."""

from typing import Literal

from pydantic import BaseModel, Field

from app.learning.reports.shapes import Shape
from app.notices import Notice
from app.tables.columns import Label

Scale = Literal["target", "probability", "log_odds", "class_score"]
Operator = Literal[">", "<=", "=", "is missing", "has the word"]


class SurrogateTerm(Shape):
    column: str
    word: str | None
    per: Literal["unit", "day", "presence"] = Field(description="`presence` is of the row's own value, or the word.")
    weight: float
    effect: float = Field(description="The weight times the term's deviation near the row; it compares across terms.")


class Surrogate(Shape):
    """A linear fit to the value, or to the probability of `label`, near the row."""

    output: float = Field(description="What the fit gives at the row itself.")
    r2: float | None = Field(description="How well it follows the model; null where the model is flat.")
    terms: list[SurrogateTerm] = Field(description="The largest effects first.")


class RuleCondition(Shape):
    column: str
    operator: Operator
    value: Label | None


class Anchor(Shape):
    """Conditions that the row meets, and under which the prediction holds whatever the other columns are."""

    text: str
    conditions: list[RuleCondition]
    between: tuple[float, float] | None = Field(description="For a value: the range that counts as holding.")
    precision: float = Field(description="How often it held on training rows that were made to meet the conditions.")
    coverage: float = Field(description="The share of training rows that meet them; 0 for fewer than five rows.")
    found: bool = Field(description="Whether the precision is as high as was asked.")


class Counterfactual(Shape):
    found: bool
    changes: dict[str, Label | None] = Field(description="The new value of each column that changes.")
    prediction: Label | None = Field(description="For the changed row.")
    probability: float | None = Field(description="Of the wanted class, for the changed row.")


class WhatIf(Shape):
    column: str
    values: list[Label | None]
    predictions: list[Label]
    probabilities: list[float] | None = Field(description="Of `label`.")


class Neighbour(Shape):
    row: dict[str, Label | None]
    outcome: Label
    prediction: Label
    distance: float = Field(description="From 0, for the same row, to 1.")


class Similar(Shape):
    neighbours: list[Neighbour] = Field(description="The nearest first.")
    searched: int = Field(description="The training rows that the version keeps.")


class Explanation(BaseModel):
    """Of one row. Fields that were not asked for, or do not apply, are left out."""

    label: Label | None = Field(None, description="The class that is explained.")
    base: float | None = Field(None, description="The output for an average row.")
    contributions: dict[str, float] | None = Field(None, description="By column, the largest first.")
    words: dict[str, dict[str, float]] | None = Field(None, description="By text column, its words' parts.")
    regions: dict[str, list[list[float]]] | None = Field(
        None, description="By image column, the parts of a grid of its regions, from the top left."
    )
    output: float | None = Field(None, description="`base` plus the contributions.")
    scale: Scale | None = None
    exact: bool | None = Field(None, description="False where the contributions were estimated by sampling.")
    surrogate: Surrogate | None = None
    rule: Anchor | None = None
    counterfactual: Counterfactual | None = None
    what_if: WhatIf | None = None
    similar: Similar | None = None


class ColumnImportance(Shape):
    column: str
    importance: float | None = Field(description="How much worse the metric gets when the column is shuffled.")
    std: float | None = Field(description="Its deviation over the shuffles.")


class Importance(Shape):
    metric: str
    score: float | None = Field(description="With nothing shuffled.")
    scored_on: Literal["test", "train"]
    rows: int
    repeats: int
    importance: list[ColumnImportance] = Field(description="The most important first.")
    notices: list[Notice]


class EffectCurve(Shape):
    label: Label | None = Field(description="The class whose probability this is.")
    partial_dependence: list[float] = Field(description="The mean output with the column set to each value.")
    ale: list[float] | None = Field(description="Accumulated local effects, centred; null if values have no order.")


class Effect(Shape):
    column: str
    values: list[Label | None]
    curves: list[EffectCurve]


class Effects(Shape):
    target: str
    scale: Literal["target", "probability"]
    effects: list[Effect]
