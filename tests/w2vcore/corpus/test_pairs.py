import numpy as np
import pytest

import w2vcore
from tests.corpora import WRITERS, as_jsonl, read_back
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


PAIRS = [["dog", "barks"], ["New York", "big city"]]


@pytest.mark.parametrize("name", WRITERS)
def test_a_header_is_no_pair(name):
    for rows in ([["Word", "Context"], *PAIRS], [["context", "word"], *(p[::-1] for p in PAIRS)]):
        assert read_back(WRITERS[name](rows), name, input="pairs")[0] == PAIRS
    wide = WRITERS[name]([["n", "does", "who"], *([7, b, a] for a, b in PAIRS)])
    assert read_back(wide, name, input="pairs", column=["who", "does"])[0] == PAIRS


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_a_first_pair_is_no_header_unless_it_is_said_to_be(name):
    assert read_back(WRITERS[name](PAIRS), name, input="pairs")[0] == PAIRS
    assert read_back(WRITERS[name](PAIRS), name, input="pairs", header=True)[0] == PAIRS[1:]


def test_pairs_can_be_json_lists():
    assert read_back(as_jsonl(PAIRS), "a.jsonl", input="pairs")[0] == PAIRS
    with pytest.raises(errors.UnreadableCorpus, match="not a word and a context"):
        read_back(as_jsonl([*PAIRS, ["a"]]), "a.jsonl", input="pairs")
