"""Learning-curve jobs. The newest result is kept with its version."""

from functools import partial

from app.errors import NotFound
from app.inference.tasks import refuse_for
from app.learning.options import names_embedding
from app.models import Dataset, Version
from app.schemas.jobs import JobOut, JobResult
from app.schemas.reports import LearningCurveOut, LearningCurveRequest
from app.services import jobs
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.protocols.exchange import JSON
from app.services.records import fetch, find
from app.services.runs import Outcome, Output, Run
from app.services.snapshot import VersionRef
from app.services.sources import load_stacked

KIND = "learning_curve"
FILE = "learning-curve.json"


def submit(context: Context, model: str, version: str, token: Idempotency | None) -> JobOut:
    ref = context.snapshot.current(model, version)
    request = LearningCurveRequest(model=ref.model, version=ref.number)
    stored = fetch(context.db, Version, ref.id)
    refuse_for(stored.card.task, "A learning curve")
    return jobs.submit(context, KIND, request, token, model=ref.model, datasets=stored.datasets, version_id=ref.id)


def run(job: Run) -> Outcome:
    from app.learning.reports.learning_curve import learning_curve_of  # The API process never fits.

    context, request = job.context, LearningCurveRequest.model_validate(job.request)
    ref = context.snapshot.current(request.model, request.version)
    with context.db.read() as session:
        version = find(session, Version, ref.id)
        keys = [find(session, Dataset, dataset).table_key for dataset in version.datasets]
    recipe = version.training_recipe
    load = partial(load_stacked, context.storage, keys)
    encoder = context.loaded.bundle(ref).signature.encoder if names_embedding(version.recipe) else None
    curve = learning_curve_of(load, recipe, version.card, job.runner, job.monitor, context.limits, encoder)
    content = LearningCurveOut(model=ref.model, version=ref.number, **dict(curve)).model_dump_json().encode()
    output = Output(job.output_key(".json"), JSON)
    for key in (output.key, ref.file(FILE)):
        context.storage.write(key, content)
    return Outcome(JobResult(model=ref.model, version=ref.number), output=output)


def exists(context: Context, ref: VersionRef) -> bool:
    return context.storage.exists(ref.file(FILE))


def get(context: Context, model: str, version: str) -> LearningCurveOut:
    ref = context.snapshot.current(model, version)
    if not exists(context, ref):
        path = f"/models/{ref.model}/versions/{ref.number}/learning-curve"
        raise NotFound("no_learning_curve", f"The version has no learning curve yet. Start one with POST {path}.")
    return LearningCurveOut.model_validate_json(context.storage.read(ref.file(FILE)))
