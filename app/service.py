"""What the routes share: the store, the open models and the way to the workers."""

from functools import lru_cache
from typing import Annotated, Any

from fastapi import Depends, Request

import w2vcore
from app.answers import Served
from w2vcore.errors import BadModel, NoModel
from worker.settings import Settings
from worker.store import jobs, models
from worker.store.database import Store
from worker.store.jobs import Job, Queue
from worker.store.models import Version
from worker.sweeper import Sweeper

_OPEN_MODELS = 16


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store.open(settings)
        self.sweeper = Sweeper(self.store, settings)
        # Folders never change and their names are never reused, so nothing here goes stale.
        self._load = lru_cache(_OPEN_MODELS)(w2vcore.load)

    def submit(
        self,
        name: str,
        corpus: str | None,
        kind: str = "train",
        queue: Queue = "training",
        **request: Any,
    ) -> Job:
        job = jobs.submit(self.store, name, corpus, request, kind, queue)
        self.sweeper.job_added()
        return job

    def open(self, model: str | None) -> tuple[Version, w2vcore.Model]:
        """The version is looked up on every call, so a new one is served at once."""
        version = models.resolve(self.store, model)
        try:
            return version, self._load(self.store.model_folder(version.folder))
        except (NoModel, BadModel) as error:
            if models.resolve(self.store, model).folder != version.folder:
                return self.open(model)  # it was replaced and deleted meanwhile
            raise BadModel(f"{version.model} cannot be served: {error.detail}") from None

    def serve(self, model: str | None) -> Served:
        version, opened = self.open(model)
        return Served(version.model, opened)

    def delete(self, model: str) -> None:
        models.remove(self.store, model)
        self._load.cache_clear()  # a mapped file would keep its disk space


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]
