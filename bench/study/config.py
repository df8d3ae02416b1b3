"""A study's settings, parsed once into typed objects, with the data that they name."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.models import ModelConfig, Models
from faultgraph.bench.study.options import (
    MAX_RUNS,
    PER_DATASET,
    STUDY_WIDE,
    UNSWEPT,
    Reading,
    Scope,
    Signals,
    parse,
)
from faultgraph.bench.study.study import Study
from faultgraph.bench.study.sweeps import expand
from faultgraph.datasets import load_dataset
from faultgraph.datasets.classes import regroup
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.rigs import join_rigs, window_for_turns
from faultgraph.datasets.sources.assembly import samples_that_fit
from faultgraph.datasets.splits import Protocol
from faultgraph.models.inputs.registry import find_input
from faultgraph.models.settings import unknown_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataConfig:
    """The data set `name` under one `sweep`, a combination of the study-wide lists, and its models."""

    name: str
    sweep: dict[str, Any]
    protocol: Protocol
    signals: Signals
    models: list[ModelConfig]


class StudyConfig:
    """Checks all settings, and only then loads the data."""

    def __init__(self, study: Study) -> None:
        self.study, self.scope, self.models = study, parse(Scope(), study.settings), Models(study)
        if self.scope.baseline not in (None, *self.models.models):
            raise UsageError(unknown_name("baseline model", str(self.scope.baseline), self.models.models))
        self.datasets: dict[str, Dataset] = {}
        self.data: list[DataConfig] = []
        rigs: list[tuple[Dataset, list[DataConfig], dict[str, Any]]] = []
        for entry, configs in [(entry, list(self._configure(entry))) for entry in study.data]:
            settings = study.settings | entry
            dataset = load_data(entry["source"], settings, [config.protocol for config in configs])
            dataset = replace(dataset, name=str(entry.get("name", dataset.name)))
            if by_rig := [config for config in configs if config.protocol.split == "rig"]:
                rigs.append((dataset, by_rig, settings))
            if others := [config for config in configs if config.protocol.split != "rig"]:
                self._add(dataset, others, settings)
        if rigs:
            if any(configs != rigs[0][1] for _, configs, _ in rigs):
                raise UsageError("split=rig joins the data sets, so they can differ only in what is read.")
            self._add(join_rigs([dataset for dataset, _, _ in rigs]), *rigs[0][1:])

    def _add(self, dataset: Dataset, configs: list[DataConfig], settings: dict[str, Any]) -> None:
        """One data set may stand in a study several times under its name, with different splits."""
        known = self.datasets.setdefault(dataset.name, dataset)
        taken = {config.protocol.split for config in self.data if config.name == dataset.name}
        if known.fingerprint != dataset.fingerprint or taken & {config.protocol.split for config in configs}:
            raise UsageError(f"Two data sets are called {dataset.name}; give one of them a name of its own.")
        inputs = {model.treatment.input for config in configs for model in config.models}
        for config in configs:
            protocol = fitted_protocol(config.protocol, dataset, settings, inputs)
            self.data.append(replace(config, name=dataset.name, protocol=protocol))
        if protocol != config.protocol:
            log.info(
                "A sample of %s is %d windows of %d points.", dataset.name, protocol.nodes, protocol.window
            )

    def _configure(self, entry: dict[str, Any]) -> Iterator[DataConfig]:
        if unknown := sorted(entry.keys() - set(PER_DATASET)):
            raise UsageError(unknown_name("setting of a data set", unknown[0], PER_DATASET))
        settings = self.models.shared | {key: value for key, value in entry.items() if key in STUDY_WIDE}
        known, without, trials = list(self.models.models), entry.get("without", []), self.scope.search
        if not isinstance(without, list) or not all(name in known for name in without):
            raise UsageError(f"without must be a list from the models {', '.join(known)}; got {without!r}.")
        if not (names := [name for name in known if name not in without]):
            raise UsageError(f"without={without} leaves no model for {entry['source']}.")

        def is_swept(key: str) -> bool:
            """Methods and their own settings make variants, so that they stand side by side."""
            return key not in UNSWEPT and (key in STUDY_WIDE or not (trials or key == "method" or "." in key))

        total = 0
        for point in expand({key: value for key, value in settings.items() if is_swept(key)}):
            shared = settings | point.settings
            signals = parse(Signals(), shared)
            if signals.noise == "both" and not (self.scope.snr or signals.corruptions):
                raise UsageError(
                    "noise=both has no effect without noise levels; add snr, such as --snr=-4,0."
                )
            models = [config for name in names for config in self.models.configure(name, shared, trials)]
            if trials and not any(config.searched for config in models):
                raise UsageError("search has nothing to choose from; give a setting as a list, such as lr.")
            if (total := total + len(models)) > MAX_RUNS:
                raise UsageError(
                    f"The study has over {MAX_RUNS:,} runs, which is the limit. Shorten its lists."
                )
            yield DataConfig("", point.swept, parse(Protocol(), shared), signals, models)


def load_data(source: Any, settings: Mapping[str, Any], protocols: list[Protocol]) -> Dataset:
    """The data set that `source` names, read as `settings` say, with recordings that hold a sample."""
    reading = parse(Reading(), settings)
    options = {key: value for key, value in vars(reading).items() if value is not None and key != "classes"}
    if not isinstance(source, Dataset):
        source = load_dataset(source, min_length=max(each.sample_length for each in protocols), **options)
    elif options:
        raise UsageError(f"{', '.join(options)} cannot apply to a Dataset that is already loaded.")
    return source if reading.classes is None else regroup(source, reading.classes)


def fitted_protocol(
    protocol: Protocol, dataset: Dataset, given: Mapping[str, Any], inputs: Iterable[str]
) -> Protocol:
    """Where nobody chose a sample's size: a table's row, or long enough for an input that counts turns."""
    if "window" in given:
        return protocol
    if dataset.windowed and "nodes" not in given:
        window, nodes = samples_that_fit(min(recording.length for recording in dataset.recordings))
        return replace(protocol, window=window, nodes=nodes)
    if protocol.split == "rig" or any("speed_rpm" in find_input(name).reads for name in inputs):
        return replace(protocol, window=window_for_turns(dataset, protocol.nodes, protocol.window))
    return protocol
