"""`w2v up`, and its two halves."""

import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
DataDir = Annotated[Path | None, typer.Option(help="Unset: W2V_DATA_DIR, or else ./w2v-data.")]
Demo = Annotated[bool, typer.Option("--demo", envvar="W2V_DEMO", help="Train `demo`, once.")]
NoAuth = Annotated[
    bool, typer.Option("--no-auth", help="Allow an address that is not local without an API key.")
]


def _server_command(with_worker: bool, name: str, doc: str) -> Callable[..., None]:
    def command(
        demo: Demo = False,
        host: Host = "127.0.0.1",
        port: Port = 8000,
        data_dir: DataDir = None,
        no_auth: NoAuth = False,
    ) -> None:
        from app.cli.server import serve
        from worker.settings import Settings

        serve(Settings.read(data_dir=data_dir), host, port, no_auth, demo, with_worker)

    command.__name__, command.__doc__ = name, doc
    return command


up = _server_command(True, "up", "Run the API and a worker, with nothing else installed.")
api = _server_command(False, "api", "Run the API alone.")


def worker(
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only test that the database and the broker answer.")
    ] = False,
    embedded: Annotated[bool, typer.Option("--embedded", hidden=True)] = False,
) -> None:
    """Run a Celery worker alone."""
    from worker import celery_app, tether
    from worker.settings import Settings
    from worker.store.database import Store

    settings = Settings.read(data_dir=data_dir)
    store = Store.open(settings)
    if check:
        celery_app.check(store, settings)
        return
    if embedded:
        tether.when_cut(lambda: os.kill(os.getpid(), signal.SIGTERM))
    celery_app.work(store, settings, quiet=embedded)
