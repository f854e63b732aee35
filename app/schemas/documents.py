"""Queries about texts, collections of them, and their answers."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from app.schemas import example
from app.schemas.queries import (
    MAX_BATCH,
    Answer,
    ModelChoice,
    Scored,
    Search,
    SearchAnswer,
    check_answers,
)
from w2vcore.checked import Checked
from w2vcore.params import MAX_K, K
from w2vcore.search.params import MAX_FIELDS, Value, Weighting, WhereField
from worker.store.collections import Collection, Document

MAX_TEXT = 10_000_000  # characters
MAX_VALUES = 10_000_000  # of vectors, in one answer
MAX_WORD_PAIRS = 10_000_000  # for Word Mover's Distance, in one request

Text = Annotated[str, Field(max_length=MAX_TEXT)]
Texts = Annotated[list[Text], Field(max_length=MAX_BATCH, fail_fast=True)]
Id = Annotated[str, Field(min_length=1, max_length=1000, coerce_numbers_to_str=True)]


class CentroidQuery(Search):
    model_config = example(texts=["The dog chased the cat."], k=5)
    texts: Texts
    k: int = Field(10, ge=0, le=MAX_K, description="Nearest words for each text; 0 for none.")
    weighting: Weighting = "mean"

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        check_answers(len(self.texts) * self.k, "texts times k")
        return self


class DistanceQuery(ModelChoice):
    model_config = example(a=["The dog chased the cat."], b=["A cat and a mouse", "The king rules"])
    a: Texts
    b: Texts | None = Field(None, description="Unset: `a` again.")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        check_answers(len(self.a) * len(self.a if self.b is None else self.b), "a times b")
        return self


class TextSimilarityQuery(DistanceQuery):
    weighting: Weighting = "mean"


class Centroid(BaseModel):
    vector: list[float] | None = Field(description="Null for a text with no known word.")
    tokens: int = Field(description="How many were used.")
    unknown: list[str] = Field(description="Those skipped, each once.")
    from_pieces: list[str] = Field(description="Those built from subwords, each once.")
    neighbors: list[Scored]


class Centroids(SearchAnswer):
    documents: list[Centroid]


class TextSimilarities(Answer):
    similarities: list[list[float]] = Field(description="A row for each of `a`.")


class Distances(Answer):
    distances: list[list[float]] = Field(description="A row for each of `a`.")


class NewCollection(ModelChoice):
    model_config = example(weighting="sif")
    weighting: Weighting = "sif"


class NewDocument(Checked):
    id: Id
    text: Text
    metadata: dict[str, Value] = Field({}, max_length=MAX_FIELDS)


class NewDocuments(Checked):
    model_config = example(
        documents=[{"id": "1", "text": "The dog chased the cat.", "metadata": {"year": 2020}}]
    )
    documents: list[NewDocument] = Field(max_length=MAX_BATCH, fail_fast=True)


class DocumentIds(Checked):
    model_config = example(ids=["2"])
    ids: list[Id] = Field(max_length=MAX_BATCH, fail_fast=True)


class DocumentPage(Checked):
    id: list[Id] | None = Field(None, description="Unset: all, in the order of their ids.")
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class DocumentQuery(Checked):
    model_config = example(text="a cat", k=5, where={"year": {"gte": 2000}})
    text: Text
    k: K = 10
    where: WhereField = None


class Embedding(Checked):
    model_config = example(wait=True)
    model: str | None = Field(None, description="Unset: the current version of its model's name.")
    weighting: Weighting | None = Field(None, description="Unset: as it is.")
    wait: bool = Field(False, description="Answer when the job has ended.")


class Collections(BaseModel):
    collections: list[Collection]


class Written(Answer):
    written: int
    unknown: list[str] = Field(description="Ids stored, but with no known word to be found by.")


class Deleted(BaseModel):
    deleted: int


class Documents(BaseModel):
    documents: list[Document]


class Match(BaseModel):
    id: str
    score: float
    text: str
    metadata: dict[str, Any]


class Matches(Answer):
    documents: list[Match]
