"""Each command imports what it needs when it runs, so that `--help` is instant."""

import os
import stat
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from app.cli import remote
from app.cli.failures import read_settings, service_settings
from app.cli.remote.server import leave_url

commands = typer.Typer(
    help="Turns a labelled table into a versioned prediction endpoint. Settings are FITSERVE_* variables.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
# What these commands write holds users' tables, so the machine's other accounts may not read it.
STORING = ("serve", "demo", "worker", "migrate", "backup", "restore")
Host = Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all of them.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 for any free one.")]
ApiProcesses = Annotated[int, typer.Option(min=1, help="Processes that answer requests. Each can fill one core.")]
NoWorker = Annotated[bool, typer.Option("--no-worker", help="Leave jobs to `fitserve worker`.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fitserve {version('fitserve')}")
        raise typer.Exit


@commands.callback()
def _options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the release.")] = False,
) -> None:
    if context.invoked_subcommand in STORING:
        os.umask(os.umask(stat.S_IRWXO) | stat.S_IRWXO)


@commands.command()
def serve(
    host: Host = "127.0.0.1", port: Port = 8000, api_processes: ApiProcesses = 1, no_worker: NoWorker = False
) -> None:
    """Migrate, then run the API and a worker."""
    from app.cli import supervisor

    supervisor.serve(service_settings(), host, port, api_processes, worker=not no_worker, on_listening=leave_url)


@commands.command()
def demo(host: Host = "127.0.0.1", port: Port = 8000, api_processes: ApiProcesses = 1) -> None:
    """Serve, train on a sample, and show how to predict."""
    from app.cli import supervisor
    from app.cli.demo import show

    os.environ.setdefault("FITSERVE_LOG_LEVEL", "warning")  # Or the log buries what the demo prints.
    settings = service_settings()

    def start_tour(url: str) -> None:
        leave_url(url)
        threading.Thread(target=show, args=(url, settings), daemon=True).start()

    supervisor.serve(settings, host, port, api_processes, worker=True, on_listening=start_tour)


@commands.command()
def sample() -> None:
    """Print a table of made-up customers, to try things on."""
    from app.cli.sample import sample

    print(sample().decode())


remote.register(commands)


@commands.command()
def worker() -> None:
    """Run jobs, once the database is migrated."""
    from app.cli import roles

    roles.worker(service_settings())


@commands.command()
def migrate() -> None:
    """Bring the database to this release's schema."""
    from app.db import Database
    from app.services import migrating

    with closing(Database(read_settings().database)) as database:
        migrating.migrate(database)
    print("The database is up to date.")


@commands.command()
def verify(
    backup: Annotated[Path | None, typer.Argument(help="A backup to check; the service if absent.")] = None,
) -> None:
    """Replay every version's check rows, changing nothing."""
    from app.services import verifying
    from app.services.context import Context

    settings = read_settings()
    if backup:
        settings = settings.model_copy(update={"data_dir": backup, "database_url": None, "storage_url": None})
    passed = failed = 0
    with closing(Context(settings)) as context:
        for verdict in verifying.verify(context):
            print(f"{verdict.model} version {verdict.version}: {verdict.error or 'ok'}")
            passed += verdict.error is None
            failed += verdict.error is not None
    print(f"Versions that pass: {passed}. Versions that fail: {failed}.")
    raise typer.Exit(1 if failed else 0)


@commands.command()
def score(
    bundle: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An exported version that you trust.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The rows, in any format of an upload.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="A .csv, .parquet or .arrow file to write.")
    ] = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy into the output. May be repeated.")] = None,
    coverage: Annotated[float | None, typer.Option(help="Add intervals or label sets.")] = None,
    threshold: Annotated[float | None, typer.Option(help="With two classes, replaces the version's.")] = None,
    allow_absent: Annotated[bool, typer.Option("--allow-absent", help="Read an absent column as missing.")] = False,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> None:
    """Predict for a file, with no server or database."""
    from app.cli import score

    scoring = {"coverage": coverage, "threshold": threshold, "allow_absent": allow_absent}
    reading = {"delimiter": delimiter, "encoding": encoding, "decimal": decimal, "date_format": date_format}
    score.score(bundle, file, output, keep or (), {**scoring, **reading}, read_settings().limits)


@commands.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Copy all records and files, even while serving."""
    from app.services.backup import back_up

    print(f"Backed up {back_up(read_settings(), folder)} to {folder}.")


@commands.command()
def restore(folder: Annotated[Path, typer.Argument(help="A folder made by `fitserve backup`.")]) -> None:
    """Fill an empty database and store from a backup."""
    from app.services import backup

    print(f"Restored {backup.restore(read_settings(), folder)}.")
