from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from app import openapi
from app.routes.jobs import follow
from app.schemas.records import TrainRequest
from app.service import Service, ServiceDep
from app.uploads import Body, read_body
from w2vcore import TrainParams
from w2vcore.corpus.files import check_text
from w2vcore.errors import EmptyCorpus, InvalidParameter
from worker.store import corpora
from worker.store.jobs import Job

router = APIRouter(tags=["training"])


@router.post(
    "/train",
    status_code=202,
    responses={200: {"model": Job, "description": "With wait=true: the job, once it has ended"}},
    openapi_extra=openapi.TRAIN_BODY,
)
async def train(request: Request, response: Response, service: ServiceDep) -> Job:
    """Train the next version of a model. Send JSON, a multipart form, or plain text.

    Every field can also go in the query.
    """
    async with read_body(request) as body:
        asked = await run_in_threadpool(TrainRequest.parse, body.fields)
        job = await run_in_threadpool(_submit, service, asked, body)
    response.headers["Location"] = f"/jobs/{job.id}"
    if asked.wait:
        response.status_code = 200
        async for state in follow(service, job):
            job = state
            if await request.is_disconnected():
                break
    return job


def _submit(service: Service, asked: TrainRequest, body: Body) -> Job:
    params = asked.model_dump(include=set(TrainParams.model_fields), exclude_unset=True)
    corpus = _corpus(service, asked, body)
    return service.submit(asked.name, corpus, params=params, promote=asked.promote, path=asked.path)


def _corpus(service: Service, asked: TrainRequest, body: Body) -> str | None:
    """Checks the request's text, and stores it unless it is a file under the corpus root."""
    store = service.store
    ways = ("corpus", "text", "sentences", "path")
    given = [way for way in ways if getattr(asked, way) is not None] + ["file"] * bool(body.files)
    if len(given) != 1:
        raise InvalidParameter(
            f"give exactly one of file, {', '.join(ways)}; got {' and '.join(given) or 'none'}"
        )
    if asked.corpus is not None:
        return corpora.get(store, asked.corpus).id
    if asked.path is not None:
        check_text([corpora.file_under(service.settings.corpus_root, asked.path)], asked.encoding)
        return None
    if body.files:
        return corpora.add(store, body.files, asked.encoding).id
    if asked.encoding:
        raise InvalidParameter(f"`encoding` is for files, and `{given[0]}` is text already")
    if asked.text is not None:
        return corpora.add(store, [("`text`", [asked.text.encode()])], "utf-8").id
    if not any(map(any, asked.sentences or [])):
        raise EmptyCorpus("`sentences` holds no tokens; send lists of strings")
    lines = (to_json(sentence) + b"\n" for sentence in asked.sentences or [])
    return corpora.add(store, [("`sentences`", lines)], "utf-8", "sentences").id
