"""Reference and linear models."""

from typing import Literal

from app.learning.catalogue.entry import (
    SCALED,
    Algorithm,
    Count,
    Diet,
    Fraction,
    NonNegative,
    Positive,
    Sweep,
    either,
    wanting,
)
from app.learning.catalogue.sweeps import warm_path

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
        {"regression": "sklearn.linear_model:LinearRegression"},
        SCALED,
        params={"fit_intercept": bool, "positive": bool},
        space={"preprocessing.polynomial_degree": [1, 2]},
    ),
    Algorithm(
        "ridge",
        "Least squares with an L2 penalty.",
        {"classification": "sklearn.linear_model:RidgeClassifier", "regression": "sklearn.linear_model:Ridge"},
        SCALED,
        params={"alpha": NonNegative, "fit_intercept": bool},
        space={"alpha": [0.01, 0.1, 1, 10, 100, 1000]},
        simpler={"alpha": +1},
        diet=Diet(sparse=True),
        calibrate=True,
    ),
    Algorithm(
        "logistic_regression",
        "Logistic or softmax regression with an L2 penalty, an L1 penalty, or both.",
        {"classification": "sklearn.linear_model:LogisticRegression"},
        SCALED,
        params={
            "C": Positive,
            "l1_ratio": Fraction,
            "solver": Literal["lbfgs", "newton-cholesky", "saga"],
            "max_iter": Count,
            "tol": Positive,
            "fit_intercept": bool,
        },
        defaults={"max_iter": 1000},
        space={"C": [0.001, 0.01, 0.1, 1, 10, 100]},
        simpler={"C": -1},
        diet=Diet(sparse=True),
        sweep=Sweep("C", warm_path),
    ),
)
