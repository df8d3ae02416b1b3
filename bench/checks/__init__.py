"""The usual bugs of a new model, found in seconds on synthetic signals."""

from faultgraph.bench.checks.report import CheckFailed, Finding, Report, check_model, run_checks

__all__ = ["CheckFailed", "Finding", "Report", "check_model", "run_checks"]
