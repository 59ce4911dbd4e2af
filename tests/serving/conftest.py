import pytest

from app.main import create_app
from app.settings import Settings
from benchmarks.service import running_service
from tests.support.api import ADMIN_KEY, Api
from tests.support.customers import FEATURES, customers

MODELS = {
    "churn": ("left", {"algorithm": "lightgbm", "params": {"n_estimators": 20, "min_child_samples": 5}}),
    "tier": ("tier", {"algorithm": "logistic_regression", "task": "classification"}),
    "spend": ("spend", {"algorithm": "random_forest", "params": {"n_estimators": 10}}),
}


@pytest.fixture(scope="session")
def served_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="session")
def serve(served_dir, shared_helpers, shared_engine):
    """Starts another service over the same models, with some settings changed."""

    def start(**changes):
        settings = Settings(data_dir=served_dir, admin_key=ADMIN_KEY, **changes)
        return Api(create_app(settings, shared_helpers), shared_engine)

    return start


@pytest.fixture(scope="session")
def served(serve):
    """One service for the session, with a binary, a multiclass and a regression model. Leave those as they are."""
    with serve() as api:
        dataset = api.upload(customers(), types='{"note": "text"}')
        for model, (target, recipe) in MODELS.items():
            api.train(dataset, target, model, features=FEATURES, cv={"method": "none"}, **recipe)
        yield api


@pytest.fixture(scope="session")
def server(served, served_dir):
    """The same models on a real port."""
    with running_service("--no-worker", data_dir=served_dir, admin_key=ADMIN_KEY) as service:
        yield service
