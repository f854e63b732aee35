"""Embeds a whole collection: with another model, or to fold its changes into a snapshot."""

import shutil

from w2vcore import Progress
from w2vcore.errors import NotFound
from worker.jobs.work import Work
from worker.store import collections
from worker.store.database import deriving


class _Overtaken(Exception):
    """Another job has made a snapshot meanwhile, and may have dropped deletions that ours lacks."""


def run(work: Work) -> None:
    while True:
        try:
            return _embed(work)
        except _Overtaken:
            shutil.rmtree(work.derived)


def _embed(work: Work) -> None:
    store, params = work.store, work.job.params
    with store.reading() as db:
        found = collections.read(db, params["collection"])
        if found.id != params["id"]:
            raise NotFound(f"the collection {found.name} was deleted, and another has its name")
        version, model = work.open(work.job.model or found.model)
        documents = model.collection(weighting := params["weighting"] or found.weighting)
        collections.replay(
            db, found, 0, documents, lambda done: work.tell(Progress("searching", done))
        )
    with deriving(work.derived) as folder:
        documents.save(folder)
    result = {"collection": found.name, "documents": found.documents, "searchable": len(documents)}
    with work.succeeding(**result) as db:
        if not collections.adopt(db, found, version, weighting, folder.name):
            raise _Overtaken
    store.discard(found.snapshot)
