"""Job records. The row is the truth: a Celery message only tells a worker to look."""

import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from w2vcore.embeddings.manifest import HoldoutFacts
from w2vcore.errors import Conflict, JobCrashed, NotFound
from w2vcore.progress import Stage
from worker.store import presence
from worker.store.database import Store, new_id
from worker.store.schema import jobs, names

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
# A training uses all of a worker's cores, so short jobs have a process that never waits for one.
Queue = Literal["training", "gpu", "short"]
MAX_LOST = 3

# Each kind has a module of its name in `worker/jobs`. These ones end in a new model version.
PUBLISHING = ("train", "import", "retrofit")

_NO_GPU = "this job needs a GPU, and no worker with one is running; start one, or use backend=auto"

_CHILD = jobs.alias("child")
_AWAITING = select(_CHILD.c.parent).where(_CHILD.c.ended_at.is_(None), _CHILD.c.parent.is_not(None))
_READY = (jobs.c.status == "queued") & jobs.c.id.not_in(_AWAITING)


class Job(BaseModel):
    id: str
    kind: str = Field(description="What it does, such as train.")
    queue: Queue
    status: Status
    name: str = Field(description="The name of the model that it makes a version of, or works on.")
    corpus: str | None = Field(description="Its corpus's id, which later jobs can use.")
    path: str | None = None
    params: dict[str, Any] = Field(description="As given; once it has succeeded, as used.")
    base: str | None = Field(None, description="The version that it goes on from.")
    promote: bool = False
    promote_if: dict[str, Any] | None = None
    parent: str | None = Field(None, description="The sweep that it is a point of.")
    stage: Stage | None = None
    progress: float = Field(0, description="From 0 to 1.")
    epoch: int = 0
    loss: list[float] = Field([], description="Each finished epoch's mean loss per prediction.")
    holdout: HoldoutFacts | None = Field(None, description="With `holdout`: its scores.")
    words_per_second: float | None = None
    eta_seconds: float | None = None
    model: str | None = Field(
        None, description="name@version: the one that it works on, or has made."
    )
    result: dict[str, Any] | None = Field(None, description="What it has made, if not a model.")
    warnings: list[str] = []
    error: dict[str, Any] | None = Field(None, description="A problem, if it has failed.")
    attempt: int
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @property
    def held(self) -> "Attempt":
        return Attempt(self.id, self.attempt)


def _job(store: Store, row: RowMapping) -> Job:
    over: dict[str, Any] = {"stage": None, "eta_seconds": None} if row["ended_at"] else {}
    if (row["status"], row["queue"]) == ("queued", "gpu") and not presence.any_gpu(store):
        over["warnings"] = [_NO_GPU]
    return Job.model_validate({**row, **row["request"], **row["report"], **over})


@dataclass(frozen=True)
class Attempt:
    """One worker's right to write to one job. It lapses when the job is cancelled or requeued."""

    job: str
    number: int

    @property
    def folder(self) -> str:
        return f"{self.job}-{self.number}"

    def write(self, db: Connection, *conditions: Any, **values: Any) -> bool:
        held = jobs.c.id == self.job, jobs.c.attempt == self.number, jobs.c.status == "running"
        return db.execute(update(jobs).where(*held, *conditions).values(values)).rowcount == 1


def submit(
    store: Store,
    name: str,
    corpus: str | None,
    request: dict[str, Any],
    kind: str = "train",
    queue: Queue = "training",
) -> Job:
    """`request` has fields of `Job`. One whose `params` ask for CUDA waits for a GPU worker."""
    _reserve(store, name)
    with store.engine.begin() as db:
        added = add(db, name, corpus, request, kind, queue)
    return _job(store, added)


def submit_sweep(
    store: Store, name: str, corpus: str, params: dict[str, Any], points: list[dict[str, Any]]
) -> Job:
    """A training for each point, and the job that ranks them once they have all ended."""
    _reserve(store, name)
    with store.engine.begin() as db:
        sweep = add(db, name, corpus, {"params": params}, "sweep", "training")
        for number, point in enumerate(points):
            add(
                db,
                name,
                corpus,
                {"params": point, "point": number},
                "train",
                "training",
                sweep["id"],
            )
    return _job(store, sweep)


def children(store: Store, job: str) -> list[Job]:
    with store.engine.connect() as db:
        rows = db.execute(select(jobs).where(jobs.c.parent == job)).mappings().all()
    return [_job(store, row) for row in sorted(rows, key=lambda row: row["request"]["point"])]


def _reserve(store: Store, name: str) -> None:
    with suppress(IntegrityError), store.engine.begin() as db:
        db.execute(insert(names).values(name=name, last_version=0, chosen_at=0))


def add(
    db: Connection,
    name: str,
    corpus: str | None,
    request: dict[str, Any],
    kind: str,
    queue: Queue,
    parent: str | None = None,
) -> RowMapping:
    queue = "gpu" if request["params"].get("backend") == "cuda" else queue
    row = {"kind": kind, "queue": queue, "name": name, "corpus": corpus, "request": request}
    fresh = insert(jobs).values(
        id=new_id(),
        status="queued",
        attempt=0,
        lost=0,
        report={},
        parent=parent,
        created_at=time.time(),
        **row,
    )
    return db.execute(fresh.returning(jobs)).mappings().one()


def get(store: Store, job: str) -> Job:
    with store.engine.connect() as db:
        row = db.execute(select(jobs).where(jobs.c.id == job)).mappings().first()
    if row is None:
        raise NotFound(f"there is no job {job[:100]!r}; GET /jobs lists them")
    return _job(store, row)


def newest(
    store: Store,
    *statuses: Status,
    name: str | None = None,
    kinds: Collection[str] = (),
    limit: int = 100,
    offset: int = 0,
) -> list[Job]:
    query = select(jobs).order_by(jobs.c.created_at.desc()).limit(limit).offset(offset)
    if statuses:
        query = query.where(jobs.c.status.in_(statuses))
    if kinds:
        query = query.where(jobs.c.kind.in_(kinds))
    if name:
        query = query.where(jobs.c.name == name)
    with store.engine.connect() as db:
        return [_job(store, row) for row in db.execute(query).mappings()]


def ended_after(store: Store, moment: float) -> list[Job]:
    query = select(jobs).where(jobs.c.ended_at > moment).order_by(jobs.c.ended_at)
    with store.engine.connect() as db:
        return [_job(store, row) for row in db.execute(query).mappings()]


def cancel(store: Store, job: str) -> Job:
    """A job that has ended stays as it is. A running one stops at its worker's next write."""
    unfinished = update(jobs).where(
        (jobs.c.id == job) | (jobs.c.parent == job), jobs.c.ended_at.is_(None)
    )
    with store.engine.begin() as db:
        db.execute(unfinished.values(status="cancelled", ended_at=time.time()))
    return get(store, job)


def waiting_queues(store: Store) -> list[Queue]:
    with store.engine.connect() as db:
        return list(db.scalars(select(jobs.c.queue).where(_READY).distinct()))


def result_file(store: Store, job: str) -> Path:
    found = get(store, job)
    name = (found.result or {}).get("file")
    if not name or not (path := store.derived_folder(found.held.folder) / name).exists():
        cause = "its file was deleted" if name else f"it is {found.status}, with no file"
        raise NotFound(f"job {found.id} has no result: {cause}")
    return path  # type: ignore[no-any-return]


def claim(store: Store, queues: Collection[str] = ("training",)) -> Job | None:
    """Take the oldest job in these queues, if there is one."""
    queued = _READY & jobs.c.queue.in_(queues)
    oldest = select(jobs.c.id).where(queued).order_by(jobs.c.created_at).limit(1)
    now = time.time()
    take = (
        update(jobs)
        .where(jobs.c.id == oldest.with_for_update(skip_locked=True).scalar_subquery(), queued)
        .values(status="running", attempt=jobs.c.attempt + 1, started_at=now, heard_at=now)
    )
    with store.engine.begin() as db:
        row = db.execute(take.returning(jobs)).mappings().first()
    return _job(store, row) if row else None


def heartbeat(store: Store, attempt: Attempt, report: dict[str, Any]) -> bool:
    """Record progress. False means that the attempt has lapsed, and must stop."""
    with store.engine.begin() as db:
        return attempt.write(db, report=report, heard_at=time.time())


@contextmanager
def succeeding(store: Store, attempt: Attempt, report: dict[str, Any]) -> Iterator[Connection]:
    """The transaction that ends the job. Its body does not run if the attempt has lapsed."""
    with store.engine.begin() as db:
        ended = {"report": report | {"progress": 1}, "ended_at": time.time()}
        if not attempt.write(db, status="succeeded", **ended):
            raise Conflict(f"job {attempt.job} was cancelled, or given to another worker")
        yield db


def fail(store: Store, attempt: Attempt, report: dict[str, Any]) -> None:
    with store.engine.begin() as db:
        attempt.write(db, status="failed", report=report, ended_at=time.time())


def give_back(store: Store, attempt: Attempt) -> None:
    """For a worker that is asked to stop: no fault of the job's, so it is not counted."""
    with store.engine.begin() as db:
        attempt.write(db, status="queued", report={})


def recover(store: Store, silence: float) -> int:
    """Requeue the jobs whose worker has gone silent, or fail those that keep losing theirs."""
    silent = jobs.c.heard_at < time.time() - silence
    query = select(jobs.c.id, jobs.c.attempt, jobs.c.lost).where(jobs.c.status == "running", silent)
    with store.engine.connect() as db:
        found = db.execute(query).all()
    for job, number, lost in found:
        attempt = Attempt(job, number)
        values: dict[str, Any] = {"status": "queued", "report": {}}
        if lost + 1 >= MAX_LOST:
            error = JobCrashed(
                f"the worker died {MAX_LOST} times on this job, probably for lack of memory; give"
                " it more, raise min_count or lower dim"
            )
            report = {"error": error.problem()}
            values = {"status": "failed", "report": report, "ended_at": time.time()}
        with store.engine.begin() as db:
            taken = attempt.write(db, silent, lost=lost + 1, **values)
        if taken:
            clear_up(store, attempt)
    return len(found)


def clear_up(store: Store, attempt: Attempt) -> None:
    """Remove what a finished or lapsed attempt wrote, but for what it succeeded with."""
    shutil.rmtree(store.scratch_folder(attempt.folder), ignore_errors=True)
    with store.engine.connect() as db:
        own = jobs.c.id == attempt.job, jobs.c.attempt == attempt.number
        succeeded = db.scalar(select(func.count()).where(*own, jobs.c.status == "succeeded"))
    for folder in () if succeeded else (store.model_folder, store.derived_folder):
        shutil.rmtree(folder(attempt.folder), ignore_errors=True)
