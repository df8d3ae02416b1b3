"""The gate from end to end."""

import warnings
from collections.abc import Mapping
from pathlib import Path

from faultgraph.bench.errors import UsageError
from faultgraph.bench.gate.accuracy import check_accuracy
from faultgraph.bench.gate.baseline import Baseline
from faultgraph.bench.gate.findings import Comparison, Margins
from faultgraph.bench.gate.pairing import pair_runs
from faultgraph.bench.gate.profiles import check_profiles
from faultgraph.bench.gate.rendering import render
from faultgraph.bench.gate.sources import read_source
from faultgraph.bench.gate.timing import check_times, note_blind_checks
from faultgraph.bench.profiling.document import Profile

Source = str | Path | Baseline | Profile


def compare_results(
    base: Source, new: Source, pairs: Mapping[str, str] | None = None, margins: Margins | None = None
) -> Comparison:
    """The gate's findings on NEW against BASE. Raises UsageError if they are not comparable.

    Each side is a result folder, a baseline file or a profile. `pairs` maps models of NEW to the models of
    BASE that they are set against, and then only those are compared.
    """
    before, after = (read_source(side) if isinstance(side, str | Path) else side for side in (base, new))
    found = Comparison(margins or Margins())
    if isinstance(before, Baseline) and isinstance(after, Baseline):
        matchups = pair_runs(before, after, pairs or {}, found)
        check_accuracy(matchups, before, after, found)
        check_times(matchups, before, after, found)
        for name, side in [("BASE", before), ("NEW", after)]:
            found.notes.extend(f"{name}: {note}" for note in (side.suite.notes if side.suite else []))
    elif isinstance(before, Profile) and isinstance(after, Profile):
        check_profiles(before, after, pairs or {}, found)
    else:
        raise UsageError("Not comparable: one side is a study and the other a profile.")
    note_blind_checks(found)
    found.notes[:] = dict.fromkeys(found.notes)
    return found


def assert_no_regression(
    base: Source, new: Source, pairs: Mapping[str, str] | None = None, margins: Margins | None = None
) -> Comparison:
    """The gate as a pytest assertion. It fails with the table, and warns of each skipped check."""
    __tracebackhide__ = True
    found = compare_results(base, new, pairs, margins)
    if found.regressions:
        raise AssertionError(f"\n{render(found)}")
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    return found
