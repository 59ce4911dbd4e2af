"""What a caller asks of an exploration. The same plan on the same table gives the same findings."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from app.learning.options import Options, Preprocessing

MOST_CLUSTERS = 50
USUAL_KS = range(2, 11)

MethodName = Literal[
    "kmeans",
    "hierarchical",
    "mixture",
    "spectral",
    "pca",
    "kernel_pca",
    "lle",
    "isomap",
    "mds",
    "tsne",
    "outliers",
    "association_rules",
]
K = Annotated[StrictInt, Field(ge=1, le=MOST_CLUSTERS)]


class KRange(Options):
    """Both ends are tried."""

    low: K
    high: K

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("`low` cannot be above `high`")
        return self


class Plan(Options):
    method: MethodName = Field(description="`GET /explore/methods` describes each.")
    k: K | Annotated[list[K], Field(min_length=1, max_length=MOST_CLUSTERS)] | KRange | None = Field(
        None, description="For clusters: how many, or the counts to choose among. If null, 2 to 10."
    )
    against: str | None = Field(
        None, description="A column of known groups, to score clusters against or colour a map by. It is no feature."
    )
    params: dict[str, JsonValue] = Field(default_factory=dict, description="The method's parameters.")
    preprocessing: Preprocessing = Field(default_factory=Preprocessing, description="Steps that need no target.")
    features: list[str] | None = Field(None, min_length=1, description="Exactly the columns to use.")
    ignore: list[str] = Field(default_factory=list, description="Columns not to use.")
    sample_rows: int | None = Field(None, ge=10, description="The most rows to fit on; if null, the method's own.")
    time_budget_seconds: float | None = Field(None, gt=0, le=604_800, description="The job fails when it has passed.")
    seed: int = Field(0, ge=0, lt=2**31)

    @field_validator("k", mode="wrap")
    @classmethod
    def _in_one_message(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError as error:
            forms = 'a list of them, or a range such as {"low": 2, "high": 10}'
            raise ValueError(f"It must be a whole number from 1 to {MOST_CLUSTERS}, {forms}") from error

    @property
    def ks(self) -> list[int]:
        if isinstance(self.k, KRange):
            return list(range(self.k.low, self.k.high + 1))
        return [self.k] if isinstance(self.k, int) else sorted(set(self.k or USUAL_KS))

    @property
    def embeds(self) -> bool:
        return self.preprocessing.text is not None and self.preprocessing.text.method == "embedding"

    def feature_names(self, names: list[str]) -> list[str]:
        """Before ids and constants are left out."""
        spared = {*self.ignore, self.against}
        return [name for name in dict.fromkeys(self.features or names) if name not in spared]
