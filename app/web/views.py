"""Fills templates. Every value is escaped."""

from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.routers.dependencies import context_of
from app.schemas.keys import Scope
from app.services.access import GRANTS, Caller, digest
from app.web.wording import FILTERS

COOKIE = "fitserve_session"
STATIC = Path(__file__).with_name("static")


class View:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.context = context_of(request)
        self.caller: Caller | None = request.scope.get("caller")

    def can(self, scope: str) -> bool:
        return self.caller is not None and Scope(scope) in GRANTS[self.caller.scope]

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        shared = {"you": self.caller, "can": self.can, "csrf": csrf_token(self.request), "url": self.request.url}
        return HTMLResponse(_templates().get_template(template).render(shared | values), status)


ViewDep = Annotated[View, Depends()]


def csrf_token(request: Request) -> str:
    """Before sign-in it is no secret, but another site's page still cannot send the header that it goes in."""
    return digest(f"csrf {request.cookies.get(COOKIE, '')}".encode())


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= FILTERS
    # In the files' addresses, so that no browser keeps those of an older release.
    templates.globals["edition"] = digest(b"".join(path.read_bytes() for path in sorted(STATIC.iterdir())))[:8]
    return templates
