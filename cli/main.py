"""The `sooner` command. Each part's work lives in a module of its own.

The servers are imported by the commands that run them, which halves the start of all the others.
"""

from typing import Annotated

import typer

from cli import deliveries, exports, inbox, keys, orders, push, reports, shops
from cli.doctor.command import doctor
from cli.imports import commands as imports
from cli.simulate.command import simulate
from runtime import process

app = typer.Typer(
    help="Gets marketplace orders into your own system: early, once and in order.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
schedules = typer.Typer(help="Temporal's schedules.", no_args_is_help=True)


@app.command()
def demo(
    seconds: Annotated[
        float | None, typer.Option(min=1, help="Stop after this long, with the reports.")
    ] = None,
) -> None:
    """Run everything against simulated marketplaces, in a home that is thrown away."""
    from cli.demo.run import demo as run_demo

    process.run(lambda s: process.until_stopped(run_demo(s.settings, seconds)), supervisor=True)


@app.command()
def up() -> None:
    """Run everything on this machine, with embedded servers where none are set."""
    from cli.up import up as run_up

    process.run(lambda s: process.until_stopped(run_up(s.settings)), supervisor=True)


@app.command("worker")
def run_worker() -> None:
    """Run the task queues."""
    import worker

    worker.main()


@app.command()
def web() -> None:
    """Serve the API and the dashboard, and take webhooks."""
    from runtime import web_server

    process.run(lambda s: process.until_stopped(web_server.serve_until_cancelled(s)))


@app.command()
def migrate() -> None:
    """Bring the database up to date."""
    from db import schema

    process.run(lambda s: schema.migrate(s.db))
    typer.echo("The database is up to date.")


@schedules.command()
def sync() -> None:
    """Make the schedules match the settings. A paused one stays paused."""
    import starter

    starter.main()


app.command()(keys.key)
app.command()(keys.reseal)
app.command()(orders.poll)
app.command()(orders.why)
app.command()(shops.reconcile)
app.command()(push.subscribe)
app.command()(doctor)
app.command()(simulate)
app.add_typer(inbox.app, name="inbox")
app.add_typer(deliveries.app, name="deliveries")
app.add_typer(shops.privacy_app, name="privacy")
app.add_typer(schedules, name="schedules")
app.add_typer(imports.app, name="import")
app.add_typer(exports.app, name="export")
app.add_typer(reports.app, name="report")


def main() -> None:
    app(prog_name="sooner")
