"""Makes a new version from another and lists of synonyms and antonyms."""

from w2vcore.analysis import retrofit
from worker.jobs.work import Work


def run(work: Work) -> None:
    work.publish(retrofit(work.open(work.job.base)[1], **work.job.params))
