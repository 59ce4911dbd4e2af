from fastapi import Response

from app.learning.metrics import ALL_METRICS
from app.learning.progress import Trial
from app.models.base import now
from app.routers.dependencies import ContextDep, PagingDep
from app.routers.downloads import attachment
from app.routers.routing import READ, WRITE
from app.schemas.jobs import JobState
from app.services import jobs
from app.services.paging import Paging
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

router = console_router()


@router.get("/jobs", dependencies=[READ])
def list_jobs(view: ViewDep, context: ContextDep, paging: PagingDep, state: JobState | None = None) -> Response:
    listed, workers = jobs.list_jobs(context, paging, state, None, None), jobs.list_workers(context, Paging())
    return view.render("jobs.html", jobs=listed, workers=workers.items, state=state)


@router.get("/jobs/{id}", dependencies=[READ])
def show_job(id: str, view: ViewDep, context: ContextDep) -> Response:
    job = jobs.get(context, id)
    trials = sorted((row.trial for row in jobs.trials_after(context, id, 0)), key=_standing)
    return view.render("job.html", job=job, trials=trials, stoppable=job.kind in jobs.STOPPABLE, now=now())


@router.post("/jobs/{id}/stop", dependencies=[WRITE])
def stop_job(id: str, context: ContextDep) -> Response:
    return go_to(f"/ui/jobs/{jobs.stop(context, id).id}")


@router.post("/jobs/{id}/cancel", dependencies=[WRITE])
def cancel_job(id: str, context: ContextDep) -> Response:
    return go_to(f"/ui/jobs/{jobs.cancel(context, id).id}")


@router.get("/jobs/{id}/output", dependencies=[READ])
def download_output(id: str, context: ContextDep) -> Response:
    return attachment(jobs.output(context, id))


def _standing(trial: Trial) -> tuple[bool, float, float]:
    """A trial on some of the rows, as in halving, ranks below those on more."""
    return trial.state != "complete", -(trial.rows or float("inf")), ALL_METRICS[trial.metric].as_loss(trial.mean)
