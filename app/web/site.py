"""The stylesheet and script, and the answer for a page that does not exist."""

from fastapi import Response
from fastapi.staticfiles import StaticFiles

from app.errors import NotFound
from app.routers.routing import PREDICT
from app.web.routing import console_router
from app.web.views import STATIC

router = console_router("")
router.mount("/ui/static", StaticFiles(directory=STATIC, check_dir=False))


@router.get("/ui/{path:path}", dependencies=[PREDICT])
def no_page(path: str) -> Response:
    raise NotFound("page_not_found", f"The console has no page {path!r}.")
