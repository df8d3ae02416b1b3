"""Summaries, paired comparisons and ranks that treat both seeds and test data as random."""

from faultgraph.bench.statistics.comparisons import (
    NOT_ENOUGH_EVIDENCE,
    Difference,
    compare_with,
    holm_verdicts,
    paired_difference,
)
from faultgraph.bench.statistics.ranks import Ranking, friedman_ranks
from faultgraph.bench.statistics.summaries import Summary, summarise, summary_table, too_small_to_rank

__all__ = [
    "NOT_ENOUGH_EVIDENCE",
    "Difference",
    "Ranking",
    "Summary",
    "compare_with",
    "friedman_ranks",
    "holm_verdicts",
    "paired_difference",
    "summarise",
    "summary_table",
    "too_small_to_rank",
]
