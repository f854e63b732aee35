import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse

from app import openapi
from app.schemas.records import JobFilter, Jobs
from app.service import Service, ServiceDep
from worker.store import jobs
from worker.store.jobs import Job

router = APIRouter(prefix="/jobs", tags=["jobs"])

ACCEPTED: dict[str, Any] = {
    "status_code": 202,
    "responses": {200: {"model": Job, "description": "With wait=true: the job, once it has ended"}},
}


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


async def follow(service: Service, job: Job) -> AsyncIterator[Job]:
    """The job whenever it changes, and every 10 seconds if it does not, until it has ended."""
    yield job
    started = told = time.monotonic()
    while job.ended_at is None:
        await anyio.sleep(min(0.02 + (time.monotonic() - started) / 100, 0.25))
        before, job = job, await run_in_threadpool(jobs.get, service.store, job.id)
        if job != before or time.monotonic() > told + 10:
            told = time.monotonic()
            yield job


async def accepted(
    service: Service, job: Job, wait: bool, request: Request, response: Response
) -> Job:
    """What a route that has queued a job returns. It declares `ACCEPTED`."""
    response.headers["Location"] = f"/jobs/{job.id}"
    if wait:
        response.status_code = 200
        async for state in follow(service, job):
            job = state
            if await request.is_disconnected():
                break
    return job


@router.get("")
def list_jobs(query: Annotated[JobFilter, Query()], service: ServiceDep) -> Jobs:
    """Newest first."""
    wanted = [query.status] if query.status else []
    return Jobs(jobs=jobs.newest(service.store, *wanted, limit=query.limit, offset=query.offset))


@router.get("/{id}", dependencies=[openapi.NO_QUERY])
def get_job(id: str, service: ServiceDep) -> Job:
    return jobs.get(service.store, id)


@router.get("/{id}/events", response_class=EventStream, dependencies=[openapi.NO_QUERY])
def job_events(id: str, service: ServiceDep) -> EventStream:
    """Server-sent events, each with the job as its data. The last is the job as it ended."""
    states = follow(service, jobs.get(service.store, id))
    events = (f"data: {state.model_dump_json()}\n\n" async for state in states)
    return EventStream(events, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


@router.get("/{id}/result", response_class=FileResponse, dependencies=[openapi.NO_QUERY])
def job_result(id: str, service: ServiceDep) -> FileResponse:
    """The file that a job has written. It stays until it is deleted."""
    path = jobs.result_file(service.store, id)
    return FileResponse(path, filename=path.name)


@router.post("/{id}/cancel", dependencies=[openapi.NO_QUERY])
def cancel_job(id: str, service: ServiceDep) -> Job:
    """Nothing of a cancelled job is published. One that has ended stays as it is."""
    return jobs.cancel(service.store, id)


@router.delete("/{id}/result", status_code=204, dependencies=[openapi.NO_QUERY])
def delete_job_result(id: str, service: ServiceDep) -> None:
    service.store.discard(jobs.result_file(service.store, id).parent.name)
