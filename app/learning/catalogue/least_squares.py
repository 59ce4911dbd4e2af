"""The reference model, and linear models that only regress."""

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
    NonNegative,
    Params,
    Positive,
    Space,
    Sweep,
    either,
    plain_fit,
    wanting,
)
from app.learning.catalogue.sweeps import warm_path

ALPHA_BY_SPREAD = 0.005
ITERATIVE = {"fit_intercept": bool, "max_iter": Count, "tol": Positive}
COORDINATE_DESCENT = {
    "alpha": Annotated[NonNegative | None, Field(description="If null, 0.005 of the target's standard deviation.")],
    "positive": bool,
    "selection": Literal["cyclic", "random"],
    **ITERATIVE,
}
GAMMA_PRIORS = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), NonNegative)
ALPHAS: Space = {"alpha": [0.0001, 0.001, 0.01, 0.1, 1, 10, 100]}
FEW_TERMS: Space = {"n_nonzero_coefs": [1, 2, 5, 10, 20, 50, 100]}
BY_SPREAD: Params = {"alpha": None}


def _fit_coordinate_descent(estimator: Any, lesson: Lesson) -> None:
    """The library's alpha of 1 is in the target's units, and leaves no weight at all where those are small."""
    if estimator.alpha is None:
        spread = float(lesson.y.std()) or 1.0
        estimator.set_params(alpha=ALPHA_BY_SPREAD * spread)
        if estimator.l1_ratio < 1:  # The L2 part must not grow with the units.
            l1, l2 = estimator.l1_ratio * estimator.alpha, (1 - estimator.l1_ratio) * ALPHA_BY_SPREAD
            estimator.set_params(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2))
    plain_fit(estimator, lesson)


def _fit_few_terms(estimator: Any, lesson: Lesson) -> None:
    """Terms beyond the matrix's rank, which one-hot columns lower, would get weights that are only rounding error."""

    rank = max(1, int(np.linalg.matrix_rank(np.atleast_2d(np.cov(lesson.matrix.T)), hermitian=True)))
    usual = max(min(rank, 10), rank // 2)
    plain_fit(estimator.set_params(n_nonzero_coefs=min(estimator.n_nonzero_coefs or usual, rank)), lesson)


def _regressor(name: str) -> dict[Any, Any]:
    return {"regression": f"sklearn.linear_model:{name}"}


TERMS = {
    "n_nonzero_coefs": Annotated[Count | None, Field(description="If null, half of the columns and at least 10.")],
    "fit_intercept": bool,
}
ENTRIES = (
    Algorithm(
        "baseline",
        "Always predicts the training mean or class shares.",
        either("sklearn.dummy", "Dummy"),
        wanting(polynomial_degree=0, encode="ordinal"),
        diet=Diet(gaps=True),
    ),
    Algorithm(
        "linear_regression",
        "Ordinary least squares.",
        _regressor("LinearRegression"),
        SCALED,
        params={"fit_intercept": bool, "positive": bool},
        space={"preprocessing.polynomial_degree": [1, 2]},
    ),
    Algorithm(
        "lasso",
        "Least squares with an L1 penalty, which sets some weights to zero.",
        _regressor("Lasso"),
        SCALED,
        params=COORDINATE_DESCENT,
        defaults=BY_SPREAD,
        space=ALPHAS,
        simpler={"alpha": +1},
        diet=Diet(sparse=True),
        fit=_fit_coordinate_descent,
        sweep=Sweep("alpha", warm_path),
    ),
    Algorithm(
        "elastic_net",
        "Least squares with both an L1 and an L2 penalty.",
        _regressor("ElasticNet"),
        SCALED,
        params={**COORDINATE_DESCENT, "l1_ratio": Fraction},
        defaults=BY_SPREAD,
        space={**ALPHAS, "l1_ratio": [0.1, 0.5, 0.9]},
        simpler={"alpha": +1, "l1_ratio": +1},
        diet=Diet(sparse=True),
        fit=_fit_coordinate_descent,
        sweep=Sweep("alpha", warm_path),
    ),
    Algorithm(
        "lars",
        "Least-angle regression, stopped at a number of terms.",
        _regressor("Lars"),
        SCALED,
        params=TERMS,
        defaults={"n_nonzero_coefs": None},
        space=FEW_TERMS,
        simpler={"n_nonzero_coefs": -1},
        diet=Diet(weights=False, standard_target=True),
        fit=_fit_few_terms,
    ),
    Algorithm(
        "omp",
        "Orthogonal matching pursuit: least squares on a few greedily chosen terms.",
        _regressor("OrthogonalMatchingPursuit"),
        SCALED,
        params=TERMS,
        space=FEW_TERMS,
        simpler={"n_nonzero_coefs": -1},
        diet=Diet(weights=False, standard_target=True),
        fit=_fit_few_terms,
    ),
    Algorithm(
        "huber",
        "A linear fit that outlying targets hardly move.",
        _regressor("HuberRegressor"),
        SCALED,
        params={"epsilon": Annotated[float, Field(ge=1)], "alpha": NonNegative, **ITERATIVE},
        defaults={"max_iter": 1000},
        space={"epsilon": [1.1, 1.35, 2], "alpha": [0.0001, 0.1, 10]},
        simpler={"alpha": +1},
        diet=Diet(standard_target=True),
    ),
    Algorithm(
        "bayesian_ridge",
        "Ridge regression that estimates its own penalty.",
        _regressor("BayesianRidge"),
        SCALED,
        params={**GAMMA_PRIORS, **ITERATIVE},
        space={"lambda_1": [1e-6, 0.01, 1], "lambda_2": [1e-6, 0.01, 1]},
        diet=Diet(standard_target=True),
    ),
    Algorithm(
        "ard",
        "Bayesian regression with a penalty for each weight, which prunes irrelevant ones.",
        _regressor("ARDRegression"),
        SCALED,
        params={"threshold_lambda": Positive, **GAMMA_PRIORS, **ITERATIVE},
        space={"threshold_lambda": [100, 10_000, 1_000_000]},
        simpler={"threshold_lambda": -1},
        diet=Diet(weights=False, standard_target=True),
    ),
    Algorithm(
        "poisson",
        "Log-linear regression for counts and other targets that are never negative.",
        _regressor("PoissonRegressor"),
        SCALED,
        params={"alpha": NonNegative, "solver": Literal["lbfgs", "newton-cholesky"], **ITERATIVE},
        defaults={"alpha": 0.001, "solver": "newton-cholesky"},
        space=ALPHAS,
        simpler={"alpha": +1},
        sweep=Sweep("alpha", warm_path),
    ),
)
