"""What a job is given: its record, its folders, and the ways to report and to end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

import w2vcore
from w2vcore import Model, Progress
from worker.settings import Settings
from worker.store import findings, jobs, models
from worker.store.database import Store
from worker.store.jobs import Job
from worker.store.models import Version


@dataclass(frozen=True)
class Work:
    settings: Settings
    store: Store
    job: Job
    send: Callable[[dict[str, Any]], None]  # a report, for the worker's next heartbeat
    report: dict[str, Any] = field(default_factory=dict)

    @property
    def scratch(self) -> Path:
        """An empty folder, which is removed however the job ends."""
        return self.store.scratch_folder(self.job.held.folder)

    @property
    def derived(self) -> Path:
        """Where to `deriving` what the job makes. It is removed unless the job succeeds."""
        return self.store.derived_folder(self.job.held.folder)

    def open(self, model: str | None, completed: bool = False) -> tuple[Version, Model]:
        version = models.resolve(self.store, model)
        opened = w2vcore.load(self.store.model_folder(version.folder))
        return version, models.completed(self.store, version, opened) if completed else opened

    def tell(self, progress: Progress) -> None:
        self.report.update(stage=progress.stage, progress=progress.overall)
        if progress.stage == "training":
            for name in ("epoch", "loss", "words_per_second", "eta_seconds"):
                self.report[name] = getattr(progress, name)
        self.send(self.report)

    def found(self, version: Version, result: BaseModel) -> None:
        """End the job with an analysis, which is kept with the version too."""
        result = result.model_copy(update={"model": version.model})
        with self.succeeding(**result.model_dump(mode="json")) as db:
            findings.keep(db, version, self.job.kind, self.job.params, result)

    def publish(self, model: Model, promote: bool = True) -> None:
        """End the job with the next version of its name. Promotion needs the job's wish too."""
        self.tell(Progress("saving", 0))
        model.save(self.store.model_folder(self.job.held.folder))
        job = self.job.model_copy(update={"promote": self.job.promote and promote})
        models.publish(self.store, job, model.manifest, self.report)

    @contextmanager
    def succeeding(self, **result: Any) -> Iterator[Connection]:
        """End the job in one transaction with whatever else it writes."""
        with jobs.succeeding(self.store, self.job.held, self.report | {"result": result}) as db:
            yield db
