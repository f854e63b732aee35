"""Queries on a model, and their answers."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from app.schemas import example
from w2vcore.checked import Checked
from w2vcore.params import MAX_K, AnalogyMethod, K, Ranking

MAX_TEXTS = 10_000
MAX_ANSWERS = 1_000_000  # texts times k
MAX_TERMS = 1000


class ModelChoice(Checked):
    model: str | None = Field(
        None, description="name or name@3. Unset: `default`, or else the only name there is."
    )


class NeighborsQuery(ModelChoice):
    word: str = Field(examples=["dog"])
    k: K = 10
    exact: bool = Field(True, description="False allows an approximate answer; today's are exact.")


class SimilarityQuery(ModelChoice):
    a: str = Field(examples=["dog"])
    b: str = Field(examples=["cat"])


class _Prediction(ModelChoice):
    k: K = 10
    by: Ranking = Field("probability", description="lift is the probability over that by chance.")


class ContextsQuery(_Prediction):
    word: str = Field(examples=["dog"])


class BlankQuery(_Prediction):
    text: str = Field(description="With ___ for the blank.", examples=["the dog ___ the cat"])


class VectorQuery(ModelChoice):
    word: str = Field(examples=["dog"])
    normalize: bool = Field(True, description="False gives the length that it was trained to.")


class AnalogyQuery(ModelChoice):
    """a is to b as c is to what? Or give `positive` and `negative` words."""

    model_config = example(a="man", b="king", c="woman", k=5)
    a: str | None = None
    b: str | None = None
    c: str | None = None
    positive: list[str] = Field([], max_length=MAX_TERMS)
    negative: list[str] = Field([], max_length=MAX_TERMS)
    k: K = 10
    method: AnalogyMethod = Field("add", description="3CosAdd or 3CosMul.")


class CentroidQuery(ModelChoice):
    model_config = example(texts=["The dog chased the cat."], k=5)
    texts: list[str] = Field(max_length=MAX_TEXTS)
    k: int = Field(10, ge=0, le=MAX_K, description="Nearest words for each text; 0 for none.")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if len(self.texts) * self.k > MAX_ANSWERS:
            raise ValueError(f"texts times k may be at most {MAX_ANSWERS:,}; send fewer at once")
        return self


class Answer(BaseModel):
    model: str = Field(description="The version that answered, as name@version.")


class WordsAnswer(Answer):
    from_pieces: list[str] = Field(description="The words given that were built from subwords.")


class Scored(BaseModel):
    word: str
    score: float


class Neighbors(WordsAnswer):
    word: str = Field(description="As it was found.")
    neighbors: list[Scored]


class Similarity(WordsAnswer):
    similarity: float


class Analogy(WordsAnswer):
    neighbors: list[Scored]


class Vector(WordsAnswer):
    word: str
    vector: list[float]
    count: int


class Contexts(WordsAnswer):
    word: str
    contexts: list[Scored]


class Blank(Answer):
    words: list[Scored]


class Document(BaseModel):
    vector: list[float] | None = Field(description="Null for a text with no known word.")
    tokens: int = Field(description="How many were used.")
    unknown: list[str] = Field(description="Those skipped, each once.")
    from_pieces: list[str] = Field(description="Those built from subwords, each once.")
    neighbors: list[Scored]


class Centroids(Answer):
    documents: list[Document]
