from typing import Annotated, Literal

from anyio import to_thread
from fastapi import Header, Query, Response

from app.routers.dependencies import ContextDep, IdempotencyDep, JobReplyDep, TargetQuery
from app.routers.files import FILES
from app.routers.pictures import Svg
from app.routers.routing import READ, WRITE, make_router
from app.schemas.common import Page
from app.schemas.jobs import JobOut
from app.schemas.reports import HeldOutPrediction, LearningCurveOut, ReportOut
from app.services import dataset_plots, learning_curves, reports
from app.services.dataset_plots import DatasetPlot
from app.services.protocols.exchange import JSON
from app.tables.writing import MEDIA_TYPES

router = make_router("reports")

VERSION = "/models/{name}/versions/{version}"
FormatQuery = Annotated[
    Literal["csv", "parquet", "arrow", "json"] | None,
    Query(description="If absent: JSON where `Accept` asks for it, and else CSV."),
]


@router.get(f"{VERSION}/report", summary="Report on a version", dependencies=[READ], response_model=ReportOut)
def get_report(name: str, version: str, context: ContextDep, target: TargetQuery = None) -> Response:
    """Scores with intervals beside the baseline's, curves, a diagnosis, and what the model learned."""
    return Response(reports.report(context, name, version, target), media_type=JSON)


@router.get(f"{VERSION}/plots/{{plot}}.svg", summary="Draw a version", dependencies=[READ], response_class=Svg)
def plot_version(name: str, version: str, plot: str, context: ContextDep, target: TargetQuery = None) -> Svg:
    """The report lists its `plots`."""
    return Svg(reports.plot(context, name, version, plot, target))


@router.get(
    f"{VERSION}/predictions",
    summary="Download each row's out-of-fold or test prediction",
    dependencies=[READ],
    response_model=Page[HeldOutPrediction],
    responses={200: {"content": FILES}},
)
def get_held_out_predictions(
    name: str,
    version: str,
    context: ContextDep,
    format: FormatQuery = None,
    target: TargetQuery = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    format = format or ("json" if JSON in accept else "csv")
    if format == "json":
        return Response(reports.predictions(context, name, version, None, target), media_type=JSON)
    headers = {"Content-Disposition": f'attachment; filename="predictions.{format}"'}
    return Response(reports.predictions(context, name, version, format, target), 200, headers, MEDIA_TYPES[format])


@router.post(f"{VERSION}/learning-curve", summary="Start a learning curve", status_code=202, dependencies=[WRITE])
async def start_learning_curve(
    name: str, version: str, context: ContextDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Fits the version's algorithm again on parts of its training rows, so its datasets must still exist."""
    return await reply(await to_thread.run_sync(learning_curves.submit, context, name, version, token))


@router.get(f"{VERSION}/learning-curve", summary="Get a learning curve", dependencies=[READ])
def get_learning_curve(name: str, version: str, context: ContextDep) -> LearningCurveOut:
    """With an estimate of bias and variance, once its job has succeeded."""
    return learning_curves.get(context, name, version)


@router.get("/datasets/{id}/plots/{plot}.svg", summary="Draw a dataset", dependencies=[READ], response_class=Svg)
def plot_dataset(
    id: str, plot: DatasetPlot, context: ContextDep, column: str | None = None, target: str | None = None
) -> Svg:
    """`histogram` takes a `column`; `against_target` takes a `column` and a `target`."""
    return Svg(dataset_plots.plot(context, id, plot, column, target))
