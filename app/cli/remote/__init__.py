"""Commands that call a running server, as any client would."""

import typer

from app.cli.remote import records, scoring, training


def register(commands: typer.Typer) -> None:
    for command in (training.train, training.tune, scoring.predict, scoring.evaluate, scoring.explain, records.promote):
        commands.command()(command)
    for group in (records.datasets, records.jobs, records.models, records.keys):
        commands.add_typer(group)
