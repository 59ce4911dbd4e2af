"""What the fork server loads for fits. Nothing here may use OpenMP, which does not survive a fork."""

import importlib

LIBRARIES = ("sklearn.ensemble", "sklearn.linear_model", "lightgbm", "catboost", "app.learning.training")


def load() -> None:
    for name in LIBRARIES:
        importlib.import_module(name)
    from app.inference.warm import warm

    warm()
