"""Model names and their versions."""

import shutil
import time
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, computed_field
from sqlalchemy import Select, bindparam, delete, insert, select, update

from w2vcore.embeddings.manifest import Manifest
from w2vcore.errors import Conflict, InvalidParameter, NoModel
from worker.store import jobs
from worker.store.database import Store
from worker.store.jobs import Job
from worker.store.schema import names, versions

DEFAULT, DEMO = "default", "demo"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


class Version(BaseModel):
    name: str
    version: int
    current: bool
    job: str
    words: int
    dim: int
    created_at: datetime
    folder: str = Field(description="Its model folder, under models/ in the data folder.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def model(self) -> str:
        return f"{self.name}@{self.version}"


_IS_CURRENT = versions.c.version.is_not_distinct_from(names.c.current)
_ALL = select(versions, _IS_CURRENT.label("current")).join(names, names.c.name == versions.c.name)
_NAMED = _ALL.where(versions.c.name == bindparam("name"))
_CURRENT = _NAMED.where(_IS_CURRENT)
_NUMBERED = _NAMED.where(versions.c.version == bindparam("version"))
_IMPLIED = _ALL.where(_IS_CURRENT).order_by(versions.c.name != DEFAULT, versions.c.name).limit(10)


def _find(store: Store, query: Select[Any], **values: Any) -> list[Version]:
    with store.engine.connect() as db:
        return [Version.model_validate(row) for row in db.execute(query, values).mappings()]


def everything(store: Store) -> list[Version]:
    return _find(store, _ALL.order_by(versions.c.name, versions.c.version))


def resolve(store: Store, model: str | None) -> Version:
    """`name@3`; a name's current version; or, for None, the model that is clearly meant."""
    if model is None:
        found = _find(store, _IMPLIED)
        found = [version for version in found if version.name != DEMO] or found
        if len(found) > 1 and found[0].name != DEFAULT:
            choices = ", ".join(version.name for version in found)
            raise InvalidParameter(f"say which model to use, with model=: there are {choices}")
    else:
        name, number = _parse(model)
        found = _find(store, _CURRENT if number is None else _NUMBERED, name=name, version=number)
    if not found:
        raise _missing(store, model)
    return found[0]


def _parse(model: str) -> tuple[str, int | None]:
    name, at, number = model.partition("@")
    if at and not (number.isdecimal() and len(number) < 10):
        raise InvalidParameter(f"{model[:100]!r} is not a model; write name or name@3")
    return name, int(number) if at else None


def _missing(store: Store, model: str | None) -> NoModel:
    name = model and _parse(model)[0]
    start = "there is no model yet" if model is None else f"there is no model {model[:100]!r}"
    if coming := jobs.newest(store, "queued", "running", name=name, kinds=jobs.PUBLISHING):
        job = coming[-1]
        return NoModel(f"{start}; job {job.id} is {job.status}: GET /jobs/{job.id}", job=job.id)
    known = everything(store)
    if own := [version.model for version in known if name in (None, version.name)]:
        return NoModel(
            f"{start}{' that is current' * ('@' not in (model or ''))}; ask for one of"
            f" {', '.join(own[-10:])}, or promote one with PUT /models/{{name}}/current"
        )
    if known:
        choices = ", ".join(list(dict.fromkeys(version.name for version in known))[:20])
        return NoModel(f"{start}; there are {choices}")
    return NoModel(f"{start}; train one with POST /train")


def publish(store: Store, job: Job, manifest: Manifest, report: dict[str, Any]) -> bool:
    """Number, promote and end the job in one transaction, unless its attempt has lapsed."""
    attempt, now = job.held, time.time()
    named = update(names).where(names.c.name == job.name)
    with store.engine.begin() as db:
        if not attempt.write(db, heard_at=now):
            return False
        count = named.values(last_version=names.c.last_version + 1)
        number = db.scalar(count.returning(names.c.last_version))
        facts = {"words": manifest.words, "dim": manifest.dim, "created_at": now}
        db.execute(
            insert(versions).values(
                name=job.name, version=number, folder=attempt.folder, job=job.id, **facts
            )
        )
        if job.promote:
            # A job that ends late must not undo a choice made after it was asked for.
            asked = job.created_at.timestamp()
            promotion = named.where(names.c.chosen_at <= asked)
            db.execute(promotion.values(current=number, chosen_at=asked))
        used = manifest.model_dump(include={"params", "loss", "warnings"})
        result = report | used | {"progress": 1, "model": f"{job.name}@{number}"}
        return attempt.write(db, status="succeeded", report=result, ended_at=time.time())


def promote(store: Store, name: str, version: int) -> Version:
    exists = select(versions).where(versions.c.name == name, versions.c.version == version).exists()
    choice = update(names).where(names.c.name == name, exists)
    with store.engine.begin() as db:
        db.execute(choice.values(current=version, chosen_at=time.time()))
    return resolve(store, f"{name}@{version}")


def remove(store: Store, model: str) -> None:
    """Delete one version, or all of a name's."""
    name, number = _parse(model)
    own = versions.c.name == name
    doomed = delete(versions).where(
        own, *([] if number is None else [versions.c.version == number])
    )
    with store.engine.begin() as db:
        folders = db.scalars(doomed.returning(versions.c.folder)).all()
        left = db.scalars(select(versions.c.version).where(own)).all()
        current = db.scalar(select(names.c.current).where(names.c.name == name))
        for job in jobs.newest(store, "queued", "running", limit=10_000) if folders else ():
            if job.base and _parse(job.base)[0] == name and _parse(job.base)[1] not in left:
                raise Conflict(f"job {job.id} goes on from {job.base}; wait for it, or cancel it")
        if not left:
            db.execute(update(names).where(names.c.name == name).values(current=None, chosen_at=0))
        elif folders and number == current:
            raise Conflict(
                f"{model} is current; promote another version with PUT /models/{name}/current"
                f" first, or delete them all with DELETE /models/{name}"
            )
    if not folders:
        raise _missing(store, model)
    for folder in folders:
        shutil.rmtree(store.model_folder(folder), ignore_errors=True)
