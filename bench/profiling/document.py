"""A profile as it is stored. The fields named here are those that `faultgraph compare` reads."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import read_document, require_writable, write_atomically

NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Environment(BaseModel, extra="allow"):
    hardware: dict[str, Any]
    device: str = "cpu"
    threads: int | None = None
    load: NonNegative = 0

    def settings(self) -> dict[str, Any]:
        return self.hardware | {"device": self.device, "threads": self.threads}


class StoredTiming(BaseModel, extra="allow"):
    case: str
    contender: str
    samples_ms: list[NonNegative] = []


class Profile(BaseModel):
    format: Literal["faultgraph-profile"] = "faultgraph-profile"
    version: Literal[1] = 1
    kind: str
    environment: Environment
    timings: list[StoredTiming]

    def rounds(self, contender: str) -> dict[str, list[float]]:
        return {
            one.case: one.samples_ms for one in self.timings if one.contender == contender and one.samples_ms
        }


def require_free(folder: Path, kind: str, *others: str) -> None:
    """Refuses a folder that cannot take a profile, or in which it would replace a file of the user's."""
    require_writable(folder)
    try:
        read_document(folder / f"{kind}.json", Profile, cure="")
    except UsageError:
        if taken := [name for name in [f"{kind}.json", *others] if (folder / name).exists()]:
            raise UsageError(
                f"{folder / taken[0]} is no part of a profile, and would be replaced. "
                "Move it, or choose another --out."
            ) from None


def write_profile(
    folder: Path, kind: str, environment: dict[str, Any], timings: list[dict[str, Any]]
) -> Path:
    profile = Profile.model_validate({"kind": kind, "environment": environment, "timings": timings})
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path := folder / f"{kind}.json", f"{profile.model_dump_json(indent=1)}\n".encode())
    return path
