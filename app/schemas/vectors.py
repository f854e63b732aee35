"""Requests and answers about imports, exports and the review of synonyms."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from app.schemas.records import TrainFields, valid_name
from w2vcore.checked import Checked
from w2vcore.formats.params import ExportFormat, ExportParams, ImportParams
from w2vcore.params import Encoding
from worker.store.models import DEFAULT

_TRAIN = TrainFields.model_fields


def upload_body(fields: type[Checked], kind: str, example: str, **examples: Any) -> dict[str, Any]:
    """For OpenAPI: a file in a form or as the body, with the fields in the query."""
    parameters = [
        {"name": name, "in": "query", "schema": schema}
        | ({"example": examples[name]} if name in examples else {})
        for name, schema in fields.model_json_schema()["properties"].items()
    ]
    file = {"file": {"type": "string", "format": "binary"}}
    form = {"type": "object", "required": ["file"], "properties": file}
    content = {
        "multipart/form-data": {"schema": form},
        kind: {"schema": {"type": "string"}, "example": example},
    }
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


class ImportRequest(ImportParams):
    name: Annotated[str, AfterValidator(valid_name)] = Field(
        DEFAULT, description="The model to make the next version of."
    )
    promote: bool = Field(True, description=_TRAIN["promote"].description)
    wait: bool = Field(False, description=_TRAIN["wait"].description)


class ExportQuery(ExportParams):
    format: ExportFormat = Field(
        description=ExportParams.model_fields["format"].description, examples=["word2vec-text"]
    )


class ReviewFields(Checked):
    encoding: Encoding = None


class Mark(BaseModel):
    word: str
    synonym: str
    verdict: Literal["accept", "reject"]


class Tally(BaseModel):
    name: str
    accepted: int = Field(description="Pairs, over all reviews of this name.")
    rejected: int


class Reviewed(Tally):
    marked: int = Field(description="The pairs that had a verdict in what was sent.")


class Review(Tally):
    marks: list[Mark]
