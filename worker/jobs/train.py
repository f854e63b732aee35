"""The training job."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import w2vcore
from w2vcore import Model, TrainParams
from w2vcore.corpus import encoded
from w2vcore.corpus.encoded import EncodedCorpus
from w2vcore.corpus.inputs import Given
from w2vcore.embeddings import folder
from w2vcore.text import tokenizer
from w2vcore.training.trainer import fit
from worker.jobs.work import Work
from worker.store import corpora


def run(work: Work) -> None:
    job, store = work.job, work.store
    base = work.open(job.base)[1].data if job.base else None
    corpus = corpora.get(store, job.corpus) if job.corpus else None
    if corpus:
        files = corpora.files_of(store, corpus)
    else:
        files = [corpora.file_under(work.settings.corpus_root, job.path or "")]
    asked = job.params | {"encoding": job.params.get("encoding") or (corpus and corpus.encoding)}
    names = [file.name for file in files]
    params = TrainParams.settle(asked, base.manifest.params if base else None, names)
    listed = corpus and corpus.kind == "sentences"
    given = Given([], _sentences(files[0].path)) if listed else Given(files)
    # A file under the corpus root may change, so it is read anew each time.
    cache = store.corpus_folder(corpus.id) if corpus else None
    ids = _encoded(given, params, cache, work)
    work.publish(Model(fit(ids, params, base, work.scratch, work.tell)))


def warm_up() -> None:
    """Load, or compile, the kernels of a default job before one arrives."""
    w2vcore.train([["warm", "up"] * 20_000], tokenizer="words", epochs=1)


def _sentences(path: Path) -> Iterator[list[str]]:
    with path.open("rb") as lines:
        yield from map(json.loads, lines)


def _encoded(given: Given, params: TrainParams, cache: Path | None, work: Work) -> EncodedCorpus:
    name = given.tokenizer(params)
    key = f"{name}-{tokenizer.VERSION}-{encoded.VERSION}-{params.input}-{params.encoding or 'auto'}"
    kept = cache and cache / key
    if kept and kept.exists():
        return EncodedCorpus.open(kept)
    fresh = work.scratch / "encoded"
    fresh.mkdir()
    corpus = encoded.encode(given.source(params), name, fresh, work.tell)
    if kept:
        for path in fresh.iterdir():
            folder.sync(path)
        with suppress(OSError):  # another worker has just kept its own
            fresh.rename(kept)
            return EncodedCorpus.open(kept)
    return corpus
