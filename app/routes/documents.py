from typing import Any

from fastapi import APIRouter

from app.answers import Served
from app.routes.answering import InQuery, answer
from app.schemas import documents
from app.service import ServiceDep

router = APIRouter(prefix="/documents", tags=["documents"])


@router.post("/centroid", response_model=documents.Centroids)
def centroid(body: documents.CentroidQuery, query: InQuery, service: ServiceDep) -> Any:
    """Each text's mean unit vector at length 1, and the words nearest to it but for its own."""
    return answer(service, Served.centroids, body, query)


@router.post("/similarity", response_model=documents.TextSimilarities)
def text_similarity(
    body: documents.TextSimilarityQuery, query: InQuery, service: ServiceDep
) -> Any:
    """The cosine of the centroid of each text in `a` with that of each in `b`."""
    return answer(service, Served.text_similarities, body, query)


@router.post("/distance", response_model=documents.Distances)
def text_distance(body: documents.DistanceQuery, query: InQuery, service: ServiceDep) -> Any:
    """Word Mover's Distance, from 0 to 2, between each text in `a` and each in `b`."""
    return answer(service, Served.text_distances, body, query)
