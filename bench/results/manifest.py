"""The description of a finished study: what was asked, and which stored runs answer it."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class DatasetInfo(BaseModel):
    classes: list[str]
    conditions: list[str]
    channels: list[str]
    sample_rate: float | None
    recordings: int
    simulated: bool
    citation: str
    fingerprint: str


class ModelInfo(BaseModel):
    """`base` is the registered name or file reference behind a study's own name for the model."""

    base: str
    role: str
    source: str
    faithful: bool
    ablates: str | None


class Row(BaseModel):
    """One model, task, noise level and seed.

    `sweep` names the study-wide swept values ("input=time"), under which models are compared, and `variant`
    those swept for this model alone. `swept` holds both by key, and `settings` everything that applied.
    `runs` has one key per fold. A row with an `error` has failed.
    """

    dataset: str
    split: str
    train_on: str
    test_on: str
    model: str
    input: str
    snr_db: float | None
    seed: int
    sweep: str = ""
    variant: str = ""
    noise: Literal["test", "both"] = "test"
    trained_with_noise: bool = False
    recipe: str = "shared"
    optimistic: bool = False
    swept: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    runs: list[str] = []
    cost: str | None = None
    error: str | None = None


class Manifest(BaseModel):
    """`study` holds the settings as given, `command` repeats it, and `baseline` is whom to compare with."""

    format: Literal["faultgraph-study"] = "faultgraph-study"
    version: Literal[1] = 1
    name: str
    study: dict[str, Any]
    command: str
    baseline: str | None = None
    environment: dict[str, Any]
    datasets: dict[str, DatasetInfo]
    models: dict[str, ModelInfo]
    rows: list[Row] = Field(min_length=1)
