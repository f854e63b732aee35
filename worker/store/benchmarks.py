"""Benchmark files that users have stored, by name."""

import shutil
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select

from w2vcore.errors import Conflict, NotFound
from w2vcore.evaluation import benchmarks as reader
from w2vcore.evaluation.params import Benchmark, BenchmarkFormat
from worker.store import jobs
from worker.store.database import Store, deriving, new_id
from worker.store.schema import benchmarks


class Stored(BaseModel):
    name: str
    format: BenchmarkFormat
    files: list[str] = Field(description="A second one is a classifier's test set.")
    created_at: datetime
    folder: str = Field(exclude=True)

    def located(self, store: Store) -> Benchmark:
        folder = store.derived_folder(self.folder)
        test = {"test": folder / "1", "test_name": self.files[1]} if self.files[1:] else {}
        return Benchmark.parse(
            dict(self.format) | {"file": folder / "0", "name": self.files[0]} | test
        )


def put(
    store: Store, name: str, format: BenchmarkFormat, files: Sequence[tuple[str, Iterable[bytes]]]
) -> Stored:
    """Replaces one of that name, once the new one has been read without fault."""
    row: dict[str, Any] = {"name": name, "format": format.model_dump(), "folder": new_id()}
    row |= {"files": [called for called, _ in files], "created_at": time.time()}
    stored, folder = Stored.model_validate(row), store.derived_folder(row["folder"])
    try:
        with deriving(folder):
            for number, (_, chunks) in enumerate(files):
                with (folder / str(number)).open("wb") as file:
                    file.writelines(chunks)
        reader.read(stored.located(store))
        with store.engine.begin() as db:
            old = db.scalar(_deletion(name))
            _check_unused(store, name)
            db.execute(insert(benchmarks).values(row))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    store.discard(old)
    return stored


def everything(store: Store) -> list[Stored]:
    with store.engine.connect() as db:
        rows = db.execute(select(benchmarks).order_by(benchmarks.c.name)).mappings()
        return [Stored.model_validate(row) for row in rows]


def find(store: Store, names: Sequence[str]) -> list[Benchmark]:
    known = {each.name: each for each in everything(store)}
    for name in names:
        if name not in known:
            raise _missing(name)
    return [known[name].located(store) for name in names]


def remove(store: Store, name: str) -> None:
    with store.engine.begin() as db:
        if (folder := db.scalar(_deletion(name))) is None:
            raise _missing(name)
        _check_unused(store, name)
    store.discard(folder)


def _check_unused(store: Store, name: str) -> None:
    for job in jobs.newest(store, "queued", "running", limit=100_000):
        if name in (job.promote_if or job.params).get("benchmarks", ()):
            raise Conflict(f"job {job.id} needs this benchmark; wait for it, or cancel it")


def _deletion(name: str) -> Any:
    return delete(benchmarks).where(benchmarks.c.name == name).returning(benchmarks.c.folder)


def _missing(name: str) -> NotFound:
    return NotFound(f"there is no benchmark {name[:100]!r}; store one with PUT /benchmarks/NAME")
