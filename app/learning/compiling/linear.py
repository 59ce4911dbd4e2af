"""scikit-learn's linear models and networks."""

from typing import Any

import numpy as np

from app.inference.scorers import Linear, Link, Network
from app.inference.scorers.stock import margin_link, outputs_of

LINKS = {
    "IdentityLink": Link.IDENTITY,
    "LogLink": Link.EXP,
    "LogitLink": Link.LOGISTIC,
    "MultinomialLogit": Link.SOFTMAX,
}
ACTIVATIONS = {
    "identity": Link.IDENTITY,
    "relu": Link.RELU,
    "tanh": Link.TANH,
    "logistic": Link.SIGMOID,
    "softmax": Link.SOFTMAX,
    "exp": Link.EXP,
}


def constant(estimator: Any) -> Linear | None:
    if estimator.strategy == "stratified":  # Its answers are random.
        return None
    columns = estimator.n_features_in_
    outputs = outputs_of(estimator, np.zeros((1, columns)))[0]
    return Linear(np.zeros((columns, len(outputs))), outputs)


def regressor(estimator: Any, link: Link = Link.IDENTITY) -> Linear:
    weights = np.atleast_2d(estimator.coef_).T
    return Linear(weights, np.broadcast_to(estimator.intercept_, weights.shape[1:]), link)


def generalised(estimator: Any) -> Linear:
    return regressor(estimator, LINKS[type(estimator._base_loss.link).__name__])


def classifier(estimator: Any) -> Linear:
    return regressor(estimator, margin_link(len(np.atleast_2d(estimator.coef_))))


def sgd_classifier(estimator: Any) -> Linear | None:
    if estimator.loss == "modified_huber":
        return None
    if estimator.loss == "log_loss" and len(estimator.classes_) > 2:
        return regressor(estimator, Link.ONE_VS_REST)
    return classifier(estimator)


def support_vectors(estimator: Any) -> Linear | None:
    """More than two classes are decided by the votes of each pair."""
    if estimator.kernel != "linear" or hasattr(estimator, "predict_proba") or estimator.coef_.shape[0] > 1:
        return None
    weights = estimator.coef_ if isinstance(estimator.coef_, np.ndarray) else estimator.coef_.toarray()
    return Linear(weights.T, estimator.intercept_, Link.LOGISTIC if hasattr(estimator, "classes_") else Link.IDENTITY)


def kernel_ridge(estimator: Any) -> Linear | None:
    if estimator.kernel != "linear":
        return None
    return Linear((estimator.X_fit_.T @ estimator.dual_coef_)[:, None], np.zeros(1))


def naive_bayes(estimator: Any) -> Linear:
    prior = estimator.class_log_prior_
    uses_prior = type(estimator).__name__ == "MultinomialNB"
    return Linear(estimator.feature_log_prob_.T, prior if uses_prior else np.zeros_like(prior), Link.SOFTMAX)


def network(estimator: Any) -> Network:
    last = Link.LOGISTIC if estimator.out_activation_ == "logistic" else ACTIVATIONS[estimator.out_activation_]
    links = [ACTIVATIONS[estimator.activation]] * (len(estimator.coefs_) - 1) + [last]
    return Network(tuple(map(Linear, estimator.coefs_, estimator.intercepts_, links, strict=True)))
