"""Commands that call a running server, as any client would."""

import typer

from app.cli.remote import exploring, records, scoring, training


def register(commands: typer.Typer) -> None:
    learning = training.train, training.tune, exploring.explore
    for command in (*learning, scoring.predict, scoring.evaluate, scoring.explain, records.promote):
        commands.command()(command)
    for group in (records.datasets, records.jobs, records.models, records.keys):
        commands.add_typer(group)
