import contextvars
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.db import DatabaseDown

log = logging.getLogger(__name__)


@contextmanager
def every(
    seconds: float, chore: Callable[[], object], patience_seconds: float | None = None, at_once: bool = False
) -> Iterator[None]:
    """Repeats a chore on a thread while the block lasts, whatever it raises.

    The end of the block waits for a chore under way, for at most `patience_seconds` if given.
    """
    done = threading.Event()

    def repeat() -> None:
        pause = 0 if at_once else seconds
        while not done.wait(pause):
            pause = seconds
            try:
                chore()
            except DatabaseDown:
                pass  # Each process reports an outage once, elsewhere.
            except Exception:
                log.exception("A background chore failed, and will be tried again.")

    thread = threading.Thread(target=contextvars.copy_context().run, args=[repeat], name="chore", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(patience_seconds)
