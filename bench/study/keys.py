"""The keys under which results are stored. Each holds what decides its result, and no name."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from typing import Any

import torch
import xxhash

from faultgraph.bench.code.digests import Code, code_of, current_digest, kernel_digest
from faultgraph.bench.study.config import StudyConfig
from faultgraph.bench.training.cost import Cost
from faultgraph.bench.training.fit import Fit
from faultgraph.bench.training.run import Run
from faultgraph.bench.training.trained import train
from faultgraph.datasets.corruptions import Corruption
from faultgraph.datasets.samples import Samples
from faultgraph.models.dgl_import import has_dgl
from faultgraph.models.inputs.registry import find_input
from faultgraph.models.methods.registry import method_settings

LIBRARIES = ("torch", "numpy", "scikit-learn", *["dgl"] * has_dgl())
_distributions = cache(packages_distributions)


def harness_digest() -> str:
    """A digest of the code that trains any model."""
    return code_of(train).digest


class Keys:
    """The keys of a study's fits, tests and costs. `threads` is the count that was asked for, if any was."""

    def __init__(self, config: StudyConfig, device: torch.device, threads: int | None) -> None:
        self.config, self.harness = config, harness_digest()
        self._software = [self.harness, kernel_digest(), *map(version, LIBRARIES), device.type, threads or 1]
        self._code: Callable[[Any], object] = cache(_with_reads)
        self._versions = cache(_versions)
        self._samples = cache(lambda data, inputs, samples: inputs.digest(config.datasets[data], samples))

    def model(self, fit: Fit, *more: object) -> str:
        """The key of a model as it is built and trained, whatever its data."""
        model, method = self.config.models.models[fit.model], self.config.models.methods[fit.method]
        return _digest(
            self._software,
            [(code.digest, code.located, self._versions(code)) for code in (model.code, method.code)],
            [model.value.settings | fit.settings, method_settings(method.value) | fit.method_settings],
            [asdict(fit.inputs), self._code(find_input(fit.inputs.input))],
            [len(self.config.datasets[fit.data].classes), fit.unlabelled is None, more],
        )

    def training(self, fit: Fit) -> str:
        """The key of a fit, but for its seed."""
        task, dataset = fit.task, self.config.datasets[fit.data]
        sides = [task.train, task.validation, fit.unlabelled]
        columns = [task.train_labels, task.validation_labels, *([task.train_domains] * (fit.method != "erm"))]
        return self.model(
            fit,
            [side and self._samples(fit.data, fit.inputs, side) for side in sides],
            [xxhash.xxh3_128_hexdigest(column.tobytes()) for column in columns],
            [task.stride, task.epoch_samples, asdict(fit.recipe), fit.noise and self.corruption(fit.noise)],
            (dataset.classes, dataset.sample_rate) if fit.recipe.simulated else None,
        )

    def test(self, fit: Fit, samples: Samples) -> str:
        labels = samples.labels(self.config.datasets[fit.data]).tobytes()
        return _digest(
            self._samples(fit.data, fit.inputs, samples), xxhash.xxh3_128_hexdigest(labels), self._code(Run)
        )[:16]

    def corruption(self, corruption: Corruption | None) -> str:
        return _digest(self._code(corruption.function), corruption.settings)[:16] if corruption else "clean"

    def cost(self, fit: Fit, hardware: object) -> str:
        data, recipe = self.config.datasets[fit.data].fingerprint, fit.recipe
        return self.model(fit, self._code(Cost), data, recipe.batch_size, recipe.precision, hardware)


def seeded(key: str, seed: int) -> str:
    return _digest(key, seed)


def _with_reads(definition: Any) -> list[object]:
    """The digest of code that runs unwatched, as an input does, and of the files that it names."""
    code = code_of(definition)
    return [code.digest, _versions(code), sorted(filter(None, map(current_digest, code.mentions)))]


def _versions(code: Code) -> list[str]:
    """The versions of the other installed libraries that a user's code imports."""
    local = {part for file in code.files for part in file.with_suffix("").parts}
    versions = []
    for name in sorted(
        {*code.imports} - {*sys.stdlib_module_names, *LIBRARIES, *local, "sklearn", "faultgraph"}
    ):
        try:
            versions.append(version(name))
        except PackageNotFoundError:  # the search through all distributions is slow, and so comes second
            versions += map(version, _distributions().get(name, []))
    return versions


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=repr).encode())
