"""Lists the words that moved most between two versions."""

from w2vcore.analysis import movement
from worker.jobs.work import Work


def run(work: Work) -> None:
    params = dict(work.job.params)
    (version, first), (_, second) = work.open(work.job.model), work.open(params.pop("to"))
    twin = params.pop("twin")
    work.found(version, movement(first, second, work.open(twin)[1] if twin else None, **params))
