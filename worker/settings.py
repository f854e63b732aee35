"""The service's settings, from `W2V_*` environment variables."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from w2vcore.errors import BadSetup


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="W2V_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(Path("w2v-data"), description="Holds corpora, models and records.")
    broker_url: SecretStr | None = Field(
        None, description="Celery's broker, such as redis://redis:6379/0. Unset: SQLite."
    )
    database_url: SecretStr | None = Field(
        None, description="An SQLAlchemy URL for the records. Unset: SQLite."
    )
    api_key: SecretStr | None = Field(None, description="The key that requests must carry.")
    allowed_hosts: str = Field(
        "", description="Host names to accept without a key, beyond local ones; comma-separated."
    )
    corpus_root: Path | None = Field(
        None, description="The folder under which `path` may name files. Unset: `path` is refused."
    )
    max_upload_bytes: int = Field(50 << 30, gt=0, description="The largest upload.")
    max_unpacked_bytes: int = Field(
        200 << 30, gt=0, description="The most that one corpus's packed files may unpack to."
    )
    max_json_bytes: int = Field(128 << 20, gt=0, description="The largest JSON body.")
    memory_bytes: int = Field(
        16 << 30, gt=0, description="For open models and collections; the least used are closed."
    )
    cache_bytes: int = Field(64 << 20, ge=0, description="For recent answers; 0 keeps none.")
    silence_seconds: float = Field(
        20, gt=0, description="A running job that is silent for this long is started again."
    )

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """From the environment, but for those of `overrides` that are not None."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            faults = (f"W2V_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise BadSetup("; ".join(faults)) from None
