"""The `fitserve` command."""


def main() -> None:
    from app.cli.commands import commands
    from app.cli.failures import explained

    with explained():
        commands()
