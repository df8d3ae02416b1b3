"""All that the gate needs of a study, small enough to keep in git."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, model_validator

from faultgraph.bench.profiling.document import NonNegative
from faultgraph.bench.results.grouping import RowKey
from faultgraph.bench.results.manifest import SuiteInfo
from faultgraph.bench.results.metrics import balanced_weights
from faultgraph.bench.results.study_results import StudyResults

Hex = Annotated[str, Field(pattern="^([0-9a-f]{2})*$")]


class TimingSetup(BaseModel):
    """What a timing depends on, besides the code."""

    hardware: dict[str, Any]
    device: str
    threads: int
    jobs: int
    busy: bool = False


class BaselineRow(RowKey):
    """One row of the study. `correct` has a bit per test sample, in the order of their ids.

    `test`, `latency` and the setups refer to the tables of the baseline. A row with an `error` has none of
    them. The training may have come from the cache, so the latency has a setup and load of its own.
    """

    method: str = "erm"
    saw_target: bool = False
    error: str | None = None
    train_s: NonNegative = 0
    trained_at: str = ""
    load: NonNegative = 0
    setup: NonNegativeInt = 0
    latency: NonNegativeInt | None = None
    latency_load: NonNegative = 0
    latency_setup: NonNegativeInt = 0
    test: str = ""
    correct: Hex = ""


class Baseline(BaseModel):
    """A study as the gate sees it.

    `datasets` gives each name's fingerprint. `tests` maps a digest of a test set's ids and labels to the low
    32 bits of those ids, which tell what samples two tasks share. A benchmark has its `suite`, and in
    `labels` a byte for the class of each test sample. A result with 500 test samples takes about 400 bytes.
    """

    format: Literal["faultgraph-baseline"] = "faultgraph-baseline"
    version: Literal[2] = 2
    command: str
    datasets: dict[str, str]
    setups: list[TimingSetup]
    latencies_ms: list[Annotated[list[NonNegative], Field(min_length=1)]]
    tests: dict[str, Annotated[str, Field(pattern="^([0-9a-f]{8})+$")]]
    suite: SuiteInfo | None = None
    labels: dict[str, Hex] = {}
    runs: list[BaselineRow] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        """Version 1 knew white noise alone, and measured latency where it trained."""
        if not isinstance(content, dict) or content.get("version") != 1:
            return content
        runs = TypeAdapter(list[BaselineRow]).validate_python(content.get("runs"))
        for run in runs:
            run.corruption = "" if run.snr_db is None else "white"
            run.latency_setup, run.latency_load = run.setup, run.load
        return content | {"version": 2, "runs": runs}

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        for number, run in enumerate(self.runs):
            whole = (
                run.test in self.tests
                and len(run.correct) // 2 == (len(self.tests[run.test]) // 8 + 7) // 8
                and (not self.suite or 4 * len(self.labels.get(run.test, "")) == len(self.tests[run.test]))
                and max(run.setup, run.latency_setup) < len(self.setups)
                and (run.latency is None or run.latency < len(self.latencies_ms))
            )
            if run.dataset not in self.datasets or not (whole or run.error):
                raise ValueError(f"run {number} does not match the rest of the file")
        return self

    def sample_ids(self, run: BaselineRow) -> NDArray[np.uint64]:
        return np.frombuffer(bytes.fromhex(self.tests[run.test]), "<u4").astype(np.uint64)

    def scores(self, run: BaselineRow) -> NDArray[np.float64]:
        bits = np.frombuffer(bytes.fromhex(run.correct), np.uint8)
        return np.unpackbits(bits, count=len(self.tests[run.test]) // 8).astype(float)

    def balanced_weights(self, run: BaselineRow) -> NDArray[np.float64]:
        return balanced_weights(np.frombuffer(bytes.fromhex(self.labels[run.test]), np.uint8))

    def to_json(self) -> str:
        """The file's text, with a line per run so that git shows which ones changed."""
        head = self.model_dump_json(exclude={"runs"}).removesuffix("}")
        runs = ",\n".join(run.model_dump_json(exclude_defaults=True) for run in self.runs)
        return f'{head},"runs":[\n{runs}\n]}}\n'


def baseline_of(results: StudyResults) -> Baseline:
    setups: list[TimingSetup] = []
    latencies: dict[str, list[float]] = {}
    tests: dict[str, str] = {}
    classes: dict[str, str] = {}
    runs = []

    def circumstances(facts: dict[str, Any]) -> tuple[int, float]:
        setup = TimingSetup.model_validate(facts | facts["environment"])
        if setup not in setups:
            setups.append(setup)
        return setups.index(setup), facts["environment"].get("load", 0)

    for number, row in enumerate(results.manifest.rows):
        run = BaselineRow(**row.model_dump(include=set(BaselineRow.model_fields)))
        runs.append(run)
        if row.error:
            continue
        predictions, facts = results.predictions(number), results.record(number).facts
        order = np.argsort(predictions.ids, kind="stable")
        ids, labels = predictions.ids[order].astype("<u8"), predictions.labels[order].astype("<i8")
        run.test = xxhash.xxh3_64_hexdigest(ids.tobytes() + labels.tobytes())
        run.correct = np.packbits(predictions.correct[order]).tobytes().hex()
        tests.setdefault(run.test, ids.astype("<u4").tobytes().hex())
        if results.manifest.suite:
            classes.setdefault(run.test, labels.astype(np.uint8).tobytes().hex())
        run.train_s, run.trained_at = _rounded(facts["train_s"]), facts.get("trained_at", "")
        run.setup, run.load = circumstances(facts)
        if row.cost and (cost := results.cost(number)):
            run.latency_setup, run.latency_load = circumstances(facts | cost.facts)
            if row.cost not in latencies:
                latencies[row.cost] = [_rounded(latency) for latency in results.latencies(number)]
            run.latency = list(latencies).index(row.cost)
    return Baseline(
        command=results.manifest.command,
        datasets={name: about.fingerprint for name, about in results.manifest.datasets.items()},
        setups=setups,
        latencies_ms=list(latencies.values()),
        tests=tests,
        suite=results.manifest.suite,
        labels=classes,
        runs=runs,
    )


def _rounded(duration: float) -> float:
    return float(f"{duration:.4g}")
