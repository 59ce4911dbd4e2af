from fastapi import Response
from pydantic import JsonValue

from app.learning.exploring.methods import METHODS
from app.learning.exploring.plan import MethodName
from app.routers.dependencies import ContextDep
from app.routers.pictures import Svg
from app.routers.routing import READ, WRITE
from app.schemas.exploring import ExploreRequest, SaveExplorationRequest
from app.services import exploring
from app.services.protocols.exchange import validated
from app.web import options
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

router = console_router()


@router.get("/explore/params", dependencies=[READ])
def show_params(view: ViewDep, method: MethodName = "kmeans") -> Response:
    return view.render("explore_params.html", method=METHODS[method], params=options.exploring(method))


@router.post("/explore", dependencies=[WRITE])
def explore(body: dict[str, JsonValue], context: ContextDep) -> Response:
    return go_to(f"/ui/jobs/{exploring.submit(context, validated(ExploreRequest, body), None).id}")


@router.get("/jobs/{id}/plots/{plot}.svg", dependencies=[READ])
def show_plot(id: str, plot: str, context: ContextDep) -> Svg:
    return Svg(exploring.plot(context, id, plot))


@router.post("/jobs/{id}/dataset", dependencies=[WRITE])
def save(id: str, body: SaveExplorationRequest, context: ContextDep) -> Response:
    return go_to(f"/ui/datasets/{exploring.save(context, id, body, None).id}")
