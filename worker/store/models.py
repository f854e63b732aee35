"""Model names and their versions."""

import shutil
import time
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, computed_field
from sqlalchemy import Connection, Select, bindparam, delete, insert, select, update

from w2vcore import Model
from w2vcore.embeddings.manifest import Manifest
from w2vcore.errors import Conflict, InvalidParameter, NoModel
from w2vcore.search.records import Records
from worker.store import jobs, schema
from worker.store.database import Store, deriving, new_id
from worker.store.jobs import Job
from worker.store.schema import collections, findings, names, versions

DEFAULT, DEMO = "default", "demo"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_INDEXED_FROM = 10_000_000  # values; an exact query of fewer is about as fast as an approximate one


class Version(BaseModel):
    name: str
    version: int
    current: bool
    job: str
    words: int
    dim: int
    created_at: datetime
    folder: str = Field(description="Its model folder, under models/ in the data folder.")
    recall: float | None = Field(description="Of `exact=false`, at 10. Null while that is exact.")
    approximate: str | None = Field(None, exclude=True)
    metadata: str | None = Field(None, exclude=True)

    @property
    def parts(self) -> tuple[str, str | None, str | None]:
        """The folders that its answers depend on."""
        return self.folder, self.approximate, self.metadata

    @computed_field  # type: ignore[prop-decorator]
    @property
    def model(self) -> str:
        return f"{self.name}@{self.version}"


_IS_CURRENT = versions.c.version.is_not_distinct_from(names.c.current)
_ALL = select(versions, names.c.metadata, _IS_CURRENT.label("current")).join(
    names, names.c.name == versions.c.name
)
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
        if manifest.words * manifest.dim >= _INDEXED_FROM and not job.parent:
            request = {"params": {}, "model": f"{job.name}@{number}"}
            jobs.add(db, job.name, None, request, "index", "short")
        used = manifest.model_dump(include={"params", "loss", "holdout"})
        used["warnings"] = manifest.warnings + report.get("warnings", [])
        result = report | used | {"progress": 1, "model": f"{job.name}@{number}"}
        return attempt.write(db, status="succeeded", report=result, ended_at=time.time())


def completed(store: Store, version: Version, model: Model) -> Model:
    """The model with what was made for it later."""
    space = model.space
    if version.approximate:
        from w2vcore.search.approximate import Approximate  # FAISS is slow to import

        index = Approximate.open(store.derived_folder(version.approximate), space.index)
        space = replace(space, approximate=index)
    if version.metadata:
        space = replace(space, metadata=Records.load(store.derived_folder(version.metadata)))
    return Model(space)


def set_approximate(db: Connection, version: Version, folder: str, recall: float) -> str | None:
    """Returns the folder that it replaces."""
    own = versions.c.folder == version.folder
    old: str | None = db.scalar(select(versions.c.approximate).where(own))
    if not db.execute(
        update(versions).where(own).values(approximate=folder, recall=recall)
    ).rowcount:
        raise NoModel(f"{version.model} was deleted")
    return old


def set_metadata(store: Store, name: str, records: Records | None) -> None:
    """For every version of the name, those to come included."""
    folder, named = store.derived_folder(new_id()), update(names).where(names.c.name == name)
    try:
        if records:
            with deriving(folder):
                records.save(folder)
        with store.engine.begin() as db:
            old = db.execute(named.values(name=name).returning(names.c.metadata)).first()
            if old is None:
                raise _missing(store, name)
            db.execute(named.values(metadata=folder.name if records else None))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    store.discard(old[0])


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
        folders = db.execute(
            doomed.returning(*versions.c["version", "folder", "approximate"])
        ).all()
        _release(db, [f"{name}@{each.version}" for each in folders])
        db.execute(delete(findings).where(findings.c.folder.in_([each.folder for each in folders])))
        left = db.scalars(select(versions.c.version).where(own)).all()
        current = db.scalar(select(names.c.current).where(names.c.name == name))
        for job in jobs.newest(store, "queued", "running", limit=10_000) if folders else ():
            if job.base and _parse(job.base)[0] == name and _parse(job.base)[1] not in left:
                raise Conflict(f"job {job.id} goes on from {job.base}; wait for it, or cancel it")
        metadata = None
        if folders and not left:
            metadata = db.scalar(select(names.c.metadata).where(names.c.name == name))
            cleared = {"current": None, "chosen_at": 0, "metadata": None}
            db.execute(update(names).where(names.c.name == name).values(cleared))
        elif folders and number == current:
            raise Conflict(
                f"{model} is current; promote another version with PUT /models/{name}/current"
                f" first, or delete them all with DELETE /models/{name}"
            )
    if not folders:
        raise _missing(store, model)
    store.discard(metadata)
    for _, folder, approximate in folders:
        shutil.rmtree(store.model_folder(folder), ignore_errors=True)
        store.discard(approximate)


def _release(db: Connection, doomed: list[str]) -> None:
    """Refuses for a version that a collection needs, and cancels the building of their indexes."""
    used = select(collections.c.name, collections.c.model).where(collections.c.model.in_(doomed))
    for collection, model in db.execute(used):
        raise Conflict(
            f"the collection {collection} is tied to {model}; move it to another version with POST"
            f" /collections/{collection}/embed, or delete it"
        )
    table = schema.jobs
    due = table.c.kind == "index", table.c.ended_at.is_(None)
    ending = update(table).where(*due, table.c.request["model"].as_string().in_(doomed))
    db.execute(ending.values(status="cancelled", ended_at=time.time()))
