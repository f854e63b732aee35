"""The shapes of requests and answers."""

from typing import Any

from pydantic import ConfigDict


def example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})
