from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Path

from app import openapi
from app.schemas.records import ModelDetail, Models, Named, Promotion
from app.service import ServiceDep
from worker.store import models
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


@router.delete("/{model}", status_code=204)
def delete_model(model: ModelPath, service: ServiceDep) -> None:
    """Delete `name@3`, or every version of `name`. Their numbers are never used again."""
    service.delete(model)
