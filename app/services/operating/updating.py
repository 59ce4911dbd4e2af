"""Update jobs: a version goes on learning, from new rows alone."""

from functools import partial

from app.errors import Invalid, unknown_column
from app.inference.tasks import refuse_for
from app.learning.progress import Progress
from app.learning.recipe import Recipe
from app.learning.results import Trained
from app.models import Dataset, Version
from app.schemas.jobs import JobOut
from app.schemas.keys import Scope
from app.schemas.operating import UpdateRequest
from app.schemas.training import Placement
from app.services import jobs, training
from app.services.access import Caller
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.records import find
from app.services.runs import Commit, Run
from app.services.sources import load_stacked

KIND = "update"
ALGORITHMS = ("naive_bayes", "sgd", "perceptron", "mlp")


class _Job(UpdateRequest):
    model: str


def submit(context: Context, caller: Caller, model: str, request: UpdateRequest, token: Idempotency | None) -> JobOut:
    if request.promote:
        caller.require(Scope.ADMIN, "`promote` moves production traffic, so it")
    asked = _Job(model=model, **request.model_dump(exclude_unset=True))
    if job := jobs.repeated(context, KIND, asked, token):
        return job
    ref = context.snapshot.current(model, request.version)
    with context.db.read() as session:
        version, datasets = find(session, Version, ref.id), [find(session, Dataset, name) for name in request.datasets]
    refuse_for(version.card.task, "An update")
    recipe = _recipe(version, request)
    if recipe.algorithm not in ALGORITHMS:
        message = f"Version {ref.number} is {recipe.algorithm}, and only {', '.join(ALGORITHMS)} learn incrementally."
        raise Invalid("not_updatable", f"{message} Use POST /models/{model}/retrain.")
    training.check_stackable(datasets)
    names, split = [column.name for column in datasets[0].columns], recipe.split
    roles = *recipe.targets, split.group, split.time, split.column, recipe.preprocessing.sample_weight
    for name in (*(column.name for column in version.card.signature), *roles):
        if name is not None and name not in names:
            raise unknown_column(name, names)
    return jobs.submit(context, KIND, asked, token, model=model, datasets=request.datasets, version_id=ref.id)


def _recipe(version: Version, request: UpdateRequest) -> Recipe:
    recipe = version.training_recipe
    split = recipe.split.model_copy(update={"group": version.group_column})
    return recipe.model_copy(update={"split": request.split or split, "cv": request.cv or recipe.cv})


def run(job: Run) -> Commit:
    from app.learning.updating import update  # The API process never fits.

    context, request = job.context, _Job.model_validate(job.request)
    with context.db.read() as session:
        parent = jobs.held_version(session, job.job_id)
        datasets = [find(session, Dataset, name) for name in request.datasets]
    stored = Trained(parent.card, context.storage.read(parent.bundle_key), context.storage.read(parent.evidence_key))
    load = partial(load_stacked, context.storage, [dataset.table_key for dataset in datasets])
    recipe, dataset_hash = _recipe(parent, request), training.hash_of(datasets)
    job.monitor.on_progress(Progress(0, 1, "Learning from the new rows"))
    future = job.runner.submit(partial(update, load, stored, parent.number, recipe, request.epochs, dataset_hash))
    return training.keep(job, Placement.model_validate(job.request), parent.recipe, [future.result()], parent.number)
