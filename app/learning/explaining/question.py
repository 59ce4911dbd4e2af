"""What a caller asks about some rows."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import Field, field_validator, model_validator

from app.learning.options import Options
from app.tables.columns import Label

MethodName = Literal["contributions", "surrogate", "rule", "counterfactual", "what_if", "similar"]
WITH_OPTIONS = ("rule", "counterfactual", "what_if", "similar")


class RuleOptions(Options):
    precision: float = Field(0.95, gt=0, le=1, description="How often the prediction should hold under the rule.")
    tolerance: float | None = Field(
        None, gt=0, description="How far a value may move and still hold; half the predictions' deviation if null."
    )


class CounterfactualOptions(Options):
    wanted: Label | Annotated[list[float], Field(min_length=2, max_length=2)] | None = Field(
        None, description="A class, by default the runner-up; or a value to reach or pass; or `[low, high]`."
    )
    keep: list[str] = Field([], description="Columns to leave alone.")


class WhatIfOptions(Options):
    column: str | None = Field(None, description="The column to vary; the most influential if null.")
    values: list[Label | None] | None = Field(
        None, min_length=1, max_length=1000, description="The values to try; typical ones if null."
    )


class SimilarOptions(Options):
    count: int = Field(5, ge=1, le=100)


class Question(Options):
    methods: list[MethodName] = Field(["contributions"], min_length=1)
    label: Label | None = Field(
        None, description="The class to explain; if null, the positive of two classes, or else the predicted one."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="For the methods that sample.")
    rule: RuleOptions = RuleOptions()
    counterfactual: CounterfactualOptions = CounterfactualOptions()
    what_if: WhatIfOptions = WhatIfOptions()
    similar: SimilarOptions = SimilarOptions()

    @field_validator("methods", mode="before")
    @classmethod
    def _listed_in_a_query(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @field_validator(*WITH_OPTIONS, mode="before")
    @classmethod
    def _json_in_a_query(cls, value: Any) -> Any:
        return orjson.loads(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _no_idle_options(self) -> Self:
        for name in WITH_OPTIONS:
            if name not in self.methods and getattr(self, name) != Question.model_fields[name].default:
                raise ValueError(f"`{name}` has options, but is not in `methods`")
        return self
