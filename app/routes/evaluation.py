from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app import openapi
from app.routes.jobs import ACCEPTED, accepted
from app.routes.models import ModelPath
from app.schemas import studies
from app.service import Service, ServiceDep
from app.uploads import read_body
from w2vcore import TrainParams, fitting
from w2vcore.corpus.reader import check
from w2vcore.errors import InvalidParameter
from w2vcore.evaluation.params import BenchmarkFormat
from worker.store import benchmarks, corpora, findings, jobs, models
from worker.store.jobs import Job

router = APIRouter(tags=["evaluation"])

Name = Annotated[studies.Name, Path(examples=["pairs"])]

_PLAIN = [openapi.NO_QUERY]
_FIELDS = BenchmarkFormat.model_json_schema()["properties"]
_EXAMPLE = "king queen 9\nman woman 8\ndog cat 7\nking mouse 1\nland cat 2\n"
_UPLOAD = {
    "parameters": [
        {"name": "kind", "in": "query", "schema": _FIELDS["kind"], "example": "relatedness"}
    ],
    "requestBody": {
        "required": True,
        "content": {"text/plain": {"schema": {"type": "string"}, "example": _EXAMPLE}}
        | openapi.form(**_FIELDS),
    },
}


@router.put("/benchmarks/{benchmark}", openapi_extra=_UPLOAD)
async def put_benchmark(
    benchmark: Name, request: Request, service: ServiceDep
) -> benchmarks.Stored:
    """Store a benchmark in its published format. A second file is a classifier's test set."""
    async with read_body(request) as body:
        format = BenchmarkFormat.parse(body.fields)
        if not 1 <= len(body.files) <= 2:
            raise InvalidParameter("send the benchmark as a file, or its many files as one zip")
        return await run_in_threadpool(benchmarks.put, service.store, benchmark, format, body.files)


@router.get("/benchmarks", dependencies=_PLAIN)
def list_benchmarks(service: ServiceDep) -> studies.Benchmarks:
    return studies.Benchmarks(benchmarks=benchmarks.everything(service.store))


@router.delete("/benchmarks/{benchmark}", status_code=204, dependencies=_PLAIN)
def delete_benchmark(benchmark: Name, service: ServiceDep) -> None:
    """Scores on it stay."""
    benchmarks.remove(service.store, benchmark)


@router.post("/models/{model}/evaluate", dependencies=_PLAIN, **ACCEPTED)
async def evaluate(
    model: ModelPath,
    body: studies.EvaluateRequest,
    request: Request,
    response: Response,
    service: ServiceDep,
) -> Job:
    """Score a version on stored benchmarks. The job's `result` has `results`."""
    job = await run_in_threadpool(_evaluate, service, model, body)
    return await accepted(service, job, body.wait, request, response)


@router.get("/models/{model}/results")
def results(
    model: ModelPath, query: Annotated[studies.FindingsQuery, Query()], service: ServiceDep
) -> studies.Findings:
    """The scores and analyses that are kept with a version."""
    version = models.resolve(service.store, model)
    return studies.Findings(
        model=version.model, results=findings.of(service.store, version, query.kind)
    )


@router.post("/sweeps", dependencies=_PLAIN, **ACCEPTED)
async def sweep(
    body: studies.SweepRequest, request: Request, response: Response, service: ServiceDep
) -> Job:
    """Train a version for each point of a grid, and rank them in the job's `result`.

    None is promoted. Cancelling this job cancels its trainings.
    """
    job = await run_in_threadpool(_sweep, service, body)
    return await accepted(service, job, body.wait, request, response)


def _evaluate(service: Service, model: str, body: studies.EvaluateRequest) -> Job:
    version, *others = (models.resolve(service.store, each) for each in (model, *body.against))
    names = body.benchmarks or [each.name for each in benchmarks.everything(service.store)]
    if not benchmarks.find(service.store, names):
        raise InvalidParameter("there is no benchmark yet; store one with PUT /benchmarks/NAME")
    params = body.model_dump(exclude={"wait"}, exclude_defaults=True)
    params |= {"benchmarks": names, "against": [each.model for each in others]}
    return service.submit(
        version.name, None, "evaluate", "short", params=params, model=version.model
    )


def _sweep(service: Service, body: studies.SweepRequest) -> Job:
    store, corpus = service.store, corpora.get(service.store, body.corpus)
    given = body.model_dump(mode="json", include=set(TrainParams.model_fields), exclude_unset=True)
    tested = bool(benchmarks.find(store, body.benchmarks))
    shared, points = fitting.points(body.grid, corpus.reading | given, corpus.names(), tested)
    if corpus.kind == "text":
        params = TrainParams.settle(shared | points[0], None, corpus.names())
        check(corpora.files_of(store, corpus), params, service.settings.max_unpacked_bytes)
    asked = {"shared": shared, "points": points, "benchmarks": body.benchmarks}
    job = jobs.submit_sweep(store, body.name, corpus.id, asked, [shared | each for each in points])
    service.sweeper.job_added()
    return job
