"""The error for a model that cannot be found, built or called."""

import traceback
from pathlib import Path


class ModelError(ValueError):
    """The message names the model or setting at fault, and the cure."""


def describe(error: BaseException, file: Path) -> str:
    """An error raised by a user's code in one line, with the last place in `file` that it passed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    place = f" ({file.name}, line {frames[-1].lineno})" if frames else ""
    message = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {message}{place}"
