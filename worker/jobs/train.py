"""The training job."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import w2vcore
from w2vcore import Model, Progress, TrainParams
from w2vcore.corpus import encoded
from w2vcore.corpus.encoded import EncodedCorpus
from w2vcore.corpus.inputs import Given
from w2vcore.embeddings import folder
from w2vcore.progress import Listener
from w2vcore.text import tokenizer
from w2vcore.training.trainer import fit
from worker.jobs.spec import TrainSpec


def run(spec: TrainSpec, listener: Listener) -> None:
    base = folder.read(spec.base) if spec.base else None
    asked = spec.params | {"encoding": spec.params.get("encoding") or spec.encoding}
    names = [file.name for file in spec.files]
    params = TrainParams.settle(asked, base.manifest.params if base else None, names)
    spec.scratch.mkdir()
    model = Model(fit(_encoded(spec, params, listener), params, base, spec.scratch, listener))
    listener(Progress("saving", 0))
    model.save(spec.out)


def warm_up() -> None:
    """Load, or compile, the kernels of a default job before one arrives."""
    w2vcore.train([["warm", "up"] * 20_000], tokenizer="words", epochs=1)


def _sentences(path: Path) -> Iterator[list[str]]:
    with path.open("rb") as lines:
        yield from map(json.loads, lines)


def _encoded(spec: TrainSpec, params: TrainParams, listener: Listener) -> EncodedCorpus:
    given = Given(spec.files) if spec.kind == "text" else Given([], _sentences(spec.files[0].path))
    name = given.tokenizer(params)
    key = f"{name}-{tokenizer.VERSION}-{encoded.VERSION}-{params.input}-{params.encoding or 'auto'}"
    kept = spec.cache and spec.cache / key
    if kept and kept.exists():
        return EncodedCorpus.open(kept)
    fresh = spec.scratch / "encoded"
    fresh.mkdir()
    corpus = encoded.encode(given.source(params), name, fresh, listener)
    if kept:
        for path in fresh.iterdir():
            folder.sync(path)
        with suppress(OSError):  # another worker has just kept its own
            fresh.rename(kept)
            return EncodedCorpus.open(kept)
    return corpus
