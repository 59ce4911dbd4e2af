import re
from dataclasses import dataclass

import orjson
from fastapi import Request, Response

from app.routers.datasets import upload_dataset
from app.routers.dependencies import ContextDep, PagingDep
from app.routers.routing import ADMIN, READ, UPLOAD
from app.schemas.datasets import UploadOptions
from app.services import datasets
from app.tables.profile import Correlations
from app.web import options
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

PREVIEW_ROWS = 10
MOST_COLUMNS = 200
MOST_PAIRS = 8

router = console_router()


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    r: float


@router.get("/datasets", dependencies=[READ])
def list_datasets(view: ViewDep, context: ContextDep, paging: PagingDep) -> Response:
    return view.render("datasets.html", datasets=datasets.listing(context, paging))


@router.post("/datasets", dependencies=[UPLOAD])
async def upload(request: Request, context: ContextDep) -> Response:
    dataset = await upload_dataset(request, Response(), UploadOptions(), context, None)
    return go_to(f"/ui/datasets/{dataset.id}")


@router.get("/datasets/{id}", dependencies=[READ])
def show_dataset(id: str, view: ViewDep, context: ContextDep) -> Response:
    dataset = datasets.get(context, id)
    return view.render(
        "dataset.html",
        dataset=dataset,
        shown=dataset.columns[:MOST_COLUMNS],
        rows=orjson.loads(datasets.rows_as_json(context, id, 0, PREVIEW_ROWS))["rows"],
        model_name="-".join(re.findall(r"[a-z0-9_]+", dataset.name.lower())).lstrip("_-")[:128] or "model",
        options=options,
    )


@router.get("/datasets/{id}/profile", dependencies=[READ])
def show_profile(id: str, view: ViewDep, context: ContextDep, target: str | None = None) -> Response:
    profile = datasets.profile(context, id, target or None)
    columns = list(zip(datasets.get(context, id).columns, profile.columns, strict=True))[:MOST_COLUMNS]
    return view.render("profile.html", profile=profile, columns=columns, pairs=_strongest(profile.correlations))


@router.post("/datasets/{id}/delete", dependencies=[ADMIN])
def delete_dataset(id: str, context: ContextDep) -> Response:
    datasets.delete(context, id)
    return go_to("/ui/datasets")


def _strongest(correlations: Correlations) -> list[Pair]:
    names = correlations.columns
    pairs = [
        Pair(names[j], names[i], r) for i, row in enumerate(correlations.matrix) for j, r in enumerate(row[:i]) if r
    ]
    return sorted(pairs, key=lambda pair: -abs(pair.r))[:MOST_PAIRS]
