"""Files that wait for their import job. What users call them is never a path."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from w2vcore.errors import StorageFailed
from worker.store import jobs
from worker.store.database import Store, new_id

_GRACE_SECONDS = 3600  # for one that is still arriving, and so has no job yet


def path_of(store: Store, upload: str) -> Path:
    return store.root / "uploads" / upload


@contextmanager
def receiving(store: Store, chunks: Iterable[bytes]) -> Iterator[Path]:
    """Stores the file, and removes it again if the body raises."""
    sweep(store)
    path = path_of(store, new_id())
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        yield path
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise StorageFailed(f"cannot store the upload: {error.strerror}") from None
        raise


def sweep(store: Store) -> None:
    """Remove those of jobs that were cancelled or killed. Any other job removes its own."""
    if found := list(path_of(store, "").glob("*")):
        waiting = jobs.newest(store, "queued", "running", kinds=["import"], limit=1_000_000)
        needed = {job.params.get("upload") for job in waiting}
        for path in found:
            with suppress(FileNotFoundError):
                if path.name not in needed and path.stat().st_mtime < time.time() - _GRACE_SECONDS:
                    path.unlink()
