"""The epoch loop: learning rate, threads, progress, loss and the divergence check."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import numpy as np

from w2vcore.arrays import Ids
from w2vcore.corpus.interning import BOUNDARY
from w2vcore.errors import Diverged, NothingToLearn
from w2vcore.jit import kernel
from w2vcore.progress import Listener, Progress
from w2vcore.training.plan import Plan
from w2vcore.training.sampling import Sampler
from w2vcore.training.step import Step
from w2vcore.training.weights import Weights

_REPORT_SECONDS = 0.1
# Vectors that know nothing lose ln 2 = 0.69 on each prediction, and healthy norms stay under 30.
_MAX_LOSS, _MAX_NORM = 1.0, 1e3


def learning_rate(first: float, done: int, total: int) -> float:
    return first * max(1 - done / total, 1e-4)


@kernel
def _edge(ids: Ids, place: int, size: int) -> int:
    """Where a run starts that is due at `place`: at the next line, unless that is a run away."""
    if 0 < place < len(ids):
        for i in range(place, min(place + size, len(ids))):
            if ids[i] == BOUNDARY:
                return i
    return min(place, len(ids))


@dataclass
class _Epoch:
    """Runs of the corpus that threads take one at a time, and what came of them."""

    runs: Iterator[tuple[int, int, float]]  # number, seed, learning rate
    lock: threading.Lock = field(default_factory=threading.Lock)
    done: int = 0
    loss: float = 0.0
    predictions: int = 0

    def work(self, ids: Ids, size: int, sampler: Sampler, step: Step) -> None:
        loss = None
        while True:
            with self.lock:
                if loss:
                    self.done += 1
                    self.loss += loss.total
                    self.predictions += loss.predictions
                run = next(self.runs, None)
            if run is None:
                return
            number, seed, rate = run
            start, end = _edge(ids, number * size, size), _edge(ids, (number + 1) * size, size)
            loss = step(sampler.draw(ids[start:end], seed), rate)

    def stop(self) -> None:
        with self.lock:
            self.runs = iter(())


def run_epochs(
    ids: Ids,
    sampler: Sampler,
    weights: Weights,
    steps: list[Step],
    plan: Plan,
    rng: np.random.Generator,
    listener: Listener,
) -> list[float]:
    """Train on a thread for each step. Returns each epoch's mean loss per prediction.

    Each epoch takes the corpus in a new order, so that a sorted file trains as well as a mixed one.
    """
    count = plan.runs
    size = -(-len(ids) // count)
    total = count * plan.epochs
    losses: list[float] = []
    predictions = 0
    steps[0](sampler.draw(ids[:0], 0), 0.0)  # compiles, before the clock starts
    started = time.perf_counter()

    def shuffled(before: int) -> Iterator[tuple[int, int, float]]:
        seeds = rng.integers(2**63, size=count)
        for i, number in enumerate(rng.permutation(count)):
            yield int(number), int(seeds[i]), learning_rate(plan.learning_rate, before + i, total)

    def report(number: int, done: int) -> None:
        fraction, seconds = (number * count + done) / total, time.perf_counter() - started
        speed = fraction * plan.epochs * plan.tokens / seconds
        eta = seconds * (1 - fraction) / fraction if fraction else None
        listener(Progress("training", fraction, number + 1, tuple(losses), speed, eta))

    with ThreadPoolExecutor(len(steps), "train") as pool:
        for number in range(plan.epochs):
            epoch = _Epoch(shuffled(number * count))
            try:
                running = {pool.submit(epoch.work, ids, size, sampler, step) for step in steps}
                while running:
                    ended, running = wait(running, _REPORT_SECONDS, FIRST_EXCEPTION)
                    for thread in ended:
                        thread.result()
                    mean = epoch.loss / max(epoch.predictions, 1)
                    if not mean < _MAX_LOSS:
                        raise _diverged(plan, number, f"the loss reached {mean:.3g}")
                    if running:
                        report(number, epoch.done)
            finally:
                epoch.stop()
            if not (norm := weights.longest_row()) < _MAX_NORM:
                raise _diverged(plan, number, f"a vector's length reached {norm:.3g}")
            predictions += epoch.predictions
            losses.append(mean if epoch.predictions else math.log(2))
            report(number, count)
    if predictions == 0:
        raise NothingToLearn(
            "no two words ever stood on the same line after min_count and sample were applied;"
            " put a sentence or a sequence on each line, or lower min_count, or set sample=0"
        )
    return losses


def _diverged(plan: Plan, epoch: int, symptom: str) -> Diverged:
    advice = min(plan.learning_rate / 2, 0.05)
    return Diverged(
        f"training diverged in epoch {epoch + 1}: {symptom}. learning_rate={plan.learning_rate:g}"
        f" is too high for this corpus; try {advice:g}"
    )
