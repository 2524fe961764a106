"""`cca uninstall`."""

import typer

from adapter.cli._terminal import DryRun, Terminal, Yes

app = typer.Typer()


@app.command()
def uninstall(yes: Yes = False, dry_run: DryRun = False) -> None:
    """Undo set-up, and keep the memory.

    Removes the service, and restores the env file and OpenClaw's settings.
    """
    from adapter.install import setup

    setup.uninstall(Terminal(take_defaults=yes), yes=yes, dry_run=dry_run)
