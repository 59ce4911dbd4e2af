"""Builds the HTTP service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from app import web
from app.compute.helpers import Helpers
from app.inference.warm import warm
from app.routers import (
    datasets,
    evaluations,
    explanations,
    exploring,
    health,
    jobs,
    keys,
    mlflow,
    models,
    oip,
    operating,
    predictions,
    reports,
    training,
)
from app.routers.edge import Service
from app.services.access import admin_key
from app.services.context import Context
from app.services.migrating import migrate
from app.services.sweeping import sweep_local
from app.services.traffic import Traffic
from app.settings import Settings

ROUTERS = (
    datasets.router,
    training.router,
    exploring.router,
    jobs.router,
    models.router,
    operating.router,
    predictions.router,
    evaluations.router,
    explanations.router,  # Before the reports, whose route would take its plots.
    reports.router,
    oip.router,
    mlflow.router,
    keys.router,
    health.router,
    *web.ROUTERS,
)
DESCRIPTION = """Upload a labelled table, train or tune a model, and call the stored version.

Start with `POST /datasets`, then `POST /train?wait=120`, then `POST /predict`. The scores are at
`GET /models/{name}/versions/{version}`. Predictions come from the version with the alias `production`: a model's first,
until `PUT /models/{name}/aliases/production` or `POST /models/{name}/promote` moves it.

Send a key as `Authorization: Bearer KEY`; an admin makes one with `POST /keys`. Errors have a stable `code`, and a
`detail` that says what to do. A list gives `next`, to send as `cursor` for the following page."""


def create_app(settings: Settings, helpers: Helpers | None = None, server_pid: int | None = None) -> Service:
    """Opens nothing until the app is started. Processes with one `server_pid` report their metrics together."""
    return Service(
        Context(settings, helpers),
        Traffic(settings.data_dir, server_pid),
        ROUTERS,
        title="Fitserve",
        version=version("fitserve"),
        description=DESCRIPTION,
        lifespan=_running,
        docs_url=None,  # FastAPI's pages load their scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,  # Behind a TLS proxy it would have the request sent again over plain HTTP.
        separate_input_output_schemas=False,
    )


@asynccontextmanager
async def _running(app: Service) -> AsyncIterator[None]:
    with closing(app.context) as context:
        key = admin_key(context.settings)
        migrate(context.db)
        sweep_local(context)
        context.helpers.start()
        warm()
        with context.snapshot.following(key), app.traffic.sharing(), context.watcher.running():
            yield
