from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.routes.answering import InQuery, model_of
from app.routes.jobs import ACCEPTED, accepted
from app.schemas.queries import TableRequest
from app.service import Service, ServiceDep
from w2vcore.errors import TooLarge
from worker.store.jobs import Job, Queue

router = APIRouter(tags=["words"])

MAX_LINES = 500_000_000

_LINE = 500_000  # multiply-adds that take as long as finding and writing one
_LONG = 2e13  # multiply-adds: about a minute, past which it would hold up the short jobs


@router.post("/neighbors/table", **ACCEPTED)
async def neighbor_table(
    body: TableRequest, query: InQuery, request: Request, response: Response, service: ServiceDep
) -> Job:
    """Write every word's neighbours to a file, which `GET /jobs/{id}/result` then gives."""
    job = await run_in_threadpool(_submit, service, body, model_of(body, query))
    return await accepted(service, job, body.wait, request, response)


def _submit(service: Service, body: TableRequest, name: str | None) -> Job:
    version, model = service.open(name)
    words = len(model.space.table_rows(body))
    if (lines := words * min(body.k, len(model))) > MAX_LINES:
        raise TooLarge(
            f"a table has up to {MAX_LINES:,} lines, not {lines:,}; lower k, or set `only`"
        )
    queue: Queue = "training" if words * model.vectors.size + lines * _LINE > _LONG else "short"
    params: Any = body.model_dump(mode="json", exclude={"model", "wait"}, exclude_unset=True)
    params["format"] = body.format
    return service.submit(version.name, None, "table", queue, params=params, model=version.model)
