from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app import openapi
from app.schemas.records import Corpora, Page, UploadFields
from app.service import ServiceDep
from app.uploads import read_body
from w2vcore.errors import InvalidParameter
from worker.store import corpora
from worker.store.corpora import Corpus

router = APIRouter(prefix="/corpora", tags=["corpora"])


@router.post("", status_code=201, openapi_extra=openapi.UPLOAD_BODY)
async def upload(request: Request, response: Response, service: ServiceDep) -> Corpus:
    """Store one or more text files as a corpus, to train on by its id."""
    async with read_body(request) as body:
        if not body.files:
            raise InvalidParameter("send the text as a file: curl -F file=@text.txt")
        encoding = UploadFields.parse(body.fields).encoding
        corpus = await run_in_threadpool(corpora.add, service.store, body.files, encoding)
    response.headers["Location"] = f"/corpora/{corpus.id}"
    return corpus


@router.get("")
def list_corpora(page: Annotated[Page, Query()], service: ServiceDep) -> Corpora:
    """Newest first, with those that came in the body of a `POST /train`."""
    return Corpora(corpora=corpora.newest(service.store, page.limit, page.offset))


@router.get("/{id}", dependencies=[openapi.NO_QUERY])
def get_corpus(id: str, service: ServiceDep) -> Corpus:
    return corpora.get(service.store, id)


@router.delete("/{id}", status_code=204, dependencies=[openapi.NO_QUERY])
def delete_corpus(id: str, service: ServiceDep) -> None:
    """Models that were trained on it stay."""
    corpora.remove(service.store, id)
