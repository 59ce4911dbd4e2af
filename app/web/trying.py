"""Calling a version by hand: on one row, or on a file."""

import shlex
from contextlib import suppress
from itertools import zip_longest
from typing import Annotated, Any

import orjson
from anyio import to_thread
from fastapi import Query, Request, Response

from app.errors import Invalid, NotFound
from app.inference.joint import JointBundle
from app.inference.tasks import Tagging
from app.models.versions import PRODUCTION
from app.routers.datasets import upload_dataset
from app.routers.dependencies import CallerDep, ContextDep
from app.routers.routing import PREDICT, UPLOAD, WRITE
from app.schemas.common import In
from app.schemas.datasets import UploadOptions
from app.schemas.explanations import Explanations
from app.schemas.predictions import BatchRequest, Predictions
from app.services import batch_predictions, datasets, dispatch, examples, versions
from app.services.answers import output_names
from app.services.context import Context
from app.services.explanations import ExplainExchange
from app.services.paging import Paging
from app.services.protocols.native import JsonExchange
from app.web import snippets
from app.web.models import model_page
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

COVERAGE = 0.9

router = console_router()


class Row(In):
    cells: list[Any]  # In the signature's order, since a column's name need not survive as the name of a field.


class Stored(In):
    dataset: str


@router.get("/models/{name}/try", dependencies=[PREDICT])
def try_page(
    name: str,
    view: ViewDep,
    context: ContextDep,
    caller: CallerDep,
    version: str = PRODUCTION,
    row: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    caller.require_model(name)
    served = context.loaded.get(context.snapshot.current(name, version))
    example = examples.example(context, served.ref, row) if view.can("read") else None
    inputs = served.bundle.signature.inputs
    return model_page(view, "try.html", name, version, inputs=inputs, task=served.bundle.task, example=example, row=row)


@router.post("/models/{name}/versions/{version}/try", dependencies=[PREDICT])
async def try_row(
    name: str, version: str, body: Row, view: ViewDep, context: ContextDep, caller: CallerDep
) -> Response:
    served = await dispatch.load(context, caller, (name, version))
    bundle = served.bundle
    if len(body.cells) != len(bundle.signature.names):
        raise Invalid("wrong_width", "The form is not this version's. Reload the page.")
    cells = dict(zip(bundle.signature.names, body.cells, strict=True))
    rows = _sequence(bundle.task, cells) if isinstance(bundle.task, Tagging) else [cells]
    asked: dict[str, object] = {"model": name, "version": served.ref.number, "rows": rows}
    if isinstance(bundle, JointBundle) or isinstance(bundle.task, Tagging):
        plain = JsonExchange({}, None)
        plain.is_traffic = False
        done = await dispatch.answer(context, caller, plain, orjson.dumps(asked), view.request.scope["headers"])
        many = Predictions.model_validate_json(done.reply.body)
        return view.render(
            "predictions.html", answer=many, task=bundle.task, rows=rows, curl=_curl(view.request, asked)
        )
    if bundle.conformal is not None and bundle.conformal.levels[-1] >= COVERAGE:
        asked["coverage"] = COVERAGE
    exchange = ExplainExchange(context, caller, query={}, is_file=False)
    done = await dispatch.answer(context, caller, exchange, orjson.dumps(asked), view.request.scope["headers"])
    answer = Explanations.model_validate_json(done.reply.body)
    chances = zip(answer.classes or (), answer.probabilities[0] if answer.probabilities else (), strict=True)
    return view.render(
        "prediction.html",
        answer=answer,
        likeliest=sorted(chances, key=lambda chance: -chance[1]),
        task=bundle.task,
        cells=cells,
        columns=bundle.signature.columns,
        coverage=COVERAGE,
        curl=_curl(view.request, asked),
    )


@router.get("/models/{name}/score", dependencies=[WRITE])
def score_page(name: str, view: ViewDep, context: ContextDep, version: str = PRODUCTION) -> Response:
    card = versions.get_version(context, name, version)
    needed = {column.name for column in card.signature}
    stored = [item for item in datasets.listing(context, Paging()).items if needed <= {c.name for c in item.columns}]
    return model_page(view, "score.html", name, version, card=card, stored=stored)


@router.post("/models/{name}/versions/{version}/score-file", dependencies=[UPLOAD])
async def score_file(name: str, version: str, request: Request, context: ContextDep) -> Response:
    options = await to_thread.run_sync(_as_in_training, context, name, version)
    dataset = await upload_dataset(request, Response(), options, context, None)
    return await to_thread.run_sync(score_dataset, name, version, Stored(dataset=dataset.id), context)


@router.post("/models/{name}/versions/{version}/score", dependencies=[WRITE])
def score_dataset(name: str, version: str, body: Stored, context: ContextDep) -> Response:
    """The output keeps every column but those whose names it needs."""
    ref = context.snapshot.current(name, version)
    taken = output_names(context.loaded.get(ref).bundle.task)
    keep = [column.name for column in datasets.get(context, body.dataset).columns if column.name not in taken]
    request = BatchRequest(model=name, version=ref.number, dataset=body.dataset, keep=keep)
    return go_to(f"/ui/jobs/{batch_predictions.submit(context, request, None).id}")


def _sequence(task: Tagging, cells: dict[str, Any]) -> list[dict[str, object]]:
    """A field holds a column: one value a line or, on a single line, one a word. An empty one is all missing."""
    texts = {name: str(text or "") for name, text in cells.items() if name != task.sequence}
    columns = {name: text.splitlines() if "\n" in text else text.split() for name, text in texts.items()}
    if len({len(values) for values in columns.values()} - {0}) != 1:
        raise Invalid(
            "uneven_columns", "Fill in a sequence, with one value for each token in every field that you use."
        )
    return [{task.sequence: 1} | dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]


def _as_in_training(context: Context, name: str, version: str) -> UploadOptions:
    trained_on = versions.get_version(context, name, version).datasets[0]
    with suppress(NotFound):
        return UploadOptions(like=datasets.get(context, trained_on).id)
    return UploadOptions()


def _curl(request: Request, asked: dict[str, object]) -> str:
    """The browser's own origin is right behind a proxy too."""
    origin = request.headers.get("origin") or str(request.base_url).rstrip("/")
    return snippets.curl(shlex.quote(f"{origin}/predict"), snippets.KEY, *snippets.json_body(asked))
