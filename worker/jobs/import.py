"""The job that imports another tool's vectors, or a model folder."""

from w2vcore import Model, Progress
from w2vcore.formats import importing
from w2vcore.formats.params import ImportParams
from worker.jobs.work import Work
from worker.store import uploads


def run(work: Work) -> None:
    asked, name = dict(work.job.params), work.job.path or ""
    path = uploads.path_of(work.store, asked.pop("upload"))

    def tell(now: Progress) -> None:  # reading is most of this job, unlike a training
        work.send({"stage": now.stage, "progress": 0.9 * now.fraction})

    try:
        data = importing.read(path, name, ImportParams.parse(asked), work.scratch, tell)
        work.publish(Model(data))
    finally:  # not reached if the worker dies, when the next attempt needs the file
        path.unlink(missing_ok=True)
