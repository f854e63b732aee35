import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import w2vcore
from tests.harness import topics_corpus
from w2vcore.corpus import phrases
from w2vcore.corpus.encoded import encode
from w2vcore.corpus.sources import Sentences
from w2vcore.params import PhraseParams
from w2vcore.progress import ignore


def planted(*texts):
    corpus = topics_corpus(500, lines=4000)
    for i, line in enumerate(corpus[:200]):
        line[i % 9 : i % 9] = texts[i % len(texts)].split()
    return corpus


@pytest.mark.parametrize("score", ["mikolov", "npmi"])
def test_planted_phrases_become_words_of_queries_and_documents(score, tmp_path):
    corpus = planted("Air Canada", "bank of the nile", "new york times", "of the")
    params = {"score": score, "passes": 2}
    w2vcore.train(corpus, phrases=params, tokenizer="words", epochs=1).save(tmp_path)
    model = w2vcore.load(tmp_path)
    joined = {word: model.counts[model.row(word)] for word in model.words if "_" in word}
    assert joined == {"air_canada": 50, "bank_of_the_nile": 50, "new_york_times": 50}
    assert model.find("AIR Canada").word == "air_canada" and "air, canada" not in model
    found = model.centroid("Air Canada; the New York Times\nair\ncanada")
    assert (found.tokens, found.unknown) == (3, ["air", "canada"])


def test_a_base_brings_its_table():
    old = w2vcore.train(planted("air canada"), phrases=True, epochs=1)
    new = w2vcore.train([["air", "canada", "w1"], ["new", "york"] * 50], base=old)
    assert new.counts[new.row("air canada")] == 201 and "new york" not in new


@given(st.integers(1, 2**40), st.integers(0, 2**40), st.integers(0, 2**40), st.integers(1, 2**40))
def test_npmi_lies_between_minus_one_and_one(both, a_alone, b_alone, others):
    counts = (np.array([count]) for count in (both, both + a_alone, both + b_alone))
    tokens = 2 * both + a_alone + b_alone + others
    assert -1 <= phrases.scores(PhraseParams(score="npmi"), *counts, tokens)[0] <= 1 + 1e-9


def test_scores_follow_their_formulas():
    counts = np.array([25]), np.array([50]), np.array([100])
    assert phrases.scores(PhraseParams(), *counts, 10_000) == pytest.approx(20 * 10_000 / 5000)
    npmi = np.log(0.0025 / (0.005 * 0.01)) / -np.log(0.0025)
    assert phrases.scores(PhraseParams(score="npmi"), *counts, 10_000) == pytest.approx(npmi)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "a_b", "of"]), min_size=1), min_size=1),
    st.integers(1, 8),
    st.integers(1, 3),
)
def test_ids_are_joined_as_queries_are_wherever_chunks_end(corpus, chunk, passes):
    params = PhraseParams(min_count=2, threshold=-1, passes=passes)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(phrases, "_CHUNK", chunk):
        plain = encode(Sentences(corpus), "whitespace", Path(folder))
        joined, table = phrases.join_phrases(plain, params, None, Path(folder), ignore)
        words = [*map(bytes.decode, joined.words()), "\n"]
        tokens = [words[word] for word in joined.ids]
    assert tokens == [token for line in corpus for token in [*table.join(line), "\n"]]
    assert joined.counts.tolist() == [tokens.count(word) for word in words[:-1]]


def test_a_phrase_that_has_no_vector_comes_apart_in_a_document():
    corpus = planted("new york times") + [["w1", "york", "w2", "new", "w3", "times"]] * 5
    model = w2vcore.train(corpus, phrases={"passes": 2}, epochs=1)
    assert "new_york_times" in model and "new_york" not in model
    assert model.centroid("new york")[1:3] == (2, [])
