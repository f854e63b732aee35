"""Before a job trusts a GPU, one small batch must come out as it does on the CPU."""

import copy

import numpy as np

from w2vcore.errors import GpuFailed
from w2vcore.training import device, reference
from w2vcore.training.sampling import Sampler, Samples
from w2vcore.training.weights import Weights

TOKENS, POSITIONS = 10_000, 100


def check(sampler: Sampler, dim: int, cbow: bool) -> None:
    rng = np.random.default_rng(0)
    ids = rng.integers(len(sampler.keep), size=TOKENS, dtype=np.int32)
    ids[rng.random(TOKENS) < 0.05] = -1
    wanted = sampler.draw(ids, 0)
    *arrays, count = (
        each.copy_to_host() for each in device.DeviceSampler(sampler, TOKENS).draw(ids, 0)
    )
    for got, array in zip(arrays, (wanted.words, wanted.windows, wanted.targets), strict=True):
        if count != len(array) or not np.array_equal(got.ravel()[: array.size], array.ravel()):
            raise GpuFailed("the GPU drew other samples than the CPU did from the same seed")

    # On a few rows, so that words repeat and noise hits the real word.
    rows, size = 16, POSITIONS
    words = rng.integers(rows, size=size, dtype=np.int32)
    targets = rng.integers(rows, size=(size, 1 + sampler.negative), dtype=np.int32)
    windows = np.arange(size)[:, None] + [-sampler.reach, sampler.reach + 1]
    samples = Samples(words, windows.clip(0, size).astype(np.int32), targets, sampler.reach)
    before = Weights.start((rows, rows), dim, rng, random_outputs=True)
    for matrix in before.both:
        matrix *= dim**0.75  # dot products of about 1
    ours, theirs, rate = copy.deepcopy(before), copy.deepcopy(before), 0.002
    loss = device.make_step(ours, cbow)(samples, rate)
    expected = reference.make_step(theirs, cbow)(samples, rate)
    errors = [abs(a / b - 1) for a, b in zip(loss, expected, strict=True)]
    for start, got, right in zip(before.both, ours.both, theirs.both, strict=True):
        errors.append(np.abs(got - right).max() / np.abs(right - start).max())
    if not (error := np.max(errors)) < 0.01:
        raise GpuFailed(f"the GPU's updates differ from the reference's by {error:.1%}")
