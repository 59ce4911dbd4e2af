"""The `fitserve` command."""

import atexit
import gc


def main() -> None:
    from app.cli.commands import commands
    from app.cli.failures import explained

    atexit.register(gc.freeze)  # Or collecting all that the libraries made takes a quarter of a short command.
    with explained():
        commands()
