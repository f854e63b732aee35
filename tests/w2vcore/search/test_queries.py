import numpy as np
import pytest

import w2vcore
from w2vcore import errors


def ranked(model, scores, without):
    order = [row for row in np.argsort(-scores) if model.words[row] not in without]
    return [(model.words[row], pytest.approx(scores[row], abs=1e-5)) for row in order[:5]]


def cosines(model, word):
    return model.vectors @ model.vectors[model.words.index(word)]


def test_neighbors_are_the_highest_cosines_without_the_word(model):
    assert model.neighbors("w1", k=5) == ranked(model, cosines(model, "w1"), {"w1"})
    assert len(model.neighbors("w1", k=10**6)) == len(model.words) - 1


def test_similarity_is_the_cosine(model):
    assert model.similarity("w1", "w2") == pytest.approx(cosines(model, "w1")[model.row("w2")])
    assert 0.9999 < model.similarity("w1", "W1") <= 1


def test_analogies_follow_their_formulas(model):
    given = ("w1", "w2", "w6")
    a, b, c = (cosines(model, word) for word in given)
    length = np.linalg.norm(model.vector("w2") - model.vector("w1") + model.vector("w6"))
    assert model.analogy(*given, k=5) == ranked(model, (b - a + c) / length, given)
    product = (1 + b) / 2 * (1 + c) / 2 / ((1 + a) / 2 + 1e-6)
    assert model.analogy(*given, k=5, method="mul") == ranked(model, product, given)
    assert model.analogy(positive=["w2", "w6"], negative="w1") == model.analogy(*given)


@pytest.mark.parametrize("method", ["add", "mul"])
def test_a_planted_analogy_is_solved(method):
    rng = np.random.default_rng(0)
    pairs = zip(rng.integers(8, size=9000), rng.integers(3, size=9000), strict=True)
    corpus = [[f"thing{i}", f"word{i}_{j}", f"form{j}"] for i, j in pairs]
    model = w2vcore.train(corpus, window=1, threads=1, epochs=5)
    assert model.analogy("word0_0", "word0_1", "word5_0", method=method)[0].word == "word5_1"


def test_a_centroid_is_the_mean_of_its_tokens(model):
    found = model.centroid("W1, w1 and w2; and zebra", k=5)
    mean = 2 * model.vector("w1") + model.vector("w2")
    mean /= np.linalg.norm(mean)
    assert found.vector == pytest.approx(mean, abs=1e-6)
    assert (found.tokens, found.unknown) == (3, ["and", "zebra"])
    assert found.neighbors == ranked(model, model.vectors @ mean, {"w1", "w2"})
    assert model.centroid(["W1", "w1", "w2"], k=0).vector == pytest.approx(mean, abs=1e-6)


def test_a_text_of_unknown_words_has_no_vector(model):
    assert model.centroid("zebra yak") == (None, 0, ["zebra", "yak"], [], [])
    assert model.centroid("") == (None, 0, [], [], [])


def test_another_case_or_unicode_form_finds_the_word(model):
    assert model.words[model.row("CAFE\u0301")] == "café"
    assert "C++" in model and "c+" not in model


@pytest.mark.parametrize(
    ("word", "detail", "suggestions"),
    [
        ("cafe", "not in the model's vocabulary", ["café"]),
        ("café!", "not in the model's vocabulary", ["café"]),
        ("café-null", "is 2 words", ["café", "null"]),
        ("Hapax", "seen 1 time, under min_count=2", []),
        ("\ud800", "not in the model's vocabulary", []),
    ],
)
def test_an_unknown_word_is_explained(model, word, detail, suggestions):
    with pytest.raises(w2vcore.UnknownWord, match=detail) as caught:
        model.neighbors(word)
    assert caught.value.suggestions == suggestions


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.neighbors("w1", k=0),
        lambda model: model.neighbors(1),
        lambda model: model.analogy("w1", "w2"),
        lambda model: model.analogy("w1", "w2", "w3", positive=["w4"]),
        lambda model: model.analogy("w1", "w2", "w3", method="div"),
        lambda model: model.analogy(positive=["w1"], negative=["w1"]),
    ],
)
def test_a_senseless_query_is_refused(model, ask):
    with pytest.raises(errors.InvalidParameter):
        ask(model)
