"""A fault that an operator can mend gets a sentence and exit status 1, not a traceback."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from app.errors import FitserveError, Invalid, suggestion

if TYPE_CHECKING:
    from app.settings import Settings

CLIENT_SETTINGS = ("URL", "API_KEY")

log = logging.getLogger(__name__)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (FitserveError, PermissionError, NotADirectoryError, FileExistsError) as error:
        sys.exit("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]))


def read_settings() -> Settings:
    from pydantic import ValidationError

    from app.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        faults = [f"FITSERVE_{'_'.join(map(str, fault['loc'])).upper()}: {fault['msg']}." for fault in error.errors()]
        raise Invalid("bad_setting", " ".join(faults)) from None


def service_settings() -> Settings:
    """Starts the log, too. An unknown variable is not refused, since Kubernetes names some after a service."""
    from app.services import logs

    settings = read_settings()
    logs.configure(settings)
    known = [name.upper() for name in type(settings).model_fields]
    given = {name.removeprefix("FITSERVE_").upper() for name in os.environ if name.startswith("FITSERVE_")}
    for name in sorted(given.difference(known, CLIENT_SETTINGS)):
        log.warning("FITSERVE_%s is not a setting, and is ignored.%s", name, suggestion(name, known))
    return settings
