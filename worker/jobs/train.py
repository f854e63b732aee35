"""The training job."""

import w2vcore
from w2vcore import Model, TrainParams
from w2vcore.corpus.inputs import Given
from w2vcore.training.trainer import fit
from worker.jobs.work import Work
from worker.store import corpora, ids


def run(work: Work) -> None:
    job, store, limit = work.job, work.store, work.settings.max_unpacked_bytes
    base = work.open(job.base)[1].data if job.base else None
    corpus = corpora.get(store, job.corpus) if job.corpus else None
    names = corpus.names() if corpus else [job.path or ""]
    params = TrainParams.settle(job.params, base.manifest.params if base else None, names)
    if corpus:
        encoded = ids.of(store, corpus, params, limit, work.scratch, work.tell)
    else:  # files under the corpus root may change, so they are read anew each time
        given = Given([corpora.file_under(work.settings.corpus_root, names[0])], (), limit)
        (folder := work.scratch / "encoded").mkdir()
        encoded = given.encode(params, folder, work.tell)
    work.publish(Model(fit(encoded, params, base, work.scratch, work.tell)))


def warm_up() -> None:
    """Load, or compile, the kernels of a default job before one arrives."""
    w2vcore.train([["warm", "up"] * 20_000], tokenizer="words", epochs=1)
