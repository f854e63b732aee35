"""What each analysis answers."""

from pydantic import BaseModel, Field

LISTED = 200


class Result(BaseModel):
    model: str | None = Field(None, description="From a server: the version, as name@version.")


class Weat(Result):
    effect_size: float = Field(description="Cohen's d, from -2 to 2 for lists of one length.")
    p_value: float = Field(description="One-sided: the share of splits of the targets as extreme.")
    splits: int = Field(description="How many were tried.")
    exact: bool = Field(description="Whether those are all there are.")
    coverage: float
    dropped: list[str] = Field(description="Words that the model lacks. The rest are scored.")


class Placed(BaseModel):
    word: str
    score: float


class Axis(Result):
    words: list[Placed] = Field(description="Cosines with the axis, from its positive end.")
    coverage: float
    dropped: list[str]


class Probe(Result):
    allowed: list[Placed] = Field(description="The best answers, the given words included.")
    excluded: list[Placed] = Field(description="Without them, as analogies are usually asked.")


class Inversion(BaseModel):
    word: str
    antonym: str
    antonym_score: float
    synonym: str
    synonym_score: float


class Opposites(Result):
    synonym_score: float | None = Field(description="The pairs' mean cosine.")
    antonym_score: float | None
    words: int = Field(description="Those with both a synonym and an antonym.")
    inverted: int = Field(description="Those whose nearest antonym is nearer than any synonym.")
    worst: list[Inversion] = Field(description=f"Up to {LISTED} of them, by the gap.")
    coverage: float = Field(description="Of the pairs.")
    dropped: list[str] = Field(description=f"Up to {LISTED} words that the model lacks.")


class Point(BaseModel):
    word: str
    x: float
    y: float
    group: int | None = Field(description="With `neighbors`: which chosen word it is near.")


class Plot(Result):
    method: str
    points: list[Point] = []
    arrows: list[tuple[str, str]] = []
    variance: float | None = Field(
        None, description="The share of the vectors' variance that x and y explain linearly."
    )
    neighbors_kept: float | None = Field(
        None, description="The share of each word's `k` nearest of these that still are."
    )
    k: int | None = None
    dropped: list[str] = []
    loss: list[float] = []


class Moved(BaseModel):
    word: str
    movement: float = Field(description="1 - the cosine of its two vectors, once aligned.")
    by_seed: float | None = Field(description="What two seeds alone give such a word.")
    before: list[str] = Field(description="Its nearest words in the first model.")
    after: list[str] = Field(description="And in the second.")


class Movement(Result):
    shared: int = Field(description="The words that were compared.")
    coverage: float = Field(description="Their share of the first model's.")
    median: float
    median_by_seed: float | None
    words: list[Moved] = Field(description="By how far `movement` exceeds `by_seed`.")
    warnings: list[str]


class Cluster(BaseModel):
    size: int
    cohesion: float = Field(description="Its words' mean cosine with their centre.")
    words: list[str] = Field(description="Nearest to the centre first.")


class Clusters(Result):
    words: int
    coverage: float = Field(description="Their share of the vocabulary.")
    clusters: list[Cluster] = Field(description="Largest first.")
