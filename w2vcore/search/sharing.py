"""Lets the threads that search at the same moment share one pass over the matrix."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")


@dataclass
class _Waiter(Generic[Q, A]):
    question: Q
    answers: list[A] = field(default_factory=list)
    gate: threading.Lock = field(default_factory=threading.Lock)  # held until it may go on


class Shared(Generic[Q, A]):
    """A caller who finds no pass under way starts one at once. Those who come during it wait, and
    the first of them then makes the next pass for all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[_Waiter[Q, A]] = []  # the first is making a pass

    def ask(self, question: Q, answer_all: Callable[[Sequence[Q]], Sequence[A]]) -> A:
        own: _Waiter[Q, A] = _Waiter(question)
        own.gate.acquire()
        served = [own]
        try:
            with self._lock:
                self._waiting.append(own)
                leads = len(self._waiting) == 1
            if not leads:
                own.gate.acquire()
            if not own.answers:
                batch = self._waiting.copy()
                answers = answer_all([each.question for each in batch])
                for each, answer in zip(batch, answers, strict=True):
                    each.answers.append(answer)
                served = batch
            return own.answers[0]
        finally:
            self._leave(own, served)

    def _leave(self, own: _Waiter[Q, A], served: list[_Waiter[Q, A]]) -> None:
        """After an error or Ctrl-C only the caller has been served, and the rest try again."""
        with self._lock:
            led = bool(self._waiting) and self._waiting[0] is own
            gone = set(map(id, served))
            self._waiting = [each for each in self._waiting if id(each) not in gone]
            following = self._waiting[:1] if led else []
        for each in following + served[1:]:
            each.gate.release()
