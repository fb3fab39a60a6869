"""Define the `sooner` command. Each part's work lives in a module of its own, imported on use."""

import gc
from typing import Annotated

import typer

from cli import on_demand

COMMANDS = {
    "key": ("cli.keys:key", "Print the API key."),
    "reseal": ("cli.keys:reseal", "Encrypt the stored secrets under a new key."),
    "restored": ("cli.restored:restored", "Say that the database is from a backup."),
    "poll": ("cli.orders:poll", "Poll a channel now."),
    "why": ("cli.orders:why", "Show an order's story, in words that can be passed on."),
    "reconcile": ("cli.shops:reconcile", "Compare a channel with its platform now."),
    "subscribe": ("cli.push:subscribe", "Subscribe to a platform's pushes."),
    "doctor": ("cli.doctor.command:doctor", "Check settings, connections and workers."),
    "simulate": ("cli.simulate.command:simulate", "Replay orders through the polling policies."),
    "inbox": ("cli.inbox:app", "Look into the webhooks that were not applied."),
    "deliveries": (
        "cli.deliveries:app",
        "List or resend the events that an endpoint has not accepted.",
    ),
    "privacy": ("cli.shops:privacy_app", "Answer buyers' and shops' privacy requests."),
    "import": ("cli.imports.commands:app", "Load files, each whole or not at all."),
    "export": ("cli.exports:app", "Write orders or shipments as CSV."),
    "report": ("cli.reports:app", "Show waits, calls and outcomes."),
}

app = typer.Typer(
    cls=on_demand.group_of(COMMANDS),
    help="Gets marketplace orders into your own system: early, once and in order.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
schedules = typer.Typer(help="Manage Temporal's schedules.", no_args_is_help=True)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"sooner {version('sooner')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    seconds: Annotated[
        float | None, typer.Option(min=1, help="Stop after this long, with the reports.")
    ] = None,
) -> None:
    """Run everything against simulated marketplaces, in a home that is thrown away."""
    from cli.demo.run import demo as run_demo
    from runtime import process

    process.run(lambda s: process.until_stopped(run_demo(s.settings, seconds)), supervisor=True)


@app.command()
def up() -> None:
    """Run everything on this machine, with embedded servers where none are set."""
    from cli.up import up as run_up
    from runtime import process

    process.run(lambda s: process.until_stopped(run_up(s.settings)), supervisor=True)


@app.command("worker")
def run_worker() -> None:
    """Run a worker, which does all the background work."""
    import worker

    worker.main()


@app.command()
def web() -> None:
    """Serve the API and the dashboard, and take webhooks."""
    from runtime import process, web_server

    process.run(lambda s: process.until_stopped(web_server.serve_until_cancelled(s)))


@app.command()
def migrate() -> None:
    """Bring the database up to date."""
    from db import schema
    from runtime import process

    process.run(lambda s: schema.migrate(s.db))
    typer.echo("The database is up to date.")


@schedules.command()
def sync() -> None:
    """Make the schedules match the settings. A paused one stays paused."""
    import starter

    starter.main()


app.add_typer(schedules, name="schedules")


def main() -> None:
    # Collecting garbage among the imported modules would take a quarter of a short command.
    gc.set_threshold(200_000)
    try:
        app(prog_name="sooner")
    finally:
        gc.freeze()
