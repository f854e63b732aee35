"""What the routes share: the store, the open models and the way to the workers."""

import threading
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel
from pydantic_core import to_json

import w2vcore
from app.answers import Served
from app.gathering import Gathering
from app.memory import Held
from app.schemas.queries import ModelChoice, NeighborsQuery
from w2vcore import Model
from w2vcore.errors import BadModel, NoModel
from w2vcore.search.index import Index
from worker.settings import Settings
from worker.store import jobs, models
from worker.store.database import Store
from worker.store.jobs import Job, Queue
from worker.store.models import Version
from worker.sweeper import Sweeper

Q = TypeVar("Q", bound=ModelChoice)

_TIDY_SECONDS = 5


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store.open(settings)
        self.sweeper = Sweeper(self.store, settings)
        # Folders never change and their names are never reused, so nothing here goes stale. A key
        # of `opened` starts with the name of the folder that its value maps.
        self.opened, self._answers = Held(settings.memory_bytes), Held(settings.cache_bytes)
        self.plain_neighbors = Gathering(self._plain_neighbors)
        threading.Thread(target=self._keep_up, name="upkeep", daemon=True).start()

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

    def open(self, model: str | None) -> tuple[Version, Model]:
        """The version is looked up on every call, so a new one is served at once."""
        version = models.resolve(self.store, model)
        try:
            return version, self._load(version)
        except (NoModel, BadModel) as error:
            if models.resolve(self.store, model).parts != version.parts:
                return self.open(model)  # it was replaced and deleted meanwhile
            raise BadModel(f"{version.model} cannot be served: {error.detail}") from None

    def serve(self, model: str | None) -> Served:
        version, opened = self.open(model)
        return Served(version.model, opened)

    def answer(self, ask: Callable[[Served, Q], BaseModel], query: Q, model: str | None) -> bytes:
        """The answer as JSON, from the cache if this version has just given it."""
        version, opened = self.open(model)
        key = _key(ask, version, query)
        return self._answers.get(key) or self._keep(key, ask(Served(version.model, opened), query))

    def _plain_neighbors(self, queries: list[NeighborsQuery]) -> list[bytes | None]:
        """For queries that differ in their word alone. None for an unknown word."""
        version, opened = self.open(queries[0].model)
        keys = [_key(Served.neighbors, version, query) for query in queries]
        answers: list[bytes | None] = list(map(self._answers.get, keys))
        due = [i for i, query in enumerate(queries) if not answers[i] and query.word in opened]
        found = Served(version.model, opened).each_neighbors([queries[i] for i in due])
        for i, answer in zip(due, found, strict=True):
            answers[i] = self._keep(keys[i], answer)
        return answers

    def _keep(self, key: tuple[Any, ...], answer: BaseModel) -> bytes:
        text = to_json(answer)
        # A large one would push out thousands that are likelier to be asked again.
        if (size := len(text) + len(key[-1]) + 600) < self.settings.cache_bytes // 64:
            self._answers.put(key, text, size)
        return text

    def let_go(self) -> None:
        """Closes what has been deleted, by any process: a mapped file keeps its disk space."""
        places = self.store.model_folder, self.store.derived_folder
        self.opened.drop(lambda key: not any(place(key[0]).exists() for place in places))

    def _load(self, version: Version) -> Model:
        """The model, with its approximate index and its metadata."""

        def load() -> Model:
            self.opened.drop(lambda parts: parts[0] == version.folder)
            plain = w2vcore.load(self.store.model_folder(version.folder))
            return models.completed(self.store, version, plain)

        return self.opened.open(version.parts, load, lambda model: model.space.nbytes)

    def _keep_up(self) -> None:
        Index.warm_up()
        while True:
            time.sleep(_TIDY_SECONDS)
            self.let_go()


def _key(ask: object, version: Version, query: BaseModel) -> tuple[Any, ...]:
    return ask, version.parts, query.model_dump_json(exclude_unset=True)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]
