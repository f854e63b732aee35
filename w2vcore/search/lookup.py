"""Finds a query word's row, or explains why it has none."""

from rapidfuzz import process
from rapidfuzz.distance import OSA

from w2vcore.embeddings.data import Embeddings
from w2vcore.errors import InvalidParameter, UnknownWord
from w2vcore.text.tokenizer import MAX_TOKEN_BYTES, Tokenizer

_SUGGESTIONS = 5


def tokenizer_of(data: Embeddings) -> Tokenizer:
    return Tokenizer(data.manifest.tokenizer.name)


def find_row(data: Embeddings, word: str) -> int | None:
    """Looks the word up as given, then as the corpus was normalised."""
    if not isinstance(word, str):
        raise InvalidParameter(f"a word must be a string, not {word!r}; convert ids with str()")
    rows = data.vocabulary.rows
    return rows[word] if word in rows else rows.get(tokenizer_of(data).normalise(word))


def row_of(data: Embeddings, word: str) -> int:
    row = find_row(data, word)
    if row is None:
        raise _unknown(data, word[: MAX_TOKEN_BYTES + 1])
    return row


def _unknown(data: Embeddings, word: str) -> UnknownWord:
    vocabulary, tokenizer = data.vocabulary, tokenizer_of(data)
    form = tokenizer.normalise(word)
    pieces = [] if form.isalpha() else tokenizer.split(word)
    edits = 1 if len(form) < 5 else 2
    # Equal distances come in the vocabulary's order, so the more frequent word is first.
    close = process.extract(
        form, vocabulary.words, scorer=OSA.distance, score_cutoff=edits, limit=_SUGGESTIONS
    )
    candidates = [*pieces, word.lower(), *(match for match, _, _ in close)]
    suggestions = [each for each in dict.fromkeys(candidates) if each in vocabulary.rows][:10]

    shown = repr(word[:100])
    if count := vocabulary.rare_count(form):
        detail = (
            f"{shown} was seen {count} time{'s' * (count > 1)}, under min_count="
            f"{data.manifest.params['min_count']}; train with min_count={count} to keep it"
        )
    elif len(pieces) > 1:
        detail = f"{shown} is {len(pieces)} words to this model; ask for one, or for their centroid"
    else:
        detail = f"{shown} is not in the model's vocabulary"
    if suggestions:
        detail += f". Did you mean {', '.join(map(repr, suggestions[:_SUGGESTIONS]))}?"
    return UnknownWord(detail, word=word, suggestions=suggestions)
