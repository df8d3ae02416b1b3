"""A study as it was asked for: in Python, in a TOML file or by name, with any overrides."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from faultgraph.bench.errors import UsageError
from faultgraph.models.settings import unknown_name

BUILTIN = Path(__file__).with_name("builtin")
MAX_FILE_BYTES = 1 << 20


class Study:
    """Data sets, models and settings; docs/studies.md lists them.

    `data` is a name, a folder, a `Dataset` or a table with a `source`, or a list of those. `models` is a
    list of names, `file.py:Class` references or classes, or a mapping from each model to its own settings.
    Any other setting that is given as a list is swept.

        Study(data="cwru", models={"sa_lgcn": {"k": [3, 5]}, "mlp": {}}, split="transfer", seeds=5)
    """

    def __init__(
        self, /, data: Any = "sim_gearbox", models: Any = ("sa_lgcn", "gin_st", "gcn"), **settings: Any
    ) -> None:
        self.data = [_data_entry(entry) for entry in as_list(data)]
        self.models = _model_entries(models)
        self.settings = settings
        if not self.data or not self.models:
            raise UsageError("A study needs at least one data set and one model.")

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """A built-in study by name, or a TOML file. Paths in a file are relative to it."""
        path = list_studies().get(str(source), Path(source))
        if not path.is_file():
            if path.is_dir():
                raise UsageError(
                    f"{path} is a folder and no study file. For recordings, write --data {path}."
                )
            if path.suffix or len(path.parts) > 1:
                raise UsageError(f"There is no study file {path}.")
            raise UsageError(unknown_name("study", str(source), list(list_studies())))
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path} is too large for a study file; the limit is {MAX_FILE_BYTES:,} bytes.")
        try:
            given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not a TOML file that can be read: {error}") from None
        if not given:
            raise UsageError(f'{path} is empty. A study file names data and models, as in data = "cwru".')
        study = cls(**{"name": path.stem} | given)
        for entry in study.data:
            entry["source"] = _beside(path, entry["source"])
        for entry in [study.settings, *study.models.values()]:
            for key in entry.keys() & {"model", "method"}:
                found = [_reference_beside(path, reference) for reference in as_list(entry[key])]
                entry[key] = found if isinstance(entry[key], list) else found[0]
        return study

    def override(self, /, **changes: Any) -> Self:
        """A copy with other settings, as flags give them.

        A plain key holds for every model and data set, whatever they had. `MODEL.key` holds for one model,
        and `METHOD.key` for one method. Models that are named again keep their own settings.
        """
        data = [_data_entry(entry) for entry in as_list(changes.pop("data", self.data))]
        models = _model_entries(changes.pop("models", self.models))
        for name, entry in models.items():
            if entry == {"model": name}:
                entry |= self.models.get(name, {})
        general = {key: value for key, value in changes.items() if key.rpartition(".")[0] not in models}
        for entry in [*data, *models.values()]:
            for key in general.keys() - {"name", "model", "source"}:
                entry.pop(key, None)
        dropped = list(self.models.keys() - models.keys())
        for entry in data:
            if "without" in entry:
                entry["without"] = [name for name in as_list(entry["without"]) if name not in dropped]
        for entry in models.values():
            if entry.get("ablates") in dropped:
                del entry["ablates"]
        for dotted in (key for key in changes if key not in general):
            name, _, key = dotted.rpartition(".")
            models[name][key] = changes[dotted]
        settings = self.settings | general
        if "baseline" not in general and settings.get("baseline") in dropped:
            del settings["baseline"]
        return type(self)(data, models, **settings)

    def describe(self) -> dict[str, Any]:
        """The settings as plain values, with objects by their names."""
        return plain({"data": self.data, "models": self.models, **self.settings})

    def __repr__(self) -> str:
        return f"Study({', '.join(f'{key}={value!r}' for key, value in self.describe().items())})"


def list_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILTIN.glob("*.toml"))}


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def short_name(reference: Any) -> str:
    """What a study calls a model or method that is given by name, as `file.py:Class` or as a class."""
    return reference.rpartition(":")[2] if isinstance(reference, str) else reference.__name__


def _data_entry(entry: Any) -> dict[str, Any]:
    table = dict(entry) if isinstance(entry, Mapping) else {"source": entry}
    if not isinstance(table.get("source"), str | Path) and not hasattr(table.get("source"), "recordings"):
        raise UsageError(f"data must be a name, a folder or a table with a source, got {entry!r}.")
    return table


def _model_entries(models: Any) -> dict[str, dict[str, Any]]:
    """Each model's own settings under its name in the study; `model` among them says what to build."""
    pairs: Iterable[tuple[Any, Any]]
    pairs = models.items() if isinstance(models, Mapping) else [(model, {}) for model in as_list(models)]
    entries: dict[str, dict[str, Any]] = {}
    for model, settings in pairs:
        if not isinstance(settings, Mapping):
            raise UsageError(
                f"The settings of model {model} must be a table, got {settings!r}. "
                "In a file, the study's own settings go above the first [models...] heading."
            )
        entry = {"model": model, **settings}
        if not all(isinstance(named, str | type) and named for named in (model, entry["model"])):
            raise UsageError(f"A model is a name, file.py:Class or a class, got {entry['model']!r}.")
        name = short_name(model)
        if name in entries:
            raise UsageError(
                f"Two models are called {name}; name them apart in a study file's [models.NAME]."
            )
        entries[name] = entry
    return entries


def _beside(study_file: Path, source: str) -> str:
    neighbour = study_file.parent / source
    return str(neighbour) if neighbour.exists() else source


def _reference_beside(study_file: Path, reference: Any) -> Any:
    file, _, name = str(reference).rpartition(":")
    return f"{_beside(study_file, file)}:{name}" if file else reference


def plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Path):
        return str(value)
    return getattr(value, "__name__", None) or getattr(value, "name", None) or str(value)
