from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2vcore.search import index as module
from w2vcore.search.index import Index


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@given(
    size=st.sampled_from([2, 40, 4000]),
    dim=st.sampled_from([2, 32, 100]),
    k=st.sampled_from([1, 10, 5000]),
    shape=st.sampled_from(["plain", "near ties", "outlier dimension"]),
    seed=st.integers(0, 2**32),
)
def test_the_answer_is_that_of_the_full_product(size, dim, k, shape, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(size, dim))
    if shape == "near ties":
        vectors[: size // 4] = vectors[0] + rng.normal(size=(size // 4, dim)) * 0.02
    elif shape == "outlier dimension":
        vectors[:, 0] *= 50
    vectors = unit(vectors)
    rows, scores = Index.build(vectors).nearest(vectors[0], k, {0})
    exact = vectors.astype(np.float64) @ vectors[0]
    assert 0 not in rows and len(set(rows)) == min(k, size - 1)
    assert scores == pytest.approx(exact[rows], abs=1e-6)
    assert scores == pytest.approx(np.sort(exact[1:])[::-1][:k], abs=1e-6)


def test_equal_rows_come_in_order_of_frequency():
    vectors = unit(np.random.default_rng(0).normal(size=(4000, 100)))
    vectors[3::7] = vectors[0]
    assert Index.build(vectors).nearest(vectors[0], 4, {0})[0].tolist() == [3, 10, 17, 24]


def test_an_ordinary_query_is_answered_from_the_faiss_index_alone():
    vectors = unit(np.random.default_rng(0).normal(size=(9000, 100)))
    with mock.patch.object(module, "near_top", side_effect=AssertionError("scanned in float32")):
        rows, _ = Index.build(vectors).nearest(vectors[5], 10, ())
    assert rows.tolist() == np.argsort(-vectors @ vectors[5])[:10].tolist()
