from typing import Annotated

from fastapi import Query, Request, Response

from app.routers.dependencies import ContextDep, TargetQuery, caller_of, context_of
from app.routers.exchanges import json_content, respond
from app.routers.files import FILE_TYPES, FILES, media_type
from app.routers.pictures import Svg
from app.routers.predictions import QUERY
from app.routers.routing import PREDICT, READ, make_router
from app.schemas.explanations import EffectsOut, ExplainRequest, Explanations, ImportanceOut
from app.services import influence
from app.services.explanations import ExplainExchange

router = make_router("explanations")

VERSION = "/models/{name}/versions/{version}"
METHODS_QUERY = {
    "name": "methods",
    "in": "query",
    "schema": {"type": "string"},
    "description": "With a file as the body: the methods, with commas between. A method's options go as JSON.",
}
TARGET_QUERY = METHODS_QUERY | {"name": "target", "description": "Which of a version's several targets to explain."}

Metric = Annotated[str | None, Query(description="If absent, the one that the version was chosen by.")]
Columns = Annotated[list[str], Query(default_factory=list, max_length=50, description="If absent, the leading 12.")]
Label = Annotated[str | None, Query(description="If absent, the positive of two classes, or else the commonest 10.")]


@router.post(
    "/explain",
    summary="Explain predictions",
    dependencies=[PREDICT],
    response_model=Explanations,
    openapi_extra={
        "parameters": [*QUERY, METHODS_QUERY, TARGET_QUERY],
        "requestBody": {"required": True, "content": json_content(ExplainRequest) | FILES},
    },
)
async def explain(request: Request) -> Response:
    """Predict as `/predict` does, and say why. The method `similar` shows training rows, so it needs `read`."""
    is_file = media_type(dict(request.scope["headers"])) in FILE_TYPES
    exchange = ExplainExchange(context_of(request), caller_of(request), dict(request.query_params), is_file)
    response = await respond(request, exchange)
    del request.scope["served"]  # Its time says nothing of how quickly the version predicts.
    return response


@router.get(f"{VERSION}/importance", summary="Rank a version's columns", dependencies=[READ])
def get_importance(
    name: str, version: str, context: ContextDep, metric: Metric = None, target: TargetQuery = None
) -> ImportanceOut:
    """How much worse the version scores on its test rows when each column is shuffled."""
    return influence.importance(context, name, version, metric, target)


@router.get(f"{VERSION}/effects", summary="Get a version's effect curves", dependencies=[READ])
def get_effects(
    name: str, version: str, context: ContextDep, column: Columns, label: Label = None, target: TargetQuery = None
) -> EffectsOut:
    """Partial dependence and accumulated local effects. Repeat `column` for several."""
    return influence.effects(context, name, version, column, label, target)


@router.get(f"{VERSION}/plots/importance.svg", summary="Draw importance", dependencies=[READ], response_class=Svg)
def plot_importance(
    name: str, version: str, context: ContextDep, metric: Metric = None, target: TargetQuery = None
) -> Svg:
    """The leading columns, as bars."""
    return Svg(influence.draw(context, "importance", influence.importance(context, name, version, metric, target)))


@router.get(f"{VERSION}/plots/effects.svg", summary="Draw effect curves", dependencies=[READ], response_class=Svg)
def plot_effects(
    name: str, version: str, context: ContextDep, column: Columns, label: Label = None, target: TargetQuery = None
) -> Svg:
    """One panel a column."""
    return Svg(influence.draw(context, "effects", influence.effects(context, name, version, column, label, target)))
