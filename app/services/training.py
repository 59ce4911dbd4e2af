"""Train and tune jobs: what is checked before one exists, and what a worker does with it."""

import hashlib
from collections.abc import Sequence
from functools import partial

from pydantic import JsonValue
from sqlalchemy.orm import Session

from app.errors import Conflict, Fault, Invalid
from app.learning.checks import check_recipe
from app.learning.options import names_embedding
from app.learning.recipe import Recipe, TuneRecipe
from app.learning.results import Trained
from app.models import Dataset, Version
from app.models.versions import PRODUCTION
from app.notices import Notice
from app.schemas.jobs import JobOut, JobResult
from app.schemas.keys import Scope
from app.schemas.training import Placement, TrainRequest, TuneRequest
from app.services import aliases, jobs, versions
from app.services.access import Caller
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.pretrained import load_encoder
from app.services.records import find
from app.services.runs import Commit, Outcome, Run
from app.services.sources import load_like
from app.tables.stacked_summary import stack_summaries


def submit(context: Context, caller: Caller, request: TrainRequest | TuneRequest, token: Idempotency | None) -> JobOut:
    kind = "tune" if isinstance(request, TuneRequest) else "train"
    if request.promote:
        caller.require(Scope.ADMIN, "`promote` moves production traffic, so it")
    if job := jobs.repeated(context, kind, request, token):
        return job
    with context.db.read() as session:
        datasets = _datasets(session, request)
        serving = aliases.holder(session, request.model, PRODUCTION) if request.promote else None
    check_stackable(datasets)
    columns = stack_summaries([dataset.columns for dataset in datasets])
    check_recipe(request, columns, sum(dataset.rows for dataset in datasets), context.limits)
    if serving is not None and not request.force:
        task = "multi_output" if isinstance(request.target, list) else request.task
        aliases.refuse_breaking(serving, aliases.demands(serving.card, task, request.features or ()))
    return jobs.submit(context, kind, request, token, model=request.model, datasets=request.datasets)


def _datasets(session: Session, placement: Placement) -> list[Dataset]:
    return [find(session, Dataset, dataset_id) for dataset_id in placement.datasets]


def check_stackable(datasets: Sequence[Dataset]) -> None:
    names = {column.name for column in datasets[0].columns}
    for other in datasets[1:]:
        if odd := sorted(names ^ {column.name for column in other.columns}):
            message = f"Datasets to stack need the same columns, but only one of {datasets[0].id} and {other.id} has"
            faults = [Fault(f"{message} {name!r}.", name) for name in odd[:20]]
            raise Invalid("different_columns", faults[0].message, faults)


def run(recipe_type: type[Recipe] | type[TuneRecipe], job: Run) -> Commit:
    from app.learning.training import train  # The API process imports this module too, and never trains.

    context, placement = job.context, Placement.model_validate(job.request)
    asked = {name: value for name, value in job.request.items() if name not in Placement.model_fields}
    with context.db.read() as session:
        datasets = _datasets(session, placement)
        serving = aliases.holder(session, placement.model, PRODUCTION)
    keys = [dataset.table_key for dataset in datasets]
    load = partial(load_like, context.storage, keys, serving.card if serving else None)
    encoder = load_encoder(context.settings.embedding_model) if names_embedding(asked) else None
    recipe = recipe_type.model_validate(asked)
    results = train(load, recipe, job.runner, job.monitor, context.limits, hash_of(datasets), encoder)
    return keep(job, placement, asked, results)


def keep(
    job: Run,
    placement: Placement,
    asked: dict[str, JsonValue],
    results: Sequence[Trained],
    update_of: int | None = None,
) -> Commit:
    """Stores the versions' files now, and gives what adds their records."""
    stored = [(_store(job.context, trained), trained) for trained in results]

    def commit(session: Session) -> Outcome:
        added: list[Version] = []
        for version_id, trained in stored:
            version = Version(id=version_id, model=placement.model, job=job.job_id, card=trained.card, recipe=asked)
            version.datasets, version.bundle_bytes = tuple(placement.datasets), len(trained.bundle)
            version.refit_of, version.update_of = added[0].number if added else None, update_of
            versions.add(session, version)
            added.append(version)
        return _publish(session, placement, *added)

    return commit


def hash_of(datasets: Sequence[Dataset]) -> str:
    hashes = [dataset.content_hash for dataset in datasets]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _store(context: Context, trained: Trained) -> str:
    """Each attempt writes under new ids, so a late one cannot overwrite what another has published."""
    version = Version(id=Version.new_id())
    context.storage.write(version.bundle_key, trained.bundle)
    context.storage.write(version.evidence_key, trained.evidence)
    return version.id


def _publish(session: Session, placement: Placement, measured: Version, refit: Version | None = None) -> Outcome:
    """A version that cannot be promoted is still kept: the work is done, and one call with `force` promotes it."""
    notices: tuple[Notice, ...] = ()
    if placement.promote or aliases.holder(session, measured.model, PRODUCTION) is None:
        try:
            aliases.point(session, PRODUCTION, measured, measured.job, placement.force)
        except Conflict as refusal:
            columns = tuple(fault.column for fault in refusal.faults if fault.column is not None)
            notices = (Notice("not_promoted", f"Version {measured.number} was not promoted. {refusal}", columns),)
    result = JobResult(
        model=measured.model,
        version=measured.number,
        refit_version=None if refit is None else refit.number,
        promoted=not notices if placement.promote else None,
    )
    return Outcome(result, notices)
