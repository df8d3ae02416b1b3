"""The usual bugs of a new model or method, found in seconds on synthetic signals."""

from faultgraph.bench.checks.report import CheckFailed, CheckReport, CheckResult, check_model, run_checks

__all__ = ["CheckFailed", "CheckReport", "CheckResult", "check_model", "run_checks"]
