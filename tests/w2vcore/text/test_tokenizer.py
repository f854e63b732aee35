import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2vcore.text.tokenizer import Tokenizer


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("words", "The Dog's DAY, isn’t it?", "the dog's day isn't it"),
        ("words", "'quoted' _x_ snake_case", "quoted x snake_case"),
        ("words", "3.14 v2.0. a.b 1.x", "3.14 v2.0 a b 1 x"),
        ("words", "C++, C#. a+b a#b 1++ c+++ #tag", "c++ c# a b a b 1 c tag"),
        ("words", "Straße ΟΔΟΣ Cafe\u0301", "straße οδος café"),
        ("words", "हिन्दी भाषा। ❤️ ok", "हिन्दी भाषा ok"),
        ("words", "Sil\u00adben no\u00a0break", "silben no break"),
        ("words", "rtx-4090 AC/DC", "rtx 4090 ac dc"),
        ("words", "我们喜欢音乐。用C++和iPhone15", "我们 喜欢 音乐 用 c++ 和 iphone15"),
        ("words", "東京で勉強 ภาษาไทย", "東京 で 勉強 ภาษา ไทย"),
        ("whitespace", "我们喜欢 音乐", "我们喜欢 音乐"),
        ("terms", "RTX-4090, Wi-Fi; node.js. a/b - x--y c++", "rtx-4090 wi-fi node.js a/b x y c++"),
        ("whitespace", "AC/DC\t00123  <b> =1+1\n100%", "AC/DC 00123 <b> =1+1 100%"),
        ("whitespace", "no\u00a0break Cafe\u0301", "no\u00a0break Cafe\u0301"),
    ],
)
def test_text_splits_by_the_documented_rule(name, text, tokens):
    assert Tokenizer(name).split(text) == tokens.split(" ")


def by_regex(text, name):
    """The rule as the manual words it: normalise first, then match classes of characters."""

    def kind(character):
        category = unicodedata.category(character)
        return "9" if category == "Nd" else {"L": "a", "M": "m"}.get(category[0], character)

    text = unicodedata.normalize("NFC", text.replace("’", "'").lower())
    join = r"['_\-./]" if name == "terms" else r"(?:['_]|(?<=9)\.(?=9))"
    rule = rf"[a9][a9m]*(?:{join}[a9][a9m]*)*(?:(?<!9)(?:\+\+|#)(?![a9m+#]))?"
    return [text[m.start() : m.end()] for m in re.finditer(rule, "".join(map(kind, text)))]


TRICKY = st.text("aZ9٣ .'’_-/+#\n\u0301\u0338=éİßǅ한𐐀😀\u212a")


@settings(max_examples=1500)
@given(TRICKY, st.sampled_from(["words", "terms"]))
def test_the_byte_scanner_agrees_with_a_regular_expression(text, name):
    assert Tokenizer(name).split(text) == by_regex(text, name)


def test_every_character_gives_the_same_tokens_composed_or_decomposed():
    text = " ".join(f"a{c}b {c}" for c in map(chr, range(0x30000)) if unicodedata.decomposition(c))
    words = Tokenizer("words")
    assert words.split(unicodedata.normalize("NFD", text)) == words.split(text)


@given(st.text())
def test_a_token_is_its_own_only_token(text):
    words = Tokenizer("words")
    for token in words.split(text):
        assert words.split(token) == [token]


@given(st.text("我们中国𠀀のがカーไทยั\u3099\ufe00 a。"))
def test_splitting_unspaced_scripts_loses_no_letter(text):
    def letters(string):
        return [c for c in unicodedata.normalize("NFD", string) if c.isalpha()]

    assert letters("".join(Tokenizer("words").split(text))) == letters(text)
