"""Models that predict from likeness to stored rows."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.learning.catalogue.entry import (
    SCALED,
    Algorithm,
    Count,
    Diet,
    Lesson,
    NonNegative,
    Positive,
    both,
    either,
    plain_fit,
)

KERNEL = {
    "kernel": Literal["rbf", "linear", "poly", "sigmoid"],
    "degree": Annotated[int, Field(ge=1, le=20)],
    "coef0": float,
}


def _fit_neighbours(estimator: Any, lesson: Lesson) -> None:
    plain_fit(estimator.set_params(n_neighbors=min(estimator.n_neighbors, len(lesson.y))), lesson)


ENTRIES = (
    Algorithm(
        "svm",
        "A support vector machine with a linear, RBF, polynomial or sigmoid kernel.",
        {"classification": "sklearn.svm:SVC", "regression": "sklearn.svm:SVR"},
        SCALED,
        params={
            "C": Positive,
            **KERNEL,
            "gamma": Literal["scale", "auto"] | Positive,
            "tol": Positive,
            "max_iter": Literal[-1] | Annotated[int, Field(ge=1, le=2**31 - 1)],
        },
        task_params={"regression": {"epsilon": NonNegative}},
        space={"C": [0.1, 1, 10, 100], "gamma": ["scale", 0.01, 0.1]},
        simpler={"C": -1, "degree": -1},
        diet=Diet(standard_target=True),
        calibrate=True,
        max_rows=50_000,
    ),
    Algorithm(
        "kernel_ridge",
        "Ridge regression in a kernel's space.",
        {"regression": "sklearn.kernel_ridge:KernelRidge"},
        SCALED,
        params={"alpha": Positive, **KERNEL, "gamma": Positive | None},
        defaults={"kernel": "rbf"},
        space={"alpha": [0.01, 0.1, 1, 10], "gamma": [None, 0.01, 0.1]},
        simpler={"alpha": +1, "degree": -1},
        diet=Diet(standard_target=True),
        memory=lambda params, shape: 24 * shape.rows**2,
        max_rows=15_000,
    ),
    Algorithm(
        "gaussian_process",
        "A Gaussian process, whose kernel's size, reach and noise are fitted by marginal likelihood.",
        both("app.learning.estimators.processes:Process"),
        SCALED,
        params={
            "kernel": Literal["rbf", "matern", "rational_quadratic", "dot_product"],
            "length_scale": Annotated[Positive | None, Field(description="Where the fit starts.")],
            "optimizer": Annotated[
                Literal["fmin_l_bfgs_b"] | None, Field(description="Null keeps the kernel as given.")
            ],
            "n_restarts_optimizer": Annotated[int, Field(ge=0, le=20)],
        },
        task_params={"regression": {"noise_level": Positive}},
        defaults={"kernel": "rbf"},
        space={"kernel": ["rbf", "matern", "rational_quadratic"]},
        diet=Diet(weights=False, standard_target=True),
        memory=lambda params, shape: (80 + 8 * shape.outputs) * shape.rows**2,
        max_rows=4000,
    ),
    Algorithm(
        "knn",
        "The vote or mean of the nearest training rows.",
        either("sklearn.neighbors", "KNeighbors"),
        SCALED,
        params={
            "n_neighbors": Count,
            "weights": Literal["uniform", "distance"],
            "metric": Literal["minkowski", "euclidean", "manhattan", "chebyshev", "cosine"],
            "p": Annotated[float, Field(ge=1, le=100)],
        },
        space={"n_neighbors": [3, 5, 11, 25, 51], "weights": ["uniform", "distance"]},
        simpler={"n_neighbors": +1},
        diet=Diet(weights=False),
        fit=_fit_neighbours,
        soften=("mixing",),
    ),
)
