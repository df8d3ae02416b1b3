"""The error for a model that cannot be found, built or called."""

import traceback
from importlib.util import find_spec
from pathlib import Path

# Of an error's text. Only dumps of code or of tables are longer.
MAX_LINES = 8
NO_DGL = (
    "This needs DGL, which is not installed. It has wheels for Python 3.11 and 3.12 only: there, run"
    " `pip install dgl`. Built-in, packed, dense and PyG models do not need it."
)


class ModelError(ValueError):
    """A fault in a model or its settings. The message names it, and the cure."""


def describe(error: BaseException, file: Path) -> str:
    """An error raised by a user's code in one line, with the last place in `file` that it passed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    place = f" ({file.name}, line {frames[-1].lineno})" if frames else ""
    if (
        isinstance(error, ModuleNotFoundError)
        and str(error.name).split(".")[0] == "dgl"
        and not find_spec("dgl")
    ):
        return NO_DGL + place
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    message = " ".join(lines[:MAX_LINES]) + " ..." * (len(lines) > MAX_LINES)
    return ". ".join([f"{type(error).__name__}: {message}{place}", *getattr(error, "__notes__", ())])
