"""The one place where errors meet HTTP."""

import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app import errors
from app.errors import FitserveError
from app.schemas.common import Problem, ProblemPlace, invalid_fields

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {
    errors.Malformed: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
    FitserveError: 500,
}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


def status_of(error: FitserveError) -> int:
    return next(STATUSES[family] for family in type(error).__mro__ if family in STATUSES)


def problem(error: FitserveError, status: int) -> Response:
    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=error.code,
        detail=error.message,
        errors=[ProblemPlace.model_validate(fault) for fault in error.faults],
    )
    return Response(body.model_dump_json(exclude_none=True), status, media_type=MEDIA_TYPE)


def explained(error: Exception) -> FitserveError:
    """Any failure as an error that a caller may see. What is our fault is logged."""
    match error:
        case FitserveError():
            if status_of(error) == 500 or error.code == "storage_unavailable":
                log.error(error.message, exc_info=error)
            return error
        case RequestValidationError():
            return invalid_fields([{**item, "loc": item["loc"][1:] or item["loc"]} for item in error.errors()])
        case HTTPException() if error.status_code < 500:
            return errors.Malformed("malformed_request", error.detail)
        case ClientDisconnect():
            return errors.Malformed("incomplete_body", "The connection closed before the whole body came.")
    log.error("A request failed unexpectedly.", exc_info=error)
    return errors.Failed("internal_error", "The server failed. Its log has the cause, under this reply's X-Request-ID.")


async def no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code, path = "method_not_allowed" if error.status_code == 405 else "route_not_found", request.scope["path"]
    hint = " The console is at /ui." if path == "/" else " Leave out the last slash." if path.endswith("/") else ""
    message = f"There is no route {request.method} {path!r}.{hint} /docs lists those that exist."
    response = problem(FitserveError(code, message), error.status_code)
    response.headers.update(error.headers or {})
    return response
