"""Clusters a version's words."""

from w2vcore.analysis import clusters
from worker.jobs.work import Work


def run(work: Work) -> None:
    version, model = work.open(work.job.model)
    work.found(version, clusters(model, **work.job.params))
