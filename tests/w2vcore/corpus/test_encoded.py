import bz2
import gzip
import lzma
import tempfile
import tracemalloc
import unicodedata
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2vcore import TrainParams, errors
from w2vcore.corpus import files
from w2vcore.corpus.encoded import encode
from w2vcore.corpus.inputs import Given
from w2vcore.text.tokenizer import Tokenizer


def read_back(corpus, tokenizer="words", encoding=None, name="corpus.txt"):
    """The lines of tokens that training would see, and the warnings."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(corpus, bytes):
            (Path(folder) / name).write_bytes(corpus)
            corpus = Path(folder) / name
        encoded = encode(
            Given.of(corpus).source(TrainParams(encoding=encoding)), tokenizer, Path(folder)
        )
        words = [word.decode() for word in encoded.words()]
        lines = [[]]
        for word in encoded.ids.tolist():
            lines.append([]) if word < 0 else lines[-1].append(words[word])
        counts = Counter(word for line in lines for word in line)
        assert list(zip(words, encoded.counts.tolist(), strict=True)) == counts.most_common()
        return lines[:-1], encoded.summary.warnings


@given(
    st.text("aB1 .'+#\n\ré中", max_size=80),
    st.integers(1, 9),
    st.sampled_from(["words", "terms", "whitespace"]),
)
def test_blocks_may_be_cut_anywhere(text, block, name):
    text += " x"
    expected = [tokens for line in text.splitlines() if (tokens := Tokenizer(name).split(line))]
    with mock.patch.object(files, "BLOCK", block):
        assert read_back(text.encode(), name, "utf-8")[0] == expected


@given(st.lists(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=20))))
def test_listed_tokens_are_kept_verbatim(sentences):
    sentences = [*sentences, ["New York", "a\nb"]]
    expected = [kept for sentence in sentences if (kept := [token for token in sentence if token])]
    assert read_back(iter(sentences), "whitespace")[0] == expected


def test_listed_tokens_can_be_tokenised():
    assert read_back([["New York!", "A"], [], ["b"]])[0] == [["new", "york", "a"], ["b"]]


def test_many_long_words_that_share_their_start_stay_apart():
    tokens = [f"a-long-common-prefix-{i % 70_000}" for i in range(150_000)]
    assert read_back([tokens], "whitespace")[0] == [tokens]


GERMAN = (
    "Die Bäckerei an der Straße öffnet früh, und für die Gäste gibt es süße Brötchen.\n"
    "Später gehen die Mädchen über die Brücke zurück, während es draußen schön wird.\n"
) * 5
SAVED = {
    "bom.txt": GERMAN.encode("utf-8-sig"),
    "joined.txt": GERMAN[:165].encode("utf-8-sig") + GERMAN[165:].encode("utf-8-sig"),
    "utf16.txt": GERMAN.encode("utf-16"),
    "windows.txt": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.txt": GERMAN.replace("\n", "\r").encode(),
    "decomposed.txt": unicodedata.normalize("NFD", GERMAN).encode(),
    "gaps.txt": ("\n \n" + GERMAN.replace("\n", " \n\n")).rstrip().encode(),
    "a.txt.gz": gzip.compress(GERMAN.encode()),
    "a.txt.bz2": bz2.compress(GERMAN.encode()),
    "A.TXT.XZ": lzma.compress(GERMAN.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    lines, _ = read_back(SAVED[name], name=name)
    assert lines == read_back(GERMAN.encode())[0]
    assert lines[0][:5] == ["die", "bäckerei", "an", "der", "straße"]


def test_utf8_that_starts_as_ascii_is_still_utf8():
    assert read_back(b"plain\n" * 50_000 + "café".encode())[0][-1] == ["café"]


@pytest.mark.parametrize(
    ("content", "name", "error", "cause"),
    [
        (b"", "a.txt", errors.EmptyCorpus, "empty"),
        (b"... !!!\n", "a.txt", errors.EmptyCorpus, "no letters"),
        (b"x" * 2000, "a.txt", errors.EmptyCorpus, "over 1024 bytes"),
        (np.random.default_rng(0).bytes(9000), "a.txt", errors.UnreadableCorpus, "not text"),
        (b"%PDF-1.4\n1 0 obj\n", "a.txt", errors.UnreadableCorpus, "pdf"),
        (b"word " * 99_000 + b"\0", "a.txt", errors.UnreadableCorpus, "NUL"),
        (b"word " * 99_000 + b"caf\xe9 ", "a.txt", errors.UnreadableCorpus, "`encoding`"),
        (gzip.compress(b"word " * 99)[:-9], "a.gz", errors.UnreadableCorpus, "ended before"),
        ("missing.txt", "", errors.UnreadableCorpus, "No such file"),
        (".", "", errors.UnreadableCorpus, "folder"),
        ([], "", errors.EmptyCorpus, "empty"),
        ([["a"], "b c"], "", errors.UnreadableCorpus, "list of tokens"),
        ([[1, 2]], "", errors.UnreadableCorpus, "str"),
        ([["a\0b"]], "", errors.UnreadableCorpus, "NUL"),
        ([["\ud800"]], "", errors.UnreadableCorpus, "surrogate"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bad_input_names_its_cause(content, name, error, cause):
    with pytest.raises(error, match=cause):
        read_back(content, name=name)


def test_a_huge_token_is_skipped_once_and_reported():
    lines, warnings = read_back(b"a " + b"z" * 2_000_000 + b" b")
    assert lines == [["a", "b"]]
    assert warnings == ["tokens skipped for being over 1024 bytes: 1"]


def test_a_file_ends_a_line(tmp_path):
    (tmp_path / "1").write_text("a b")
    (tmp_path / "2").write_text("c")
    assert read_back([tmp_path / "1", str(tmp_path / "2")])[0] == [["a", "b"], ["c"]]


def test_one_long_line_is_read_in_flat_memory(tmp_path):
    def peak(repeats):
        (tmp_path / "line.txt").write_text("one two three four " * repeats)
        tracemalloc.start()
        try:
            assert (
                encode(
                    Given.of(tmp_path / "line.txt").source(TrainParams()), "words", tmp_path
                ).tokens
                == 4 * repeats
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(1_500_000) < peak(150_000) + 5e6
