"""Import large parts of the server without the garbage collector."""

import gc
import linecache
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Modules last as long as the process, so searching them for garbage, now or later, is time lost.

    Use it once for each part: any cycle that is alive at its end is never freed.
    """
    gc.disable()
    try:
        yield
    finally:
        linecache.clearcache()  # pydantic reads the source of some models
        gc.freeze()
        gc.enable()
