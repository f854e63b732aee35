"""The training job."""

import json
from contextlib import suppress

import w2vcore
from w2vcore import Model, Progress, TrainParams
from w2vcore.corpus import encoded
from w2vcore.corpus.encoded import EncodedCorpus
from w2vcore.corpus.sources import Files, Sentences, Source
from w2vcore.embeddings.folder import sync
from w2vcore.progress import Listener
from w2vcore.text import tokenizer
from w2vcore.training.trainer import fit
from worker.jobs.spec import TrainSpec


def run(spec: TrainSpec, listener: Listener) -> None:
    params = TrainParams.parse(spec.params)
    model = Model(fit(_encoded(spec, params, listener), params, listener))
    listener(Progress("saving", 0))
    model.save(spec.out)


def warm_up() -> None:
    """Load, or compile, the kernels of a default job before one arrives."""
    w2vcore.train([["warm", "up"]], tokenizer="words", epochs=1, sample=0)


def _encoded(spec: TrainSpec, params: TrainParams, listener: Listener) -> EncodedCorpus:
    encoding = params.encoding or spec.encoding
    source: Source = Files(spec.files, encoding)
    if spec.kind == "sentences":
        source = Sentences(map(json.loads, spec.files[0].path.read_bytes().splitlines()))
    name = params.tokenizer or source.default_tokenizer
    key = f"{name}-{tokenizer.VERSION}-{encoded.VERSION}-{(encoding or '').encode().hex()}"
    kept = spec.cache and spec.cache / key
    if kept and kept.exists():
        return EncodedCorpus.open(kept)
    spec.scratch.mkdir()
    corpus = encoded.encode(source, name, spec.scratch, listener)
    if kept:
        for path in spec.scratch.iterdir():
            sync(path)
        with suppress(OSError):  # another worker has just kept its own
            spec.scratch.rename(kept)
            return EncodedCorpus.open(kept)
    return corpus
