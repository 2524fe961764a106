"""`cca doctor`."""

import json
from dataclasses import asdict

import typer

from adapter.cli._terminal import AsJson, printable

app = typer.Typer()

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the installation, and say how to mend it.

    Exits with 1 if a check fails. A warning is not a failure.
    """
    from adapter.install.doctor import examine

    findings = examine()
    healthy = all(finding.status != "fail" for finding in findings)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": list(map(asdict, findings))}, indent=2))
    else:
        for finding in findings:
            typer.secho(f"{finding.status:5}", fg=_COLOURS[finding.status], nl=False)
            text = finding.detail + (f"\n-> {finding.remedy}" if finding.remedy else "")
            typer.echo(f"{finding.name:12}" + printable(text).replace("\n", "\n" + " " * 17))
    raise typer.Exit(0 if healthy else 1)
