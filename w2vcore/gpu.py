"""Whether there is an NVIDIA GPU to use, and what becomes of its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from w2vcore.errors import GpuFailed, W2VError


@cache
def missing() -> str | None:
    """Why no GPU can be used here, or None if one can. It takes none of the device's memory."""
    if find_spec("numba_cuda") is None:
        return "the extra `gpu` is not installed; in the checkout: pip install '.[gpu]'"
    from numba import cuda

    return None if cuda.is_available() else "this machine has no NVIDIA GPU with a driver"


@contextmanager
def guarded() -> Iterator[None]:
    """The driver, the compiler and their bindings have no error class in common."""
    try:
        yield
    except W2VError:
        raise
    except Exception as error:
        raise GpuFailed(f"the GPU failed with {type(error).__name__}: {error!s:.500}") from error
