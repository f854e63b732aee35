"""The vocabulary by prefix."""

from bisect import bisect_left

import numpy as np

from w2vcore.arrays import Longs
from w2vcore.embeddings.data import Embeddings
from w2vcore.search.lookup import tokenizer_of


class Prefixes:
    def __init__(self, data: Embeddings) -> None:
        self._data, words = data, data.vocabulary.words
        self._order = np.array(sorted(range(len(words)), key=words.__getitem__))

    def rows(self, prefix: str) -> Longs:
        """Those that start as it was typed, or as the corpus would have it; most frequent first."""
        words, form = self._data.vocabulary.words, tokenizer_of(self._data).normalise(prefix)
        # A last sigma is lowered to ς, which no longer word has there.
        forms = {prefix, form, form[:-1] + form[-1:].replace("ς", "σ")}
        if self._data.phrases:
            forms.add(form.replace(" ", "_"))
        found = []
        for each in forms:
            ends = each, each + "\U0010ffff"
            start, end = (bisect_left(self._order, at, key=words.__getitem__) for at in ends)
            found.append(self._order[start:end])
        return np.unique(np.concatenate(found))
