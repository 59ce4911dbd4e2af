"""Models, their reports and their versions."""

from collections.abc import Sequence
from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import RedirectResponse

from app.learning.metrics import ALL_METRICS, Scores
from app.models.versions import PRODUCTION
from app.routers.dependencies import CallerDep, ContextDep, PagingDep
from app.routers.downloads import attachment
from app.routers.pictures import Svg
from app.routers.routing import ADMIN, PREDICT, READ
from app.schemas.models import VersionOut
from app.schemas.reports import ReportOut
from app.services import aliases, influence, reports, versions
from app.services.paging import Paging
from app.web.routing import console_router, go_to
from app.web.views import View, ViewDep
from app.web.wording import measured

SIDE_BY_SIDE = 6
MOST_MOVES = 20

router = console_router()


@router.get("", dependencies=[PREDICT])
@router.get("/", dependencies=[PREDICT])
def list_models(
    view: ViewDep, context: ContextDep, caller: CallerDep, paging: PagingDep, model: str | None = None
) -> Response:
    if model:
        caller.require_model(model)
        return RedirectResponse(f"/ui/models/{context.snapshot.current(model).model}/try", 303)
    if not view.can("read"):
        return view.render("choose_model.html")
    models = versions.list_models(context, paging)
    serving = [versions.get_version(context, model.name, PRODUCTION) for model in models.items]
    return view.render("models.html", models=models, rows=list(zip(models.items, serving, strict=True)))


@router.get("/models/{name}", dependencies=[READ])
def show_model(
    name: str, view: ViewDep, context: ContextDep, version: str = PRODUCTION, target: str | None = None
) -> Response:
    return model_page(
        view, "model.html", name, version, card=versions.get_version(context, name, version), about=_about(target)
    )


@router.get("/models/{name}/versions", dependencies=[READ])
def compare_versions(
    name: str, view: ViewDep, context: ContextDep, version: str = PRODUCTION, cursor: str | None = None
) -> Response:
    page = versions.list_versions(context, name, Paging(SIDE_BY_SIDE, cursor))
    serving = versions.get_version(context, name, PRODUCTION)
    shown = sorted({card.version: card for card in (*page.items, serving)}.values(), key=lambda card: -card.version)
    moves = aliases.history(context, name, Paging(MOST_MOVES)).items
    return model_page(view, "versions.html", name, version, page=page, cards=shown, best=_best(shown), moves=moves)


@router.get("/models/{name}/versions/{version}/report", dependencies=[READ])
def show_report(name: str, version: str, view: ViewDep, context: ContextDep, target: str | None = None) -> Response:
    report = ReportOut.model_validate_json(reports.report(context, name, version, target))
    return view.render("report.html", report=report, about=_about(target))


@router.get("/models/{name}/versions/{version}/importance", dependencies=[READ])
def show_importance(name: str, version: str, view: ViewDep, context: ContextDep, target: str | None = None) -> Response:
    return view.render("importance.html", ranking=influence.importance(context, name, version, target=target))


@router.get("/models/{name}/versions/{version}/plots/{plot}.svg", dependencies=[READ])
def draw(name: str, version: str, plot: str, context: ContextDep, target: str | None = None) -> Response:
    if plot == "effects":
        return Svg(influence.draw(context, plot, influence.effects(context, name, version, target=target)))
    return Svg(reports.plot(context, name, version, plot, target))


@router.get("/models/{name}/versions/{version}/export", dependencies=[READ])
def export_version(name: str, version: str, context: ContextDep) -> Response:
    return attachment(versions.export(context, name, version))


@router.post("/models/{name}/versions/{version}/delete", dependencies=[ADMIN])
def delete_version(name: str, version: str, context: ContextDep) -> Response:
    versions.delete_version(context, name, version)
    return go_to(f"/ui/models/{name}/versions")


@router.post("/models/{name}/delete", dependencies=[ADMIN])
def delete_model(name: str, context: ContextDep) -> Response:
    versions.delete_model(context, name)
    return go_to("/ui")


def model_page(view: View, template: str, name: str, version: str, **values: object) -> Response:
    """A tab of a model's page, under the heading that they all share."""
    snapshot = view.context.snapshot
    ref = snapshot.current(name, version)
    production, numbers = snapshot.resolve(name).number, snapshot.numbers(name)
    return view.render(template, ref=ref, base=f"/ui/models/{name}", production=production, numbers=numbers, **values)


def _about(target: str | None) -> str:
    """The query that keeps a page's parts on one of several targets."""
    return "" if target is None else f"?{urlencode({'target': target})}"


def _best(cards: Sequence[VersionOut]) -> Scores:
    """Each metric's best score; none unless the versions were all measured on the same rows."""
    settings = [
        (card.datasets, card.target, card.task, card.rows, card.recipe.get("split"), card.recipe.get("seed", 0))
        for card in cards
    ]
    if len(cards) < 2 or any(setting != settings[0] for setting in settings):
        return {}
    return {
        name: min((measured(card).get(name) for card in cards), key=ALL_METRICS[name].as_loss)
        for name in measured(cards[0])
    }
