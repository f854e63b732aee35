"""Every parameter, declared once. The API's schema, the CLI's flags and the docs come from here."""

import codecs
import difflib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from w2vcore.errors import InvalidParameter

TokenizerName = Literal["words", "terms", "whitespace"]
AnalogyMethod = Literal["add", "mul"]

MAX_K = 10_000
K = Annotated[int, Field(ge=1, le=MAX_K, description="How many words to return.")]

# What gensim, word2vec.c and fastText call our parameters.
_FOREIGN_NAMES = {
    "alpha": "learning_rate",
    "hs": "loss",
    "iter": "epochs",
    "lr": "learning_rate",
    "ns_exponent": "noise_exponent",
    "sg": "algorithm",
    "size": "dim",
    "topn": "k",
    "vector_size": "dim",
    "workers": "threads",
}


def refuse_unknown(given: Collection[str], known: Collection[str]) -> None:
    """Raise for the first name that is not known, and point to the one that was probably meant."""
    for name in given:
        if name in known:
            continue
        foreign = [ours for ours in known if ours == _FOREIGN_NAMES.get(name)]
        meant = foreign or difflib.get_close_matches(name[:100], list(known), n=1)
        advice = f"use '{meant[0]}'" if meant else f"known here: {', '.join(known) or 'none'}"
        raise InvalidParameter(f"unknown field {name[:100]!r}; {advice}")


def describe(error: Mapping[str, Any]) -> str:
    """One of pydantic's validation errors, as a sentence that names the field."""
    message = str(error["msg"]).removeprefix("Value error, ")
    field = ".".join(map(str, error["loc"]))
    given = error.get("input")
    if error["type"] != "value_error" and isinstance(given, str | int | float):
        message += f" (got {repr(given)[:60]})"
    return f"{field}: {message}" if field else message


def _known_encoding(name: str | None) -> str | None:
    try:
        "".encode("utf-8" if name is None else name)
    except (LookupError, ValueError):
        raise ValueError(f"{name!r:.60} is not a text encoding; try utf-8 or cp1252") from None
    return name and codecs.lookup(name).name


Encoding = Annotated[
    str | None,
    AfterValidator(_known_encoding),
    Field(description="The files' text encoding, such as utf-8 or cp1252. Unset: detected."),
]


class Checked(BaseModel):
    """Values from a user: immutable, finite, and with no unknown field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            refuse_unknown(values, cls.model_fields)
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InvalidParameter("; ".join(map(describe, error.errors()[:5]))) from None


class TrainParams(Checked):
    """How to train. A field left as None is chosen from the corpus or the machine."""

    algorithm: Literal["skipgram"] = Field("skipgram", description="What is predicted from what.")
    loss: Literal["negative"] = Field("negative", description="How predictions are scored.")
    dim: int = Field(100, ge=1, le=4096, description="Length of each vector.")
    window: int = Field(
        5,
        ge=1,
        le=10_000,
        description="Most words on each side that count as context. Each position draws from 1 to"
        " this many.",
    )
    negative: int = Field(5, ge=1, le=200, description="Noise words for each real pair.")
    sample: float | None = Field(
        None,
        ge=0,
        description="Words with more than this share of the corpus are thinned out; 0 keeps all."
        " From 1 up it is a count. Unset: 1e-4, or more on a small corpus.",
    )
    min_count: int | None = Field(
        None,
        ge=1,
        le=2**62,
        description="Words seen fewer times are dropped. Unset: 5, or less on a small corpus.",
    )
    epochs: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Passes over the corpus. Unset: 5, or more on a small corpus.",
    )
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=100,
        description="The first step size, which falls linearly to nearly 0. Unset: 0.05.",
    )
    noise_exponent: float = Field(
        0.75, ge=-2, le=2, description="Noise words are drawn in proportion to count to this power."
    )
    seed: int = Field(
        1, ge=0, lt=2**63, description="With one thread, the same seed gives the same vectors."
    )
    threads: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Most threads to train on. Unset: the cores that this process may use.",
    )
    backend: Literal["auto", "cpu", "numpy"] = Field(
        "auto", description="cpu is the fast kernel, which auto takes; numpy is the slow reference."
    )
    tokenizer: TokenizerName | None = Field(
        None, description="How text is split. Unset: words for text, whitespace for token lists."
    )
    encoding: Encoding = None
