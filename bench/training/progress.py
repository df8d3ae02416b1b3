"""The signs of life that a job gives, so that a hung one can be told from a slow one."""

import time
from typing import Any

# When the present job started, or 0 without one, and when it last made progress. A local worker puts an array
# here that its parent can read too.
clock: Any = [0.0, 0.0]


def note_progress(*_: object) -> None:
    clock[1] = time.time()


def elapsed(times: Any) -> tuple[float, float]:
    """The seconds since a clock's job started, and since it last made progress."""
    started, progressed = times
    return (time.time() - started, time.time() - progressed) if started else (0.0, 0.0)
