"""The console under /ui, and the API's reference at /docs."""

from app.web import datasets, exploring, jobs, keys, models, production, reference, signing_in, site, training, trying

ROUTERS = (
    signing_in.router,
    signing_in.links,
    datasets.router,
    training.router,
    exploring.router,
    jobs.router,
    models.router,
    trying.router,
    production.router,
    keys.router,
    reference.router,
    site.router,  # Last, since it takes every other path under /ui.
)
