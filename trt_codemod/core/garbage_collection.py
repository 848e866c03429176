"""Throttles the garbage collector, which by default traverses each growing syntax tree many times."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLDS = (2_000_000, 3, 3)


@contextmanager
def throttle_garbage_collection() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Move new objects to the oldest generation, to avoid one long collection.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)
