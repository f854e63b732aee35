from typing import Annotated

from fastapi import APIRouter, Query

from app.schemas import queries
from app.schemas.queries import ModelChoice
from app.service import ServiceDep
from w2vcore.errors import InvalidParameter

router = APIRouter(tags=["queries"])

InQuery = Annotated[ModelChoice, Query()]


def _either(body: ModelChoice, query: ModelChoice) -> str | None:
    if None not in (body.model, query.model) and body.model != query.model:
        raise InvalidParameter("the query and the body name different models; name one")
    return query.model if body.model is None else body.model


@router.get("/neighbors")
def neighbors(
    query: Annotated[queries.NeighborsQuery, Query()], service: ServiceDep
) -> queries.Neighbors:
    """The words with the highest cosine, best first. Ties go to the more frequent."""
    return service.serve(query.model).neighbors(query)


@router.get("/similarity")
def similarity(
    query: Annotated[queries.SimilarityQuery, Query()], service: ServiceDep
) -> queries.Similarity:
    """The cosine of two words."""
    return service.serve(query.model).similarity(query)


@router.get("/vector")
def vector(query: Annotated[queries.VectorQuery, Query()], service: ServiceDep) -> queries.Vector:
    """A word's vector, and how often the corpus had it."""
    return service.serve(query.model).vector(query)


@router.get("/contexts")
def contexts(
    query: Annotated[queries.ContextsQuery, Query()], service: ServiceDep
) -> queries.Contexts:
    """What the model expects around a word."""
    return service.serve(query.model).contexts(query)


@router.get("/blank")
def blank(query: Annotated[queries.BlankQuery, Query()], service: ServiceDep) -> queries.Blank:
    """The words that the model expects in a blank, but for those beside it."""
    return service.serve(query.model).blank(query)


@router.post("/analogy")
def analogy(body: queries.AnalogyQuery, query: InQuery, service: ServiceDep) -> queries.Analogy:
    """The best answers, without the words given."""
    return service.serve(_either(body, query)).analogy(body)


@router.post("/documents/centroid")
def centroid(body: queries.CentroidQuery, query: InQuery, service: ServiceDep) -> queries.Centroids:
    """Each text's mean unit vector at length 1, and the words nearest to it but for its own."""
    return service.serve(_either(body, query)).centroids(body)
