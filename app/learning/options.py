"""Preprocessing as a caller asks for it. An option left null gets what suits the algorithm."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, PositiveFloat, model_validator

SPARSE_TERMS, DENSE_TERMS = 100_000, 300  # Where `max_terms` is null.


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


ImputeMethod = Literal["median", "mean", "most_frequent", "constant", "drop_rows", "none"]
ScaleMethod = Literal["standard", "minmax", "robust", "quantile", "none"]
EncodeMethod = Literal["onehot", "ordinal", "target", "mixed", "native"]
TextMethod = Literal["tfidf", "counts", "binary", "embedding"]
OutlierMethod = Literal["clip", "drop_rows"]
SelectMethod = Literal["variance", "correlation", "univariate", "stepwise", "l1", "importance"]
ReduceMethod = Literal["pca", "kernel_pca", "svd", "lda", "cca", "nystroem"]


class Impute(Options):
    method: ImputeMethod = Field("median", description="`none` leaves gaps, for algorithms that take them.")
    value: float = Field(0, description="For `constant`.")
    indicators: bool = Field(True, description="Add a 0/1 column for each column with gaps.")


class Scale(Options):
    method: ScaleMethod = "standard"


class Encode(Options):
    method: EncodeMethod = Field(
        "onehot",
        description="`mixed` is `onehot`, or `target` for columns with more than `max_levels`. "
        "`native` hands categories to an algorithm that splits on them.",
    )
    max_levels: int = Field(100, ge=1, le=10_000, description="The commonest levels that get a column of their own.")
    drop_first: bool = Field(False, description="The commonest level gets no column, so the others compare with it.")


class Text(Options):
    method: TextMethod = "tfidf"
    unit: Literal["word", "character"] = "word"
    ngrams: tuple[int, int] = Field(
        (1, 2), description="The shortest and longest run of units; one number for 1 to it."
    )
    stop_words: Literal["english"] | tuple[str, ...] = ()
    max_terms: int | None = Field(
        None, ge=1, le=1_000_000, description="If null: 100,000 for algorithms that take sparse input, else 300."
    )

    @model_validator(mode="before")
    @classmethod
    def _longest_alone(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(given.get("ngrams"), int):
            return given | {"ngrams": (1, given["ngrams"])}
        return given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 1 <= self.ngrams[0] <= self.ngrams[1] <= 8:
            raise ValueError("`ngrams` must be [shortest, longest], from 1 to 8")
        if self.method == "embedding" and self.model_dump(exclude_defaults=True).keys() - {"method"}:
            raise ValueError("`embedding` has no settings: the operator chooses its model")
        return self


class Outliers(Options):
    method: OutlierMethod = "clip"
    factor: PositiveFloat = Field(3, description="Interquartile ranges beyond the quartiles at which outliers begin.")


class Select(Options):
    method: SelectMethod = "univariate"
    k: int | None = Field(None, ge=1, description="Columns to keep; if null, the method's own rule.")
    threshold: float | None = Field(
        None, ge=0, description="`variance`: the least to exceed (0). `correlation`: the most between two kept (0.95)."
    )


class Reduce(Options):
    method: ReduceMethod = "pca"
    n_components: Annotated[int, Field(ge=1, le=10_000)] | Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="A count or, for `pca`, a share of the variance."
    )
    solver: Literal["auto", "full", "randomized", "incremental"] = Field("auto", description="For `pca`.")
    kernel: Literal["rbf", "poly", "sigmoid", "cosine", "linear"] = Field(
        "rbf", description="For `kernel_pca` and `nystroem`."
    )
    gamma: PositiveFloat | None = None

    @model_validator(mode="after")
    def _share_needs_pca(self) -> Self:
        if isinstance(self.n_components, float) and self.method != "pca":
            raise ValueError("only `pca` takes a share of variance as `n_components`")
        return self


def _or_named(spellings: object) -> BeforeValidator:
    return BeforeValidator(lambda given: {"method": given} if isinstance(given, str) else given, spellings)


class Preprocessing(Options):
    """Every step is fitted inside the fold. A step is named alone, or given as an object with `method`."""

    impute: Annotated[Impute | None, _or_named(ImputeMethod | Impute | None)] = None
    scale: Annotated[Scale | None, _or_named(ScaleMethod | Scale | None)] = None
    encode: Annotated[Encode | None, _or_named(EncodeMethod | Encode | None)] = None
    text: Annotated[Text | None, _or_named(TextMethod | Text | None)] = None
    log: tuple[str, ...] | None = Field(None, description="Number columns to take as sign(x) * log(1 + |x|).")
    log_target: bool | None = Field(None, description="Fit on the target's log; predictions keep its own units.")
    outliers: Annotated[Outliers | None, _or_named(OutlierMethod | Outliers | None)] = None
    polynomial_degree: int | None = Field(None, ge=0, le=30, description="Powers and interactions of number columns.")
    ramps: int | None = Field(None, ge=0, le=64, description="Add so many linear pieces of each number, by quantile.")
    arithmetic: int | None = Field(
        None, ge=0, le=100, description="Add the best so many sums, differences, products and ratios of two numbers."
    )
    value_means: bool | None = Field(None, description="Also target-encode numbers that repeat, as codes do.")
    select: Annotated[Select | None, _or_named(SelectMethod | Select | None)] = None
    reduce: Annotated[Reduce | None, _or_named(ReduceMethod | Reduce | None)] = None
    class_weight: Literal["balanced"] | dict[str, PositiveFloat] | None = None
    sample_weight: str | None = Field(None, description="A column of weights for fitting. Scores are unweighted.")

    def over(self, defaults: Self) -> Self:
        return defaults.model_copy(update={name: value for name, value in self if value is not None})

    def shown(self) -> dict[str, JsonValue]:
        """The options that are set, each as briefly as a request could give it."""
        shown = self.model_dump(mode="json", exclude_defaults=True)
        for name, step in self:
            if isinstance(step, Options):
                settings = {"method": dict(step)["method"]} | shown[name]
                shown[name] = settings if len(settings) > 1 else settings["method"]
        return shown


def names_embedding(options: object, key: str = "") -> bool:
    """Whether a recipe's JSON asks for it anywhere: in its own options, a member's, or a search space."""
    if isinstance(options, dict):
        return any(names_embedding(value, name) for name, value in options.items())
    if isinstance(options, list):
        return any(names_embedding(item, key) for item in options)
    return options == "embedding" and key.rpartition(".")[2] in ("text", "method")
