"""Running the checks on one model or method."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import nn

from faultgraph.bench.checks.faults import CHECKS, Fault, edges
from faultgraph.bench.checks.methods import METHOD_CHECKS, CheckedMethod
from faultgraph.bench.checks.subject import CheckedModel
from faultgraph.bench.hardware.threads import share_busy_cores
from faultgraph.bench.study.options import parse
from faultgraph.datasets.splits import Protocol
from faultgraph.models.catalogue.registry import create_model, find_model
from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.inputs.features import Features, create_features
from faultgraph.models.methods.base import Method
from faultgraph.models.methods.registry import find_method, list_methods, method_settings
from faultgraph.models.registry import source_file
from faultgraph.models.settings import refuse_unknown, settings_of, validate_settings

MAX_POINTS = 2**22


class CheckResult(NamedTuple):
    check: str
    status: Literal["ok", "FAILED", "skipped", "note"]
    detail: str


@dataclass(frozen=True)
class CheckReport:
    """The result of each check. Its text is what `faultgraph check` prints."""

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
    """The error of `check_model`. Its message is the whole report."""


def check_model(model: str | ModelSpec | Callable[..., Any], /, **settings: Any) -> CheckReport:
    """`run_checks` for a test suite: it raises `CheckFailed` if a check fails."""
    __tracebackhide__ = True
    report = run_checks(model, **settings)
    if report.failed:
        raise CheckFailed(f"\n{report}")
    return report


def run_checks(model: str | ModelSpec | Callable[..., Any], /, **settings: Any) -> CheckReport:
    """Check a network or a method, given by name, as `my_net.py:MyNet` or as a class, on the CPU.

    `settings` are the model's own, `method` and that one's own, or shape the input as in `create_features`:
    `input`, `window`, `nodes`, `channels` (a count), `sensors` and `scaling`. Where a name is several of
    these, it is the first. A method that is given in place of the model trains a small `gcn`.
    """
    share_busy_cores()
    spec = None if model in list_methods() else find_model(model)
    kind: type[Method] | None
    if spec is None or (isinstance(spec.builder, type) and issubclass(spec.builder, Method)):
        kind = find_method(model if spec is None else spec.builder)
        name, checks = str(model) if spec is None else spec.name, {}
        spec = ModelSpec("gcn", _small_gcn)
    else:
        name, checks = spec.name, CHECKS
        if spec.estimator:
            raise ModelError(f"{name} is a scikit-learn estimator, and the checks are for networks.")
        kind = find_method(settings.pop("method")) if "method" in settings.keys() - spec.settings else None
    of_method = method_settings(kind) if kind else {}
    refuse_unknown(
        settings, spec.settings | of_method | settings_of(create_features) | {"method": None}, name
    )
    own = spec.validate({key: settings.pop(key) for key in spec.settings if key in settings})
    of_method = {key: settings.pop(key) for key in of_method if key in settings}

    with _generators_restored(), torch.enable_grad():
        subject = CheckedModel(spec, _features(spec, settings), own)
        try:
            subject.build()
        except ModelError as error:
            if error.__cause__ is None:  # the settings are at fault, and not the model's code
                raise
        results, uses_edges = _run_all(checks, subject, spec.file), None
        if results and results[0].status == "FAILED":
            return CheckReport(name, results)
        if results:
            try:
                uses_edges, detail = edges(subject)
            except Exception as error:
                detail = f"It does not run on another graph. {_explain(error, spec.file)}"
            results.append(CheckResult("edges", "note", detail))
        if kind:
            method = CheckedMethod(kind, validate_settings(kind, of_method, kind.__name__), subject)
            results += _run_all(METHOD_CHECKS, method, source_file(kind))
    return CheckReport(name, results, uses_edges)


def _small_gcn(in_features: int, num_classes: int) -> nn.Module:
    return create_model("gcn", in_features, num_classes, hidden=32, layers=2)


def _features(spec: ModelSpec, settings: Mapping[str, Any]) -> Features:
    shape = validate_settings(create_features, settings, "the input")
    if spec.input is not None:
        shape["input"] = spec.input
    sizes = settings_of(create_features) | shape
    parse(Protocol(), {"nodes": sizes["nodes"]})  # a study's limit
    if (points := sizes["channels"] * sizes["nodes"] * sizes["window"]) > MAX_POINTS:
        raise ModelError(
            f"A checked sample has at most {MAX_POINTS:,} points, got {points:,}; lower window, nodes or "
            "channels."
        )
    return create_features(**shape)


def _run_all(checks: Mapping[str, Callable[[Any], str]], subject: object, file: Path) -> list[CheckResult]:
    """Runs the checks in order. The first shows whether the subject runs at all."""
    results: list[CheckResult] = []
    for name, check in checks.items():
        if results and results[0].status == "FAILED":
            results.append(CheckResult(name, "skipped", "It must run first."))
            continue
        try:
            results.append(CheckResult(name, "ok", check(subject)))
        except Exception as error:
            results.append(CheckResult(name, "FAILED", _explain(error, file)))
    return results


def _explain(error: Exception, file: Path) -> str:
    return str(error) if isinstance(error, Fault | ModelError) else describe(error, file)


@contextmanager
def _generators_restored() -> Iterator[None]:
    """Restores the caller's global generators, which the checks seed."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
