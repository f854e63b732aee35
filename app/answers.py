"""Queries in, answers out. The API and the command line both call these, so they agree."""

from dataclasses import dataclass
from typing import Any

from app.schemas import queries
from w2vcore import Model, Neighbor, Term


@dataclass(frozen=True)
class Served:
    label: str  # name@version, or a folder
    model: Model

    def _about(self, *terms: Term) -> dict[str, Any]:
        built = [term.word for term in terms if term.row is None]
        return {"model": self.label, "from_pieces": built}

    def neighbors(self, query: queries.NeighborsQuery) -> queries.Neighbors:
        term = self.model.find(query.word)
        found = _scored(self.model.neighbors(term.word, query.k))
        return queries.Neighbors(**self._about(term), word=term.word, neighbors=found)

    def similarity(self, query: queries.SimilarityQuery) -> queries.Similarity:
        cosine = self.model.similarity(query.a, query.b)
        about = self._about(self.model.find(query.a), self.model.find(query.b))
        return queries.Similarity(**about, similarity=cosine)

    def analogy(self, query: queries.AnalogyQuery) -> queries.Analogy:
        found = self.model.analogy(**query.model_dump(exclude={"model"}))
        words = query.a, query.b, query.c, *query.positive, *query.negative
        about = self._about(*(self.model.find(word) for word in words if word is not None))
        return queries.Analogy(**about, neighbors=_scored(found))

    def vector(self, query: queries.VectorQuery) -> queries.Vector:
        term = self.model.find(query.word)
        return queries.Vector(
            **self._about(term),
            word=term.word,
            vector=self.model.vector(term.word, query.normalize).tolist(),
            count=0 if term.row is None else int(self.model.counts[term.row]),
        )

    def contexts(self, query: queries.ContextsQuery) -> queries.Contexts:
        term = self.model.find(query.word)
        found = _scored(self.model.contexts(term.word, query.k, query.by))
        return queries.Contexts(**self._about(term), word=term.word, contexts=found)

    def blank(self, query: queries.BlankQuery) -> queries.Blank:
        found = self.model.fill_blank(query.text, query.k, query.by)
        return queries.Blank(model=self.label, words=_scored(found))

    def centroids(self, query: queries.CentroidQuery) -> queries.Centroids:
        documents = [
            queries.Document(
                vector=None if found.vector is None else found.vector.tolist(),
                tokens=found.tokens,
                unknown=found.unknown,
                from_pieces=found.from_pieces,
                neighbors=_scored(found.neighbors),
            )
            for found in (self.model.centroid(text, query.k) for text in query.texts)
        ]
        return queries.Centroids(model=self.label, documents=documents)


def _scored(neighbors: list[Neighbor]) -> list[queries.Scored]:
    return [queries.Scored(word=word, score=score) for word, score in neighbors]
