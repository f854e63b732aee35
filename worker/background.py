"""A thread that lasts as long as a `with` block."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def alongside(keep: Callable[[threading.Event], None]) -> Iterator[None]:
    """`keep` gets an event that is set when the block ends, and is then waited for."""
    stopping = threading.Event()
    keeper = threading.Thread(target=keep, args=(stopping,), daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()
