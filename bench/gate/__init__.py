"""The regression gate: did accuracy, its spread over seeds, or time get worse?"""

from faultgraph.bench.gate.comparison import assert_no_regression, compare_results
from faultgraph.bench.gate.findings import Comparison, Finding, Margins
from faultgraph.bench.gate.sources import write_baseline

__all__ = ["Comparison", "Finding", "Margins", "assert_no_regression", "compare_results", "write_baseline"]
