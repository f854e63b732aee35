"""The reference follows the formula, and every kernel follows the reference."""

import copy
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2vcore.training import reference
from w2vcore.training.cpu import skipgram
from w2vcore.training.sampling import Sampler, Samples
from w2vcore.training.weights import Weights


def test_the_reference_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    inputs, outputs = rng.normal(size=(3, 4)), rng.normal(size=(5, 4))
    labels = np.arange(5) == 0
    _, *gradients = reference.logistic_loss(inputs, outputs, labels)
    for matrix, gradient in zip((inputs, outputs), gradients, strict=True):
        for place in np.ndindex(matrix.shape):
            losses = []
            for shift in (1e-6, -2e-6):
                matrix[place] += shift
                losses.append(reference.logistic_loss(inputs, outputs, labels)[0])
            assert gradient[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-4)
            matrix[place] += 1e-6


@pytest.mark.parametrize("backend", [reference, skipgram])
def test_one_pair_moves_as_the_formula_says(backend):
    weights = Weights.start(3, 1, np.random.default_rng(0))
    weights.inputs[:, 0], weights.outputs[:, 0] = [9, 2, 9], [0.5, 9, -1]
    # Word 0 has word 1 as its context, and word 2 as noise. Word 1 has no context.
    arrays = [0, 1], [[0, 2], [1, 2]], [[0, 2], [1, 2]]
    loss = backend.make_step(weights)(Samples(*(np.array(a, np.int32) for a in arrays)), 0.1)
    real, noise = 1 / (1 + np.exp(-1)), 1 / (1 + np.exp(2))
    assert loss == pytest.approx((-np.log(real) - np.log(1 - noise), 2), rel=1e-5)
    assert weights.inputs[:, 0] == pytest.approx([9, 2 + 0.1 * ((1 - real) * 0.5 + noise), 9])
    expected = [0.5 + 0.2 * (1 - real), 9, -1 - 0.2 * noise]
    assert weights.outputs[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("dim", "negative"), [(100, 5), (3, 1), (40, 6), (700, 15)])
@settings(max_examples=15)
@given(
    words=st.sampled_from([2, 5, 300]),  # with few, words repeat and noise hits the real word
    window=st.sampled_from([1, 5, 30]),
    size=st.sampled_from([0.01, 1.0, 60.0]),  # of the dot products
    seed=st.integers(0, 2**32),
)
def test_the_kernel_matches_the_reference(dim, negative, words, window, size, seed):
    rng = np.random.default_rng(seed)
    ours = Weights.start(words, dim, rng)
    for matrix in (ours.inputs, ours.outputs):
        matrix[:, :dim] = rng.normal(size=(words, dim)) * (size**2 / dim) ** 0.25
    before, theirs = copy.deepcopy(ours), copy.deepcopy(ours)
    ids = np.where(rng.random(120) < 0.05, -1, rng.integers(words, size=120)).astype(np.int32)
    samples = Sampler.build(np.ones(words, np.int64), 0, 0.75, window, negative).draw(ids, seed)
    rate = 0.002 / max(size, 1)  # small enough that rounding errors do not grow

    loss = skipgram.make_step(ours)(samples, rate)
    expected = reference.make_step(theirs)(samples, rate)
    assert loss.predictions == expected.predictions > 0
    assert loss.total == pytest.approx(expected.total, rel=1e-4)
    for name in ("inputs", "outputs"):
        got, wanted, start = (getattr(each, name) for each in (ours, theirs, before))
        rounding = 1e-5 * np.abs(start).max()
        assert np.abs(got - wanted).max() <= 1e-3 * np.abs(wanted - start).max() + rounding
        assert not got[:, dim:].any()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has two vector widths")
def test_the_contract_holds_with_eight_lanes_and_bounds_checks():
    env = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "1"}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "matches_the_reference"]
    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
