"""The gate for the output of `faultgraph profile`."""

from collections.abc import Mapping

from faultgraph.bench.errors import UsageError
from faultgraph.bench.gate.findings import Comparison, Finding
from faultgraph.bench.gate.timing import allowed_factor, differences, judge_time
from faultgraph.bench.profiling.document import Profile


def check_profiles(base: Profile, new: Profile, pairs: Mapping[str, str], found: Comparison) -> None:
    """Adds the findings on two profiles. They hold only times, so it is an error if none can be judged."""
    percent = found.margins.time_percent
    if percent is None:
        raise UsageError("A profile holds only times, so --no-time leaves nothing to compare.")
    if base.kind != new.kind:
        raise UsageError(f"Not comparable: BASE is a profile of {base.kind} and NEW of {new.kind}.")
    if reason := differences(base.environment.settings(), new.environment.settings()):
        raise UsageError(f"Not comparable, so all timing checks were skipped: {reason}. Profile both alike.")

    factor = allowed_factor(percent, new.environment.load, found)
    for successor, incumbent in (pairs or {"ours": "ours"}).items():
        name = successor if successor == incumbent else f"{successor} against {incumbent}"
        before, after = base.rounds(incumbent), new.rounds(successor)
        for side, profile, contender in [("BASE", base, incumbent), ("NEW", new, successor)]:
            if not profile.rounds(contender):
                known = ", ".join(dict.fromkeys(timing.contender for timing in profile.timings)) or "none"
                raise UsageError(f"{side} has no timings of {contender!r}; its contenders are: {known}.")
        if not before.keys() & {timing.case for timing in new.timings}:
            raise UsageError(
                "Not comparable: the profiles have no case in common; make both with the same options."
            )
        for case, rounds in before.items():
            if case not in after:
                found.findings.append(
                    Finding(name, case, "runs", "missing", detail="NEW has no timing of it")
                )
            elif min(len(rounds), len(after[case])) < 2:
                found.notes.append(
                    f"Timing check of {case} skipped: one round does not show how much it varies."
                )
            else:
                found.findings.append(judge_time(name, case, "time", rounds, after[case], factor))
        if extra := [case for case in after if case not in before]:
            found.notes.append(f"Not judged, since BASE lacks them: {'; '.join(extra)}.")
    if not found.findings:
        raise UsageError("Not comparable: no case has two rounds on both sides; profile with more rounds.")
