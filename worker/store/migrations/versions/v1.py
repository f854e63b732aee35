"""Version 1 of the data folder."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, String

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "corpora",
        Column("id", String, primary_key=True),
        *_required(kind=String, files=JSON, bytes=BigInteger, created_at=Double),
        Column("encoding", String),
    )
    op.create_table(
        "jobs",
        Column("id", String, primary_key=True),
        *_required(kind=String, status=String, name=String, request=JSON, report=JSON),
        *_required(queue=String, attempt=Integer, lost=Integer, created_at=Double),
        Column("corpus", String),
        Column("parent", String),
        *(Column(name, Double) for name in ("started_at", "heard_at", "ended_at")),
    )
    for column in ("status", "parent", "created_at", "ended_at"):
        op.create_index(f"ix_jobs_{column}", "jobs", [column])
    op.create_table(
        "collections",
        Column("name", String, primary_key=True),
        *_required(id=String, model=String, weighting=String, snapshot=String, created_at=Double),
        *_required(
            documents=BigInteger, change=BigInteger, snapshot_change=BigInteger, fields=JSON
        ),
    )
    op.create_table(
        "documents",
        Column("collection", String, primary_key=True),
        Column("id", String, primary_key=True),
        *_required(change=BigInteger, metadata=JSON),
        Column("text", String),
    )
    op.create_index("ix_documents_change", "documents", ["collection", "change"])
    op.create_table(
        "benchmarks",
        Column("name", String, primary_key=True),
        *_required(folder=String, format=JSON, files=JSON, created_at=Double),
    )
    op.create_table(
        "findings",
        *(Column(name, String, primary_key=True) for name in ("folder", "kind", "key")),
        *_required(asked=JSON, result=JSON, created_at=Double),
    )
    op.create_table("gpu_workers", Column("id", String, primary_key=True), *_required(until=Double))
    op.create_table(
        "names",
        Column("name", String, primary_key=True),
        *_required(last_version=Integer, chosen_at=Double),
        Column("current", Integer),
        Column("metadata", String),
    )
    op.create_table(
        "versions",
        Column("name", String, primary_key=True),
        Column("version", Integer, primary_key=True),
        *_required(folder=String, job=String, words=BigInteger, dim=Integer, created_at=Double),
        Column("approximate", String),
        Column("recall", Double),
    )
    op.create_table(
        "marks",
        *(Column(name, String, primary_key=True) for name in ("name", "word", "synonym")),
        *_required(accepted=Boolean),
    )


def _required(**columns: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in columns.items()]
