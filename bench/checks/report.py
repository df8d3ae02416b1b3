"""Running the checks on one model."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from faultgraph.bench.checks.faults import CHECKS, Fault, edges
from faultgraph.bench.checks.subject import CheckedModel
from faultgraph.bench.study.options import parse
from faultgraph.datasets.splits import Protocol
from faultgraph.models.catalogue.registry import find_model
from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.inputs.features import create_features
from faultgraph.models.settings import refuse_unknown, settings_of, validate_settings

MAX_POINTS = 2**22


class CheckResult(NamedTuple):
    check: str
    status: Literal["ok", "FAILED", "skipped", "note"]
    detail: str


@dataclass(frozen=True)
class CheckReport:
    model: str
    findings: list[CheckResult]
    uses_edges: bool | None = None  # None if the model is given no graph, or could not be asked

    @property
    def failed(self) -> list[str]:
        return [finding.check for finding in self.findings if finding.status == "FAILED"]

    def __str__(self) -> str:
        lines = [f"{status:<8} {check:<16} {detail}" for check, status, detail in self.findings]
        verdict = f"failed: {', '.join(self.failed)}" if self.failed else "passed every check"
        return "\n".join([*lines, f"{self.model} {verdict}."])


class CheckFailed(AssertionError):
    """Its message is the whole report."""


def check_model(model: str | ModelSpec | Callable[..., Any], /, **settings: Any) -> CheckReport:
    """`run_checks` for a test suite: it raises `CheckFailed` if a check fails."""
    __tracebackhide__ = True
    report = run_checks(model, **settings)
    if report.failed:
        raise CheckFailed(f"\n{report}")
    return report


def run_checks(model: str | ModelSpec | Callable[..., Any], /, **settings: Any) -> CheckReport:
    """Check a network, given by name, as `my_net.py:MyNet` or as a class, on the CPU.

    `settings` are the model's own, or shape its input as in `create_features`: `input`, `window`, `nodes`,
    `channels` (a count), `sensors` and `scaling`. Where a name is both, it is the model's.
    """
    spec = find_model(model)
    if spec.estimator:
        raise ModelError(f"{spec.name} is a scikit-learn estimator, and the checks are for networks.")
    refuse_unknown(settings, spec.settings | settings_of(create_features), spec.name)
    own = spec.validate({name: value for name, value in settings.items() if name in spec.settings})
    shape = {name: value for name, value in settings.items() if name not in own}
    shape = validate_settings(create_features, shape, "the input")
    if spec.input is not None:
        shape["input"] = spec.input
    sizes = settings_of(create_features) | shape
    parse(Protocol(), {"nodes": sizes["nodes"]})  # a study's limit
    if (points := sizes["channels"] * sizes["nodes"] * sizes["window"]) > MAX_POINTS:
        raise ModelError(
            f"A checked sample has at most {MAX_POINTS:,} points, got {points:,}; lower window, nodes or "
            "channels."
        )

    with _generators_restored(), torch.enable_grad():
        subject = CheckedModel(spec, create_features(**shape), own)
        try:
            subject.build()
        except ModelError as error:
            if error.__cause__ is None:  # the settings are at fault, and not the model's code
                raise
        findings: list[CheckResult] = []
        for name, check in CHECKS.items():
            if findings and findings[0].status == "FAILED":
                findings.append(CheckResult(name, "skipped", "The model must run first."))
                continue
            try:
                findings.append(CheckResult(name, "ok", check(subject)))
            except Exception as error:
                findings.append(CheckResult(name, "FAILED", _explain(error, spec)))
        if findings[0].status == "FAILED":
            return CheckReport(spec.name, findings)
        try:
            uses_edges, detail = edges(subject)
        except Exception as error:
            uses_edges, detail = None, f"It does not run on another graph. {_explain(error, spec)}"
    return CheckReport(spec.name, [*findings, CheckResult("edges", "note", detail)], uses_edges)


def _explain(error: Exception, spec: ModelSpec) -> str:
    return str(error) if isinstance(error, Fault | ModelError) else describe(error, spec.file)


@contextmanager
def _generators_restored() -> Iterator[None]:
    """The checks seed the global generators, which belong to the caller."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
