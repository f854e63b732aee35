import numpy as np
import pytest

import w2vcore
from tests.harness import topic_precision, topics_corpus
from w2vcore import errors

SENTENCE = """\
# text = Scientists discover stars with telescopes.
1-2	Scientistsdiscover	_	_	_	_	_	_	_	_
1	Scientists	_	_	_	_	2	nsubj	_	_
2	discover	_	_	_	_	0	root	_	_
3	stars	_	_	_	_	2	obj	_	_
3.1	seen	_	_	_	_	_	_	_	_
4	with	_	_	_	_	5	case	_	_
5	telescopes	_	_	_	_	2	obl	_	_
6	.	_	_	_	_	2	punct	_	_

"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_dependency_tree_gives_levy_and_goldbergs_contexts(tmp_path, newline):
    (tmp_path / "a.conllu").write_text(SENTENCE * 50, newline=newline)
    w2vcore.train(tmp_path / "a.conllu", sample=0).save(tmp_path / "m")
    model = w2vcore.load(tmp_path / "m")
    counts = dict(zip(model.words, model.counts, strict=True))
    assert counts == {"discover": 150, "scientists": 50, "stars": 50, "telescopes": 50}
    expected = {"scientists/nsubj", "stars/obj", "telescopes/obl:with"}
    assert {context for context, _ in model.contexts("Discover", k=3)} == expected
    assert model.contexts("telescopes", k=1)[0].word == "discover/obl:with^-1"


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"loss": "hierarchical"},
        {"algorithm": "glove", "dim": 8},
        {"algorithm": "svd", "dim": 5},
    ],
    ids=str,
)
def test_pairs_have_contexts_of_their_own(params):
    lines = topics_corpus(lines=30_000, length=2)
    model = w2vcore.train(((a, f"near {b}") for a, b in lines), input="pairs", **params)
    assert topic_precision(model.words, model.vectors) > 0.95
    assert int(model.contexts("w3")[0].word.removeprefix("near w")) % 5 == 3


def test_a_file_of_pairs_reads_like_the_pairs(tmp_path):
    (tmp_path / "a.tsv").write_text('"New York"\tin usa\r\n\r\n  paris  france \n' * 9)
    pairs = [("New York", "in usa"), ("paris", "france")] * 9
    read, listed = (w2vcore.train(each, input="pairs") for each in (tmp_path / "a.tsv", pairs))
    assert read.words == ["New York", "paris"] and np.array_equal(read.vectors, listed.vectors)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("pairs", "a b\na b c\n", "line 2"),
        ("conllu", "just text\n", "10 columns"),
        ("conllu", SENTENCE.replace("2\tobj", "_\t_"), "line 5: HEAD"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, kind, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(errors.UnreadableCorpus, match=cause):
        w2vcore.train(tmp_path / "a.txt", input=kind)
