import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import w2vcore
from tests.harness import topics_corpus
from w2vcore.params import SubwordParams
from w2vcore.text.subwords import buckets_of


def fnv1a(gram):
    state = 2166136261
    for byte in np.frombuffer(gram.encode(), np.int8).tolist():
        state = (state ^ byte) * 16777619 % 2**32
    return state


@given(st.lists(st.text("ab<é中😀", max_size=9)), st.integers(1, 4), st.integers(0, 3))
def test_buckets_are_the_hashes_of_character_grams(words, least, more):
    starts, buckets = buckets_of(words, SubwordParams(min_n=least, max_n=least + more, buckets=999))
    for i, word in enumerate(words):
        text = f"<{word}>"
        spans = [(a, a + n) for a in range(len(text)) for n in range(least, least + more + 1)]
        brackets = (0, 1), (len(text) - 1, len(text))
        grams = [text[a:b] for a, b in spans if b <= len(text) and (a, b) not in brackets]
        assert buckets[starts[i] : starts[i + 1]].tolist() == [fnv1a(gram) % 999 for gram in grams]


def test_an_unseen_word_gets_a_vector_marked_as_built():
    stems = ["kitchen", "harbour", "violin", "glacier", "muscle"]
    corpus = [[stems[int(word[1:]) % 5] + word for word in line] for line in topics_corpus()]
    model = w2vcore.train(corpus, subwords=True, tokenizer="words")
    assert model.find("Violn")[:2] == ("violn", None) and "violn" not in model
    assert np.linalg.norm(model.vector("violn")) == pytest.approx(1)
    assert all(word.startswith("violin") for word, _ in model.neighbors("violn"))
    found = model.centroid("violn violinw2 qqq")
    assert (found.tokens, found.from_pieces, found.unknown) == (2, ["violn"], ["qqq"])
    assert model.fill_blank("violn ___", k=1)[0].word.startswith("violin")
    for unknown in ("qqq", "violin harbour", "violin!"):
        with pytest.raises(w2vcore.UnknownWord):
            model.vector(unknown)
