"""Opens the data folder and its database, and brings both up to today's version."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine
from sqlalchemy.exc import SQLAlchemyError

from w2vcore.embeddings.folder import sync
from w2vcore.errors import BadSetup, StorageFailed
from worker.settings import Settings


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Store:
    """Every write transaction starts with its write, which takes the lock on any database."""

    root: Path
    engine: Engine

    @classmethod
    def connect(cls, settings: Settings) -> Self:
        """For a process whose parent has opened it."""
        root, url = settings.data_dir.resolve(), settings.database_url
        address = url.get_secret_value() if url else sqlite_url(root / "records.db")
        return cls(root, create_engine(address, max_overflow=-1))

    @classmethod
    def open(cls, settings: Settings) -> Self:
        root = settings.data_dir.resolve()
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds people's text
            for part in ("corpora", "models", "derived", "scratch"):
                (root / part).mkdir(mode=0o700, exist_ok=True)
            store = cls.connect(settings)
            with store.setup_lock():
                _migrate(store.engine, root)
        except (OSError, SQLAlchemyError, ImportError) as error:
            raise BadSetup(f"cannot open the data folder {root} or its database: {error}") from None
        return store

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees the records as they were at its first query, whatever is written meanwhile."""
        with self.engine.connect() as db:
            if self.engine.dialect.name == "sqlite":
                db.exec_driver_sql("BEGIN")  # its driver begins only before a write
            else:
                db.execution_options(isolation_level="REPEATABLE READ")
            yield db

    def setup_lock(self) -> FileLock:
        """Held while making tables, since the API and the worker start at the same time."""
        return FileLock(self.root / "setup.lock")

    def corpus_folder(self, corpus: str) -> Path:
        return self.root / "corpora" / corpus

    def model_folder(self, attempt: str) -> Path:
        return self.root / "models" / attempt

    def derived_folder(self, name: str) -> Path:
        """For what is made after a model: an index, metadata, a snapshot or a job's file."""
        return self.root / "derived" / name

    def discard(self, derived: str | None) -> None:
        if derived:
            shutil.rmtree(self.derived_folder(derived), ignore_errors=True)

    def scratch_folder(self, attempt: str) -> Path:
        return self.root / "scratch" / attempt


@contextmanager
def deriving(folder: Path) -> Iterator[Path]:
    """A new folder, which is whole on the disk before a record can name it."""
    try:
        folder.mkdir()
        yield folder
        for path in (*folder.iterdir(), folder, folder.parent):
            sync(path)
    except OSError as error:
        raise StorageFailed(f"cannot write to the data folder: {error.strerror}") from None


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path), query={"timeout": "30"}).render_as_string()


def _migrate(engine: Engine, root: Path) -> None:
    # Imported here, so that a job's process starts without it.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", "worker.store:migrations")
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never wait
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # or each CREATE commits on its own
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise BadSetup(f"{root} was written by a newer release ({error}); upgrade") from None
