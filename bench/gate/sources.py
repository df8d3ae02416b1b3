"""The three things that can be compared: a result folder, a baseline file and a profile."""

from pathlib import Path
from typing import cast

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import read_document, write_atomically
from faultgraph.bench.gate.baseline import Baseline, baseline_of
from faultgraph.bench.profiling.document import Profile
from faultgraph.bench.results.study_results import StudyResults, result_folder

PROFILE_FILES = ("kernel.json", "models.json")
EXPECTED = (
    "give the --out folder of `faultgraph run`, or a file from `faultgraph baseline` or `faultgraph profile`"
)


def read_source(source: str | Path) -> Baseline | Profile:
    path = Path(source)
    if not path.exists():
        raise UsageError(f"{path} does not exist; {EXPECTED}.")
    if path.is_dir():
        return _read_folder(path)
    if result_folder(path) != path:
        return baseline_of(StudyResults(path))
    if path.suffix.lower() == ".csv":
        raise UsageError(
            f"{path} does not say which samples each run got right, and is not beside its study; give the "
            "whole folder, or keep the file that `faultgraph baseline FOLDER --out FILE` writes."
        )
    return _read_file(path)


def write_baseline(folder: str | Path, out: str | Path) -> None:
    """Saves what the gate needs of a study. `out` may be an earlier baseline, but no other file."""
    path, baseline = Path(out), read_source(folder)
    if not isinstance(baseline, Baseline):
        raise UsageError(f"{folder} is a profile, which serves as BASE as it is.")
    try:
        if path.exists() and not _is_baseline(path):
            raise UsageError(f"{path} exists and is not a baseline file; choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, baseline.to_json().encode())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _is_baseline(path: Path) -> bool:
    """Whether the file starts as a baseline does, so that one which is cut short can be written again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"faultgraph-baseline"' in file.read(1 << 20)


def _read_folder(folder: Path) -> Baseline | Profile:
    profiles = [folder / name for name in PROFILE_FILES if (folder / name).is_file()]
    if not profiles or (folder / "study.json").exists():
        return baseline_of(StudyResults(folder))
    if len(profiles) > 1:
        raise UsageError(f"{folder} holds two profiles; give {' or '.join(map(str, profiles))}.")
    return _read_file(profiles[0])


def _read_file(path: Path) -> Baseline | Profile:
    document = read_document(path, Baseline, Profile, cure=EXPECTED)
    return cast(Baseline | Profile, document)
