from fastapi import Response
from pydantic import JsonValue

from app.errors import NotFound
from app.learning.catalogue import AUTO
from app.routers.dependencies import CallerDep, ContextDep
from app.routers.routing import READ, WRITE
from app.schemas.training import TrainRequest, TuneRequest
from app.services import training
from app.services.protocols.exchange import validated
from app.web import options
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

router = console_router()


@router.get("/params", dependencies=[READ])
def show_params(view: ViewDep, algorithm: str = AUTO) -> Response:
    if algorithm not in options.algorithms():
        raise NotFound("unknown_algorithm", f"There is no algorithm {algorithm!r}.")
    return view.render("params.html", algorithm=options.algorithms()[algorithm], options=options)


@router.post("/train", dependencies=[WRITE])
def train(body: dict[str, JsonValue], context: ContextDep, caller: CallerDep) -> Response:
    target, ticked = body.get("target"), body.pop("more_targets", None)
    if isinstance(ticked, list) and (others := [name for name in ticked if name != target]):
        body["target"] = [target, *others]
    request = validated(TuneRequest, body) if "search" in body else validated(TrainRequest, body)
    return go_to(f"/ui/jobs/{training.submit(context, caller, request, None).id}")
