"""Classifiers that model how each class's rows are spread."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from app.learning.catalogue.entry import (
    SCALED,
    Algorithm,
    Count,
    Diet,
    Fraction,
    Lesson,
    Params,
    Positive,
    Shape,
    Share,
    Softening,
    plain_fit,
    wanting,
)

# A 0/1 column that is constant within a class is far from any Gaussian.
FOR_GAUSSIANS = wanting(encode="target").over(SCALED)
# Far out in a tail, a Gaussian is too sure for any temperature.
FOR_TAILS: tuple[Softening, ...] = ("temperature", "mixing")
VARIANTS: dict[str, dict[str, Any]] = {
    "gaussian": {"space": {"var_smoothing": [1e-9, 1e-6, 0.001, 0.01, 0.1]}, "soften": FOR_TAILS},
    "multinomial": {
        "preprocessing": wanting(impute="median", scale="minmax", encode="onehot", text="counts"),
        "diet": Diet(sparse=True, negatives=False),
    },
    "bernoulli": {"preprocessing": wanting(encode="onehot", text="binary").over(SCALED), "diet": Diet(sparse=True)},
}


def _naive_bayes(distribution: str, var_smoothing: float = 0.001, binarize: float = 0, **counting: Any) -> Any:
    from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

    if distribution == "gaussian":
        return GaussianNB(var_smoothing=var_smoothing)
    return MultinomialNB(**counting) if distribution == "multinomial" else BernoulliNB(binarize=binarize, **counting)


def _naive_bayes_conflicts(params: Params) -> dict[str, object]:
    counts = ("multinomial", "bernoulli")
    users = {"var_smoothing": ("gaussian",), "alpha": counts, "fit_prior": counts, "binarize": ("bernoulli",)}
    return {
        f"`{name}` needs `distribution` to be {' or '.join(kinds)}.": name in params
        and params["distribution"] not in kinds
        for name, kinds in users.items()
    }


def _fit_lda(estimator: Any, lesson: Lesson) -> None:
    """Only the other solvers shrink. Where no class has two different rows, there is no spread to estimate."""
    if estimator.solver == "svd" and estimator.shrinkage is not None:
        estimator.set_params(solver="lsqr")
    y = lesson.y.astype(np.int64)
    firsts = lesson.matrix[np.unique(y, return_index=True)[1]]
    if np.array_equal(lesson.matrix, firsts[y]):
        blur = np.random.default_rng(0).normal(0, 0.01, lesson.matrix.shape)
        lesson = replace(lesson, matrix=np.vstack([lesson.matrix + blur, lesson.matrix - blur]), y=np.tile(y, 2))
    plain_fit(estimator, lesson)


def _covariance_bytes(params: dict[str, Any], shape: Shape) -> float:
    return float(32 * params.get("n_components", 1) * shape.outputs * shape.columns**2)


ENTRIES = (
    Algorithm(
        "lda",
        "Linear discriminant analysis: Gaussian classes that share one covariance.",
        {"classification": "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"},
        SCALED,
        params={"solver": Literal["svd", "lsqr"], "shrinkage": Literal["auto"] | Fraction | None, "tol": Positive},
        space={"shrinkage": [None, "auto", 0.1, 0.5, 0.9]},
        diet=Diet(weights=False),
        fit=_fit_lda,
    ),
    Algorithm(
        "qda",
        "Quadratic discriminant analysis: Gaussian classes, each with its own covariance.",
        {"classification": "app.learning.estimators.gaussians:Quadratic"},
        FOR_GAUSSIANS,
        params={"reg_param": Fraction},
        defaults={"reg_param": 0.01},
        space={"reg_param": [0.0001, 0.001, 0.01, 0.1, 0.5, 0.9]},
        simpler={"reg_param": +1},
        soften=FOR_TAILS,
        memory=_covariance_bytes,
    ),
    Algorithm(
        "naive_bayes",
        "Takes columns as independent within a class: Gaussian for measurements, multinomial or Bernoulli for words.",
        {"classification": _naive_bayes},
        FOR_GAUSSIANS,
        params={
            "distribution": Literal["gaussian", "multinomial", "bernoulli"],
            "var_smoothing": Annotated[Share, Field(description="For `gaussian`; 0.001 if left out.")],
            "alpha": Positive,
            "fit_prior": bool,
            "binarize": float,
        },
        defaults={"distribution": "gaussian"},
        space=VARIANTS["gaussian"]["space"],
        simpler={"alpha": +1, "var_smoothing": +1},
        variant=lambda params: {"space": {"alpha": [0.01, 0.1, 0.3, 1, 3]}} | VARIANTS[str(params["distribution"])],
        soften=("temperature",),
        conflicts=_naive_bayes_conflicts,
    ),
    Algorithm(
        "gaussian_mixture",
        "One mixture of Gaussians for each class.",
        {"classification": "app.learning.estimators.gaussians:Mixtures"},
        FOR_GAUSSIANS,
        params={
            "n_components": Annotated[int, Field(ge=1, le=100)],
            "covariance_type": Literal["full", "tied", "diag", "spherical"],
            "reg_covar": Positive,
            "max_iter": Count,
            "n_init": Annotated[int, Field(ge=1, le=100)],
        },
        defaults={"n_components": 2, "reg_covar": 0.01},
        space={"n_components": [1, 2, 4], "covariance_type": ["full", "diag"], "reg_covar": [0.01, 0.1]},
        simpler={"n_components": -1, "reg_covar": +1},
        soften=FOR_TAILS,
        memory=_covariance_bytes,
        diet=Diet(weights=False),
    ),
)
