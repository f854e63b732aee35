"""From an encoded corpus to trained embeddings."""

import time
from dataclasses import asdict

import numpy as np

from w2vcore.corpus.encoded import EncodedCorpus
from w2vcore.embeddings.data import Embeddings
from w2vcore.embeddings.manifest import CorpusFacts, Manifest, TokenizerFacts
from w2vcore.params import TrainParams
from w2vcore.progress import Listener
from w2vcore.text import tokenizer
from w2vcore.text.vocabulary import Vocabulary
from w2vcore.training import reference
from w2vcore.training.cpu import skipgram
from w2vcore.training.loop import run_epochs
from w2vcore.training.plan import make_plan
from w2vcore.training.replicas import Replicas
from w2vcore.training.sampling import Sampler
from w2vcore.training.weights import Weights, row_norms

_BACKENDS = {"cpu": skipgram.make_step, "numpy": reference.make_step}


def fit(corpus: EncodedCorpus, params: TrainParams, listener: Listener) -> Embeddings:
    started = time.perf_counter()
    plan = make_plan(params, corpus.counts)
    vocabulary = Vocabulary.select(corpus.words(), corpus.counts, plan.words)
    sampler = Sampler.build(
        vocabulary.counts, plan.sample, params.noise_exponent, params.window, params.negative
    )
    rng = np.random.default_rng(params.seed)
    replicas = Replicas.plan(sampler, plan.runs, plan.threads)
    weights = Weights.start(plan.words, params.dim, rng, replicas.extra_rows)
    make_step = _BACKENDS[plan.backend]
    steps = [replicas.wrap(make_step(weights), weights, thread) for thread in range(plan.threads)]
    loss = run_epochs(corpus.ids, sampler, weights, steps, plan, rng, listener)

    vectors, contexts = weights.unpad()
    norms = row_norms(vectors)
    vectors /= np.maximum(norms, np.finfo(np.float32).tiny)[:, None]
    summary = corpus.summary
    chosen = asdict(plan) | {"tokenizer": summary.tokenizer}
    manifest = Manifest(
        words=plan.words,
        dim=params.dim,
        params={name: chosen.get(name, value) for name, value in params.model_dump().items()},
        tokenizer=TokenizerFacts(name=summary.tokenizer, version=tokenizer.VERSION),
        corpus=CorpusFacts(sha256=summary.sha256, tokens=plan.tokens, distinct=len(corpus.counts)),
        loss=loss,
        seconds={"reading": summary.seconds, "training": time.perf_counter() - started},
        warnings=[*summary.warnings, *plan.warnings],
    )
    return Embeddings(manifest, vocabulary, vectors, norms, contexts)
