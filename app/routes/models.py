from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Path, Response

from app import openapi
from app.schemas.records import ModelDetail, Models, Named, Promotion
from app.service import ServiceDep
from worker.store import models
from worker.store.jobs import Job
from worker.store.models import Version

router = APIRouter(prefix="/models", tags=["models"], dependencies=[openapi.NO_QUERY])

ModelPath = Annotated[str, Path(description="name or name@3", examples=[openapi.EXAMPLE_MODEL])]


@router.get("")
def list_models(service: ServiceDep) -> Models:
    named = []
    for name, group in groupby(models.everything(service.store), lambda version: version.name):
        versions = list(group)
        current = next((version.version for version in versions if version.current), None)
        named.append(Named(name=name, current=current, versions=versions))
    return Models(models=named)


@router.get("/{model}")
def get_model(model: ModelPath, service: ServiceDep) -> ModelDetail:
    """A version's parameters, loss, timings and warnings."""
    version, opened = service.open(model)
    return ModelDetail(**dict(opened.manifest) | dict(version))


@router.put("/{name}/current")
def promote(
    name: Annotated[str, Path(examples=[openapi.EXAMPLE_MODEL])],
    body: Promotion,
    service: ServiceDep,
) -> Version:
    """Promote or roll back. A job that was asked for before this does not undo it."""
    return models.promote(service.store, name, body.version)


@router.post("/{model}/index", status_code=202)
def build_index(model: ModelPath, response: Response, service: ServiceDep) -> Job:
    """Build the index for `exact=false`. A large model gets one without being asked."""
    version = models.resolve(service.store, model)
    job = service.submit(version.name, None, "index", "short", params={}, model=version.model)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.delete("/{model}", status_code=204)
def delete_model(model: ModelPath, service: ServiceDep) -> None:
    """Delete `name@3`, or every version of `name`. Their numbers are never used again."""
    models.remove(service.store, model)
    service.let_go()
