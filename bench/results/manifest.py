"""The description of a finished study: what was asked, and which stored runs answer it."""

from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from faultgraph.bench.results.grouping import RowKey


class DatasetInfo(BaseModel):
    """A data set as a study read it.

    `traps` are the flaws of the data that bear on its results, and `notes` say what its splits had to leave
    out or treat apart. `specimens` and `rigs` name those of each recording, by the recording's id.
    """

    classes: list[str]
    conditions: list[str]
    channels: list[str]
    sample_rate: float | None
    recordings: int
    simulated: bool
    citation: str
    fingerprint: str
    traps: list[str] = []
    notes: list[str] = []
    specimens: dict[int, str] = {}
    rigs: dict[int, str] = {}


class ModelInfo(BaseModel):
    """A model's provenance. `base` is the registered name or file reference behind the study's own name."""

    base: str
    role: str
    source: str
    faithful: bool
    ablates: str | None


class Row(RowKey, BaseModel):
    """One model, task, corruption and seed.

    `sweep` names the study-wide swept values ("input=time"), under which models are compared, and `variant`
    those swept for this model alone, a list of methods among them. `swept` holds the values of `sweep_keys`,
    of `variant_keys`, and those that a search chose. `settings` holds everything that applied.

    `runs` has one key per fold. In each run, the test samples are stored under that fold's entry of `tests`,
    and their predictions under `scored`. A row with an `error` has failed.
    """

    input: str
    method: str = "erm"
    saw_target: bool = False
    noise: Literal["test", "both"] = "test"
    trained_with_noise: bool = False
    recipe: str = "shared"
    optimistic: bool = False
    swept: dict[str, Any] = {}
    sweep_keys: list[str] = []
    variant_keys: list[str] = []
    settings: dict[str, Any] = {}
    runs: list[str] = []
    tests: list[str] = []
    scored: str = "clean"
    cost: str | None = None
    error: str | None = None


class SuiteInfo(BaseModel):
    """The suite that a benchmark ran.

    `tasks` has the data set, corruption and SNR of each task's tests. `departures` say why the run is
    unofficial, if it is. `informed` names the models that read speed and geometry, and `skipped` gives, by
    model and data set, why it could not run there.
    """

    name: str
    tasks: dict[str, list[tuple[str, str, float | None]]]
    departures: list[str] = []
    informed: list[str] = []
    skipped: dict[str, dict[str, str]] = {}

    @property
    def notes(self) -> list[str]:
        """What must stand beside the run's figures."""
        return [f"Unofficial run: {'; '.join(self.departures)}."] if self.departures else []

    def task_of(self, row: RowKey) -> str | None:
        test = (row.dataset, row.corruption, row.snr_db)
        return next((task for task, tests in self.tasks.items() if test in tests), None)


class Manifest(BaseModel):
    """A finished study. `study` holds the settings as given, and `baseline` is whom to compare with.

    `inputs` and `methods` describe those that the study used, by name, since a report loads no model code.
    """

    format: Literal["faultgraph-study"] = "faultgraph-study"
    version: Literal[2] = 2
    name: str
    study: dict[str, Any]
    command: str
    baseline: str | None = None
    environment: dict[str, Any]
    datasets: dict[str, DatasetInfo]
    models: dict[str, ModelInfo]
    inputs: dict[str, str] = {}
    methods: dict[str, str] = {}
    suite: SuiteInfo | None = None
    rows: list[Row] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        """Version 1 knew white noise alone, and stored predictions by the test set's name and the SNR."""
        if not isinstance(content, dict) or content.get("version") != 1:
            return content
        rows = TypeAdapter(list[Row]).validate_python(content.get("rows"))
        for row in rows:
            row.tests = [row.test_on] * len(row.runs)
            row.sweep_keys = [key for key in row.swept if f", {key}=" in f", {row.sweep}"]
            row.variant_keys = [key for key in row.swept if f", {key}=" in f", {row.variant}"]
            if row.snr_db is not None:
                row.corruption, row.scored = "white", repr(row.snr_db)
        return content | {"version": 2, "rows": rows}
