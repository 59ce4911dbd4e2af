"""What the fork server loads for fits. Nothing here may use OpenMP, which does not survive a fork."""

import importlib

LIBRARIES = ("sklearn.ensemble", "sklearn.linear_model", "lightgbm", "catboost")
TASKS = (
    "app.learning.training",
    "app.services.batch_predictions",
    "app.services.exploring",
    "app.learning.exploring.exploration",
    "app.learning.estimators.newton_path",
)
# What the libraries would import at a job's first call.
LATE = ("encodings.cp437", "fsspec.implementations.local", "pyarrow.pandas_compat")


def load() -> None:
    for name in LIBRARIES + TASKS + LATE:
        importlib.import_module(name)
    from app.inference.warm import warm

    warm()
