"""Stored corpora. Files are kept under their numbers: what users call them is never a path."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select

from w2vcore.corpus.files import TextFile
from w2vcore.embeddings.folder import sync
from w2vcore.errors import Conflict, Forbidden, NotFound, StorageFailed
from worker.store.database import Store, new_id
from worker.store.schema import corpora, jobs

Kind = Literal["text", "sentences"]

_READING = "reading.json"


class Corpus(BaseModel):
    id: str
    kind: Kind = Field(description="Text files, or token lists.")
    files: list[str]
    reading: dict[str, Any] = Field(description="Parameters that came with it, and are defaults.")
    bytes: int
    created_at: datetime

    def names(self) -> list[str]:
        """Of the files that the user sent; token lists have none."""
        return self.files if self.kind == "text" else []


def add(
    store: Store,
    contents: Iterable[tuple[str, Iterable[bytes]]],
    encoding: str | None = None,
    kind: Kind = "text",
    reading: Mapping[str, Any] | None = None,
    check: Callable[[list[TextFile]], None] | None = None,
) -> Corpus:
    """Store (name, chunks) pairs as one corpus, or raise and keep nothing."""
    corpus = new_id()
    folder = store.corpus_folder(corpus)
    files: list[TextFile] = []
    try:
        folder.mkdir()
        for name, chunks in contents:
            files.append(TextFile(folder / str(len(files)), name))
            _write(files[-1].path, chunks)
        if check:
            check(files)
        _write(folder / _READING, [json.dumps(reading or {}).encode()])
        sync(folder)
        sync(folder.parent)
        row = {
            "id": corpus,
            "kind": kind,
            "files": [file.name for file in files],
            "encoding": encoding,
            "bytes": sum(file.path.stat().st_size for file in files),
            "created_at": time.time(),
        }
        with store.engine.begin() as db:
            db.execute(insert(corpora).values(row))
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise StorageFailed(f"cannot store the corpus: {error.strerror}") from None
        raise
    return _corpus(store, row)


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def _corpus(store: Store, row: Mapping[Any, Any]) -> Corpus:
    reading = {"encoding": row["encoding"]} if row["encoding"] else {}
    with suppress(FileNotFoundError):  # it is being deleted
        reading |= json.loads((store.corpus_folder(row["id"]) / _READING).read_bytes())
    return Corpus.model_validate({**row, "reading": reading})


def get(store: Store, corpus: str) -> Corpus:
    with store.engine.connect() as db:
        row = db.execute(select(corpora).where(corpora.c.id == corpus)).mappings().first()
    if row is None:
        raise NotFound(f"there is no corpus {corpus[:100]!r}; GET /corpora lists them")
    return _corpus(store, row)


def newest(store: Store, limit: int, offset: int) -> list[Corpus]:
    query = select(corpora).order_by(corpora.c.created_at.desc()).limit(limit).offset(offset)
    with store.engine.connect() as db:
        return [_corpus(store, row) for row in db.execute(query).mappings()]


def remove(store: Store, corpus: str) -> None:
    found = get(store, corpus)
    users = select(jobs.c.id).where(jobs.c.corpus == found.id, jobs.c.ended_at.is_(None))
    with store.engine.begin() as db:
        db.execute(delete(corpora).where(corpora.c.id == found.id))
        if job := db.scalar(users):
            raise Conflict(f"job {job} needs this corpus; wait for it, or cancel it")
    shutil.rmtree(store.corpus_folder(found.id), ignore_errors=True)


def files_of(store: Store, corpus: Corpus) -> list[TextFile]:
    folder = store.corpus_folder(corpus.id)
    return [TextFile(folder / str(number), name) for number, name in enumerate(corpus.files)]


def file_under(root: Path | None, path: str) -> TextFile:
    """A file, folder or glob on the server. Neither it nor a link in it may leave the root."""
    if root is None:
        raise Forbidden("`path` needs W2V_CORPUS_ROOT to be set on the server; or upload the file")
    return TextFile(Path(path), path, Path(os.path.realpath(root)))
