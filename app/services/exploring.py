"""Explore jobs: what is checked before one exists, what a worker does with it, and what can be had of it after."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from app.errors import Invalid, NotFound
from app.inference.encoder import Encoder
from app.learning.exploring.checks import check_plan
from app.learning.exploring.plan import Plan
from app.learning.exploring.shapes import Charted
from app.learning.progress import Progress
from app.learning.reports.plots.table import EXPLORATION_PLOTS, draw, plot_names
from app.models import Dataset, Job
from app.notices import Notice
from app.schemas.datasets import DatasetOut
from app.schemas.exploring import Exploration, ExploreRequest, SaveExplorationRequest
from app.schemas.jobs import JobOut
from app.services import datasets, jobs
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.pretrained import load_encoder
from app.services.protocols.exchange import JSON
from app.services.records import fetch
from app.services.runs import Outcome, Output, Run
from app.services.sources import load_table
from app.storage import Storage
from app.tables import table as tables
from app.tables.columns import ColumnType
from app.tables.extending import with_columns

KIND = "explore"
LISTED_IN_RESULT = 50
THREADED_ROWS = 10_000
SAVED = {
    "cluster": ColumnType.CATEGORY,
    "map_x": ColumnType.NUMBER,
    "map_y": ColumnType.NUMBER,
    "outlier": ColumnType.BOOLEAN,
    "outlier_score": ColumnType.NUMBER,
}


def submit(context: Context, request: ExploreRequest, token: Idempotency | None) -> JobOut:
    if job := jobs.repeated(context, KIND, request, token):
        return job
    dataset = fetch(context.db, Dataset, request.dataset)
    check_plan(request, dataset.columns, dataset.rows, context.limits)
    return jobs.submit(context, KIND, request, token, model=None, datasets=[dataset.id])


def run(job: Run) -> Outcome:
    from app.learning.study import within  # The API process imports this module too, and never fits.

    request = ExploreRequest.model_validate(job.request)
    dataset, output = fetch(job.context.db, Dataset, request.dataset), Output(job.output_key(".json"), JSON)
    job.monitor.on_progress(Progress(0, 1, f"Exploring {dataset.rows:,} rows by {request.method}"))
    pretrained = job.runner.share(load_encoder(job.context.settings.embedding_model)) if request.embeds else None
    work = partial(_explore, job.context.storage, dataset.table_key, request, pretrained, job.job_id, output.key)
    future = job.runner.submit(work, job.runner.slots if pretrained or dataset.rows >= THREADED_ROWS else 1)
    result, notices = within(job.runner, future, request.time_budget_seconds or math.inf, "exploring")
    return Outcome(result, notices, output)


def output(context: Context, job_id: str) -> jobs.Download:
    """An `ExplorationOut`."""
    key = _ended(context, job_id)[1]
    return jobs.Download(context.storage.open(key), f"{job_id}.json", JSON)


def plot(context: Context, job_id: str, name: str) -> bytes:
    return context.helpers.call(_plot, context.storage, _ended(context, job_id)[1], name)


def save(context: Context, job_id: str, request: SaveExplorationRequest, token: Idempotency | None) -> DatasetOut:
    """A new dataset: the source's cells and typing, and each row's findings."""
    fingerprint = f"{job_id} {request.model_dump_json()}"
    if earlier := datasets.repeated(context, fingerprint, token):
        return earlier
    found, key = _ended(context, job_id)
    if found.save is None:
        raise Invalid("nothing_to_save", f"{found.method} finds nothing for each row, so there is no dataset to save.")
    source = fetch(context.db, Dataset, found.dataset)
    if len(source.columns) + (1 if found.clusters else 2) > context.limits.max_columns:
        message = f"The dataset would have too many columns. {context.limits.describe('max_columns')}"
        raise Invalid("too_many_columns", message)
    dataset = Dataset(
        id=Dataset.new_id(),
        name=request.name or f"{source.name[:230]} {found.method}",
        size_bytes=source.size_bytes,
        content_hash=hashlib.sha256(f"{source.content_hash} {key}".encode()).hexdigest(),
    )
    make = partial(_with_findings, context.storage, source.table_key, key)
    return datasets.add(context, dataset, make, fingerprint, token)


def _ended(context: Context, job_id: str) -> tuple[Exploration, str]:
    """The job's result, and the key of its output."""
    job = fetch(context.db, Job, job_id)
    if job.kind != KIND:
        raise NotFound("not_an_exploration", f"This is a {job.kind} job. Start an exploration with POST /explore.")
    key = jobs.output_key(context, job)
    return Exploration.model_validate(job.result), key


def _explore(
    storage: Storage,
    table_key: str,
    request: ExploreRequest,
    pretrained: Callable[[], Encoder] | None,
    job_id: str,
    key: str,
) -> tuple[Exploration, tuple[Notice, ...]]:
    from app.learning.exploring.exploration import explore

    table = load_table(storage, table_key, _needed_columns(request))
    explored = explore(table, request, pretrained() if pretrained else None)
    whole: dict[str, Any] = explored.findings.model_dump(mode="json") | {
        "dataset": request.dataset,
        "plots": {
            name: f"/jobs/{job_id}/plots/{name}.svg" for name in plot_names(EXPLORATION_PLOTS, explored.findings)
        },
    }
    whole |= {"save": f"/jobs/{job_id}/dataset"} if explored.per_row else {}
    rest = {"notices": explored.notices, "per_row": explored.per_row}
    storage.write(key, orjson.dumps(whole | rest, option=orjson.OPT_SERIALIZE_NUMPY))
    heads = {name: whole[name][:LISTED_IN_RESULT] for name in ("outliers", "itemsets", "rules") if name in whole}
    return Exploration.model_validate(whole | heads), explored.notices


def _needed_columns(plan: Plan) -> list[str] | None:
    roles = [name for name in (plan.against, plan.params.get("basket")) if isinstance(name, str)]
    return plan.features and [*plan.features, *roles]


def _plot(storage: Storage, key: str, name: str) -> bytes:
    return draw(EXPLORATION_PLOTS, Charted.model_validate_json(storage.read(key)), name)


def _with_findings(storage: Storage, table_key: str, key: str) -> tables.Table:
    found = {name: values for name, values in orjson.loads(storage.read(key))["per_row"].items() if name in SAVED}
    return with_columns(load_table(storage, table_key), found, SAVED)
