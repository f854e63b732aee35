import math
import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import ortho_group

import w2vcore
from tests.harness import model_of, topics_corpus
from w2vcore import analysis, errors


def at(**degrees):
    angles = np.radians(list(degrees.values()))
    return model_of(np.column_stack([np.cos(angles), np.sin(angles)]), degrees)


def test_weat_equals_a_worked_example():
    # With a at 0° and b at 90°, a word at t leans by cos t - sin t: 1, 0, 0 and -1. The means are
    # ±0.5 and the deviation √(2/3). Of the 6 splits, 2 give the first list a sum of 1 or more.
    model = at(a=0, b=90, x1=0, x2=45, y1=45, y2=90)
    lists = {"targ1": {"category": "x", "examples": ["X1", "x2", "yak"]}, "targ2": ["y1", "y2"]}
    found = analysis.weat(model, **lists, attr1=["a"], attr2=["b"])
    assert (found.effect_size, found.p_value) == pytest.approx((1 / math.sqrt(2 / 3), 2 / 6))
    assert (found.exact, found.dropped, found.coverage) == (True, ["yak"], pytest.approx(6 / 7))
    with pytest.raises(errors.InvalidParameter, match="no word of attr2"):
        analysis.weat(model, **lists, attr1=["a"], attr2=["yak"])


def test_sampled_splits_give_the_hypergeometric_chance():
    model = at(a=0, b=90, **{f"w{i}": 90 * (i % 2) for i in range(40)})
    x = [f"w{i}" for i in (*range(0, 26, 2), *range(1, 15, 2))]  # 13 of the 20 that lean to a
    y = [f"w{i}" for i in range(40) if f"w{i}" not in x]
    found = analysis.weat(model, targ1=x, targ2=y, attr1=["a"], attr2=["b"])
    chance = sum(math.comb(20, n) ** 2 for n in range(13, 21)) / math.comb(40, 20)
    assert not found.exact and found.p_value == pytest.approx(chance, abs=0.003)


def test_the_axis_and_the_probe():
    model = at(she=0, he=90, nurse=20, doctor=50, far=200)
    found = analysis.axis(
        model, words=["doctor", "nurse", "yak"], positive=["she"], negative=["he"]
    )
    wanted = [("nurse", math.cos(math.radians(65))), ("doctor", math.cos(math.radians(95)))]
    assert [(each.word, each.score) for each in found.words] == [
        (w, pytest.approx(s, abs=1e-6)) for w, s in wanted
    ]
    found = analysis.probe(
        at(man=0, woman=4, doctor=90, nurse=70), a="man", b="doctor", c="woman", k=1
    )
    assert (found.allowed[0].word, found.excluded[0].word) == ("doctor", "nurse")


def test_retrofitting_mends_what_opposites_shows_and_moves_nothing_else(model, tmp_path):
    (tmp_path / "s.csv").write_text("word,synonym\r\nw1,w2,w3\r\nw4,yak\r\n", "utf-8-sig")
    lists = {"synonyms": analysis.read_pairs(tmp_path / "s.csv"), "antonyms": [("w1", "w6")]}
    before = analysis.opposites(model, **lists)
    assert (before.words, before.inverted, before.dropped, before.coverage) == (1, 1, ["yak"], 0.75)
    assert before.worst[0].antonym_score == model.similarity("w1", "w6")
    analysis.retrofit(model, **lists).save(tmp_path / "new")
    new = w2vcore.load(tmp_path / "new")
    assert analysis.opposites(new, **lists).inverted == 0 and new.neighbors("w1")[0].word in (
        "w2",
        "w3",
    )
    moved = {model.words[row] for row in np.flatnonzero((new.vectors != model.vectors).any(axis=1))}
    assert moved == {"w1", "w2", "w3", "w6"} and new.manifest.base == model.manifest.id
    assert np.linalg.norm(new.vectors, axis=1) == pytest.approx(1, abs=1e-6)
    with pytest.raises(errors.InvalidParameter, match="as synonyms and as antonyms"):
        analysis.retrofit(model, synonyms=[("w1", "w2")], antonyms=[("W2", "w1")])


def test_a_picture_states_what_it_keeps(model):
    flat = analysis.plot(
        at(**{f"w{i}": i * i for i in range(12)}), words=[f"w{i}" for i in range(12)]
    )
    assert (flat.variance, flat.neighbors_kept) == pytest.approx((1, 1))
    noise = model_of(np.random.default_rng(0).normal(size=(100, 50)))
    sizes = np.linalg.svd(noise.vectors - noise.vectors.mean(axis=0), compute_uv=False) ** 2
    found = analysis.plot(noise, words=noise.words)
    assert (
        found.variance == pytest.approx(sizes[:2].sum() / sizes.sum())
        and found.neighbors_kept < 0.3
    )
    found = analysis.plot(model, words=["w1", "w2", "yak"], neighbors=9, method="tsne")
    assert [int(p.word[1:]) % 5 - 1 for p in found.points] == [p.group for p in found.points]
    assert (
        found.dropped == ["yak"]
        and f"{found.variance:.0%} of their" in analysis.draw(found).decode()
    )
    assert analysis.draw(analysis.plot(model, method="loss"), "png").startswith(b"\x89PNG")


def test_words_stay_text_in_pictures_and_the_report():
    words = ["<script>", "$\\frac{$", "a&b", "\x01", "中文"]
    model = model_of(np.random.default_rng(0).normal(size=(5, 3)), words)
    page = analysis.report(model, "<b>", words=words[:1])
    assert "<script>" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert not re.search(r"(src|href)=\"(?!data:)", page)
    pictures = re.findall(r'base64,([^"]+)', page)
    texts = {node.text for node in ElementTree.fromstring(b64decode(pictures[0])).iter()}
    assert len(pictures) == 2 and {*words[:3], "\ufffd", "中文"} <= texts


def test_alignment_undoes_a_rotation():
    first = model_of(np.random.default_rng(0).normal(size=(300, 10)))
    turned = (first.vectors @ ortho_group.rvs(10, random_state=0))[::-1].copy()
    turned[-8] *= -1
    second = model_of(turned, first.words[::-1])
    found = analysis.movement(first, second, k=1, min_count=0)
    assert (found.words[0].word, found.words[0].movement) == ("w7", pytest.approx(2, abs=0.01))
    assert found.median < 1e-3 and "twin" in found.warnings[0]
    assert analysis.align(second, first).vector("w9") == pytest.approx(first.vector("w9"), abs=0.02)


def test_a_word_that_changed_its_topic_outranks_those_that_seeds_move():
    corpus, changed = topics_corpus(200, lines=3000), {"w20": "w21", "w21": "w20"}
    later = [
        [changed.get(word, word) for word in line]
        for line in topics_corpus(200, lines=3000, seed=1)
    ]
    first, twin, second = (
        w2vcore.train(c, dim=20, seed=s, threads=1)
        for c, s in ((corpus, 1), (corpus, 2), (later, 3))
    )
    found = analysis.movement(first, second, twin, k=3)
    assert {each.word for each in found.words[:2]} == set(changed) and not found.warnings
    assert all(each.movement > 3 * each.by_seed for each in found.words[:2])


def test_clusters_are_the_planted_groups():
    rng = np.random.default_rng(0)
    model = model_of(np.tile(np.eye(3), (40, 1)) + 0.1 * rng.normal(size=(120, 3)))
    found = analysis.clusters(model, clusters=3, limit=100, show=100)
    groups = sorted(sorted(int(word[1:]) for word in each.words) for each in found.clusters)
    assert groups == [list(range(start, 100, 3)) for start in range(3)]


def test_a_list_of_pairs_is_read_rightly_or_refused(tmp_path):
    def read(text):
        (tmp_path / "a.txt").write_text(text)
        return analysis.read_pairs(tmp_path / "a.txt")

    assert read("note,word,synonym\nchecked,good,fine\n") == read("good fine") == [("good", "fine")]
    assert read("1 2 3\n") == [("1", "2"), ("1", "3")]
    for text in ("good\tfine\t1\n", "good: great, fine\n", "good\tgreat,fine\n", "word,synonym\n"):
        with pytest.raises(errors.UnreadableBenchmark):
            read(text)
