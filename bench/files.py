"""Writing that survives a crash, and reading the versioned JSON documents that faultgraph stores."""

import json
import os
import tempfile
import uuid
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from faultgraph.bench.errors import UsageError

# A study of the most runs, each with a dozen rows, stays below this.
MAX_DOCUMENT_BYTES = 2 << 30
PARTIAL_FILES = ".faultgraph-*.partial"

Document = TypeVar("Document", bound=BaseModel)


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """`path` ends up with its old content or the new one: after a kill and, if `durable`, a power cut."""
    partial = path.with_name(PARTIAL_FILES.replace("*", uuid.uuid4().hex))
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # a full disk names no file
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def require_writable(folder: Path) -> None:
    """Refuses, before the work is done, a folder that could not take its result. Creates nothing."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None


def read_document(path: Path, *kinds: type[Document], cure: str) -> Document:
    """`path` as whichever of `kinds` its `format` names. Each has `format` and `version` as defaults."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise UsageError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES >> 30} GB; {cure}.")
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}; {cure}.") from None
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged or is not JSON ({error}); {cure}.") from None

    formats = {kind.model_fields["format"].default: kind for kind in kinds}
    kind = formats.get(str(content.get("format"))) if isinstance(content, dict) else None
    if kind is None:
        raise UsageError(f"{path} is no {' or '.join(formats)} file; {cure}.")
    if isinstance(version := content.get("version"), int) and version > kind.model_fields["version"].default:
        raise newer_format(path, version)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise UsageError(f"{path} is damaged ({place}: {first['msg']}); {cure}.") from None


def newer_format(path: Path, version: object) -> UsageError:
    return UsageError(f"{path} has format version {version}, which is too new to read; upgrade faultgraph.")
