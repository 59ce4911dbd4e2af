"""Linear and additive models that classify, most of which also regress."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.learning.catalogue.entry import (
    SCALED,
    Algorithm,
    Count,
    Diet,
    Fraction,
    HeldOut,
    Lesson,
    NonNegative,
    Params,
    Positive,
    Sweep,
    both,
    plain_fit,
)
from app.learning.catalogue.least_squares import ITERATIVE
from app.learning.catalogue.sweeps import MOST_NEWTON_WEIGHTS, logistic_path

Penalty = Literal["l2", "l1", "elasticnet"] | None
L1_RATIOS = {"l2": 0.0, "l1": 1.0}
EARLY_STOPPING = {"early_stopping": bool, "validation_fraction": HeldOut, "n_iter_no_change": Count}


def _l1_ratio(params: Params) -> Any:
    penalty = params.get("penalty", "elasticnet" if "l1_ratio" in params else "l2")
    return params.get("l1_ratio", 0.5) if penalty == "elasticnet" else L1_RATIOS.get(str(penalty), 0.0)


def _logistic(**params: Any) -> Any:
    """The library has given up `penalty` and `C` for `l1_ratio` and `alpha`."""
    from sklearn.linear_model import LogisticRegression

    params["l1_ratio"] = _l1_ratio(params)
    alpha = 1 / params.pop("C", 1)
    return LogisticRegression(alpha=0 if params.pop("penalty", "") in (None, "none") else alpha, **params)


def _fit_logistic(estimator: Any, lesson: Lesson) -> None:
    """Newton's method needs a few passes where L-BFGS needs hundreds, but each costs the square of the weights."""
    rows, columns = lesson.matrix.shape
    weights = columns * (lesson.classes if lesson.classes > 2 else 1)
    if estimator.solver == "auto" or (estimator.solver == "liblinear" and lesson.classes > 2):
        smooth = "newton-cholesky" if weights <= min(rows, MOST_NEWTON_WEIGHTS) else "lbfgs"
        estimator.set_params(solver="saga" if estimator.l1_ratio else smooth)
    plain_fit(estimator, lesson)


def _logistic_conflicts(params: Params) -> dict[str, object]:
    ratio, solver = _l1_ratio(params), params["solver"]
    suits = solver in ("auto", "saga") or ratio == 0 or (solver, ratio) == ("liblinear", 1)
    return {
        f"The solver {solver} cannot fit this penalty. Leave `solver` out, or use `saga`.": not suits,
        "`liblinear` needs a penalty.": solver == "liblinear" and params.get("penalty", "") in (None, "none"),
    }


def _fit_perceptron(estimator: Any, lesson: Lesson) -> None:
    early = estimator.early_stopping and lesson.can_hold_out(estimator.validation_fraction)
    plain_fit(estimator.set_params(early_stopping=early), lesson)


def _descent_conflicts(params: Params) -> dict[str, object]:
    plain = params.get("loss", "log_loss") in ("log_loss", "squared_error") and params.get("penalty") in ("l2", None)
    return {
        "Only stochastic descent (`batch_size` 1) takes an L1 penalty, `average`, the `optimal` rate, or a loss other "
        "than `log_loss` and `squared_error`.": params["batch_size"] != 1
        and (not plain or params.get("average") or params.get("learning_rate") == "optimal"),
        "The `optimal` rate needs `alpha` above 0.": (params.get("learning_rate"), params.get("alpha"))
        == ("optimal", 0),
    }


ENTRIES = (
    Algorithm(
        "ridge",
        "Least squares with an L2 penalty.",
        {"classification": "sklearn.linear_model:RidgeClassifier", "regression": "sklearn.linear_model:Ridge"},
        SCALED,
        params={"alpha": NonNegative, "solver": Literal["auto", "lsqr", "sparse_cg", "sag"], **ITERATIVE},
        space={"alpha": [0.01, 0.1, 1, 10, 100, 1000]},
        simpler={"alpha": +1},
        diet=Diet(sparse=True),
        calibrate=True,
    ),
    Algorithm(
        "logistic_regression",
        "Logistic or softmax regression with an L2 penalty, an L1 penalty, or both.",
        {"classification": _logistic},
        SCALED,
        params={
            "C": Positive,
            "penalty": Literal["l2", "l1", "elasticnet", "none"] | None,
            "l1_ratio": Annotated[Fraction, Field(description="Counts if `penalty` is `elasticnet` or left out.")],
            "solver": Literal["auto", "lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga"],
            **ITERATIVE,
        },
        defaults={"solver": "auto", "max_iter": 1000},
        space={"C": [0.001, 0.01, 0.1, 1, 10, 100]},
        simpler={"C": -1},
        diet=Diet(sparse=True),
        fit=_fit_logistic,
        sweep=Sweep("C", logistic_path),
        compress=True,
        variant=lambda params: {"sweep": None} if params.get("penalty", "") in (None, "none") else {},
        conflicts=_logistic_conflicts,
    ),
    Algorithm(
        "perceptron",
        "Rosenblatt's rule: moves the boundary at each mistake.",
        {"classification": "sklearn.linear_model:Perceptron"},
        SCALED,
        params={
            "penalty": Penalty,
            "alpha": NonNegative,
            "l1_ratio": Fraction,
            "eta0": Positive,
            "shuffle": bool,
            **ITERATIVE,
            **EARLY_STOPPING,
        },
        space={"penalty": ["l2", "l1"], "alpha": [1e-6, 1e-5, 0.0001, 0.001]},
        simpler={"alpha": +1},
        diet=Diet(sparse=True),
        fit=_fit_perceptron,
        calibrate=True,
    ),
    Algorithm(
        "sgd",
        "A linear model by stochastic, mini-batch or batch gradient descent, with its loss curve.",
        both("app.learning.estimators.descent:Descent"),
        SCALED,
        params={
            "batch_size": Annotated[Count | None, Field(description="Rows a step: 1 is stochastic, null is all.")],
            "penalty": Penalty,
            "alpha": NonNegative,
            "l1_ratio": Fraction,
            "learning_rate": Literal["constant", "invscaling", "optimal"],
            "eta0": Annotated[Positive | None, Field(description="If null, a step that is stable on these rows.")],
            "power_t": Fraction,
            "average": bool,
            "max_iter": Count,
            "tol": NonNegative | None,
            **EARLY_STOPPING,
        },
        task_params={
            "classification": {"loss": Literal["log_loss", "hinge", "squared_hinge", "modified_huber", "perceptron"]},
            "regression": {"loss": Literal["squared_error", "huber", "epsilon_insensitive"], "epsilon": Positive},
        },
        defaults={"batch_size": 1},
        space={"alpha": [1e-6, 1e-5, 0.0001, 0.001, 0.01, 0.1]},
        simpler={"alpha": +1},
        diet=Diet(sparse=True, standard_target=True),
        variant=lambda params: {"calibrate": params.get("loss", "log_loss") != "log_loss"},
        conflicts=_descent_conflicts,
    ),
    Algorithm(
        "linear_svm",
        "A support vector machine with no kernel, for many rows or columns.",
        {"classification": "sklearn.svm:LinearSVC", "regression": "sklearn.svm:LinearSVR"},
        SCALED,
        params={"C": Positive, **ITERATIVE},
        task_params={
            "classification": {"penalty": Literal["l2", "l1"], "loss": Literal["squared_hinge", "hinge"]},
            "regression": {
                "epsilon": NonNegative,
                "loss": Literal["epsilon_insensitive", "squared_epsilon_insensitive"],
            },
        },
        space={"C": [0.001, 0.01, 0.1, 1, 10]},
        simpler={"C": -1},
        diet=Diet(sparse=True, standard_target=True),
        calibrate=True,
        conflicts=lambda params: {
            "The `l1` penalty needs the `squared_hinge` loss.": (params.get("penalty"), params.get("loss"))
            == ("l1", "hinge")
        },
    ),
    Algorithm(
        "gam",
        "A sum of smooth curves, one a column: cubic splines with a penalty on their bends.",
        both("app.learning.estimators.additive:Additive"),
        SCALED,
        params={"alpha": Positive, "n_knots": Annotated[int, Field(ge=2, le=50)]},
        defaults={"alpha": 1.0, "n_knots": 10},
        space={"alpha": [0.01, 0.1, 1, 10, 100, 1000]},
        simpler={"alpha": +1, "n_knots": -1},
        memory=lambda params, shape: 8 * params["n_knots"] * shape.rows * shape.columns,
    ),
)
