"""A fault that an operator can mend gets a sentence and exit status 1, not a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from app.errors import FitserveError, Invalid

if TYPE_CHECKING:
    from app.settings import Settings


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
