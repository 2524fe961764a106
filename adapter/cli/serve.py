"""`cca serve`."""

import typer

app = typer.Typer()


@app.command()
def serve() -> None:
    """Run the server in this terminal. Settings come from the environment and the env file."""
    from adapter.main import main

    main()
