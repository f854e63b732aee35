"""Queries in, answers out. The API and the command line both call these, so they agree."""

from dataclasses import dataclass

from app.schemas import queries
from w2vcore import Model, Neighbor


@dataclass(frozen=True)
class Served:
    label: str  # name@version, or a folder
    model: Model

    def neighbors(self, query: queries.NeighborsQuery) -> queries.Neighbors:
        word = self.model.words[self.model.row(query.word)]
        found = self.model.neighbors(word, query.k)
        return queries.Neighbors(model=self.label, word=word, neighbors=_scored(found))

    def similarity(self, query: queries.SimilarityQuery) -> queries.Similarity:
        cosine = self.model.similarity(query.a, query.b)
        return queries.Similarity(model=self.label, similarity=cosine)

    def analogy(self, query: queries.AnalogyQuery) -> queries.Analogy:
        found = self.model.analogy(**query.model_dump(exclude={"model"}))
        return queries.Analogy(model=self.label, neighbors=_scored(found))

    def vector(self, query: queries.VectorQuery) -> queries.Vector:
        row = self.model.row(query.word)
        return queries.Vector(
            model=self.label,
            word=self.model.words[row],
            vector=self.model.vector(query.word, query.normalize).tolist(),
            count=int(self.model.counts[row]),
        )

    def centroids(self, query: queries.CentroidQuery) -> queries.Centroids:
        documents = [
            queries.Document(
                vector=None if found.vector is None else found.vector.tolist(),
                tokens=found.tokens,
                unknown=found.unknown,
                neighbors=_scored(found.neighbors),
            )
            for found in (self.model.centroid(text, query.k) for text in query.texts)
        ]
        return queries.Centroids(model=self.label, documents=documents)


def _scored(neighbors: list[Neighbor]) -> list[queries.Scored]:
    return [queries.Scored(word=word, score=score) for word, score in neighbors]
