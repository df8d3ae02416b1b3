"""Five-seed studies beside PyG and DGL. Exits with 1 if their accuracies disagree.

    python -m tests.benchmarks.peers [gcn:128 gin:1024 ...] [--data cwru] [--epochs N] [--device cuda]

All three run on the same worker processes, which have loaded their libraries before the clock starts.
"""

import argparse
import sys
import time
from statistics import fmean, geometric_mean

import torch
from tabulate import tabulate

from faultgraph.bench import Study
from faultgraph.bench.execution.resources import Resources
from faultgraph.bench.execution.worker import Failure
from faultgraph.bench.hardware.environment import describe_environment
from faultgraph.bench.study.config import StudyConfig
from faultgraph.bench.study.plan import Plan

from .floor import Floor
from .training import Load, PeerRun

PAPER_WIDTHS = {"sa_lgcn": 1024, "gin_st": 64, "gcn": 1024, "gat": 1024, "chebynet": 1024, "gin": 1024}
CASES = [f"{model}:{width}" for model, paper in PAPER_WIDTHS.items() for width in (128, paper)]
SEEDS, WIDE = 5, 512
# Far fewer than a real study's, so that everything ends in four minutes on two cores.
NARROW_EPOCHS, WIDE_EPOCHS = 10, 2
ACCURACY_TOLERANCE = 0.02


def make_plan(cases, options, device):
    models = {"warm-up": {"model": "sa_lgcn", "hidden": 8, "epochs": 1}}
    for case in cases:
        model, width = case.split(":")
        epochs = options.epochs or (WIDE_EPOCHS if int(width) >= WIDE else NARROW_EPOCHS)
        models[f"{model} {width}"] = {"model": model, "hidden": int(width), "epochs": epochs}
    plan = Plan(StudyConfig(Study(options.data, models, seeds=SEEDS)), device)
    runs = plan.runs()
    return plan, {
        name: [r for r in runs if r.fit.model == name and r.fit.task is runs[0].fit.task] for name in models
    }


def perform(workers, jobs):
    """The seconds that all jobs took together, and their records."""
    started = time.perf_counter()
    records = [outcome for _, outcome in workers.perform(jobs)]
    for record in records:
        if isinstance(record, Failure):
            sys.exit(record.details or record.cause)
    return time.perf_counter() - started, records


def study(workers, contender, runs, plain_products=False):
    perform(workers, [Load(runs[0].fit)] * workers.shared.jobs)
    name = time.time_ns()
    return perform(workers, [PeerRun(contender, run, name, plain_products) for run in runs])


def accuracy(record):
    [labels], [shares] = (
        [a for name, a in record.arrays.items() if name.endswith(end)]
        for end in ["/labels", "/probabilities"]
    )
    return (shares.argmax(1) == labels).mean()


def measure(many, one, contenders, runs, is_narrow):
    """A row of the table, and whether the contenders' accuracies agree."""
    seconds, accuracies = {}, {}
    for contender in contenders:
        seconds[contender], records = study(many, contender, runs)
        accuracies[contender] = fmean(map(accuracy, records))
    pair = "ours", min(contenders[1:], key=seconds.get)
    alone = [study(one, contender, runs[:1])[0] for contender in pair]
    plain = [study(many, contender, runs, True)[0] for contender in pair if is_narrow]
    _, [floor] = perform(many, [Floor(runs[0].fit)])
    row = {
        "Model": runs[0].fit.model,
        **{f"{name} s": value for name, value in seconds.items()},
        "Study": seconds[pair[1]] / seconds["ours"],
        "Plain products": plain[1] / plain[0] if plain else None,
        "Alone": alone[1] / alone[0],
        "Step ms": floor.facts["step"],
        "Step / floor": floor.facts["step"] / floor.facts["floor"],
        "Accuracy %": " / ".join(f"{100 * value:.1f}" for value in accuracies.values()),
    }
    return row, max(accuracies.values()) - min(accuracies.values()) <= ACCURACY_TOLERANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="MODEL:WIDTH", default=CASES)
    parser.add_argument("--data", default="cwru", help="its first task is used")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--device")
    options = parser.parse_args()
    for case in options.cases:
        model, _, width = case.partition(":")
        if model not in PAPER_WIDTHS or not width.isdigit():
            parser.error(f"{case} is not MODEL:WIDTH with one of {', '.join(PAPER_WIDTHS)}")

    resources = Resources(options.device)
    device = torch.device(resources.devices()[0])
    contenders = ["ours", "pyg"] if device.type == "cuda" else ["ours", "pyg", "dgl"]
    plan, runs = make_plan(options.cases, options, device)
    print(describe_environment(device), "jobs and threads:", resources.share(SEEDS), file=sys.stderr)
    with resources.workers(plan, SEEDS, SEEDS) as many, resources.workers(plan, 1, 1) as one:
        warm_up = runs.pop("warm-up")
        for contender in contenders:
            study(many, contender, warm_up)
            study(one, contender, warm_up[:1])
        measured = []
        for name, seeds in runs.items():
            print(name, file=sys.stderr)
            measured.append(measure(many, one, contenders, seeds, int(name.split()[1]) < WIDE))
    rows, agreed = zip(*measured, strict=True)

    print(tabulate(rows, "keys", "github", floatfmt=".2f"), "\n")
    for kind, is_narrow in [("narrow", True), ("wide", False)]:
        chosen = [row for row in rows if bool(row["Plain products"]) == is_narrow]
        for column in ["Study", "Plain products"]:
            if ratios := [row[column] for row in chosen if row[column]]:
                print(f"{column}, {kind} models: {geometric_mean(ratios):.2f}x (geometric mean)")
    sys.exit(int(not all(agreed)))


if __name__ == "__main__":
    main()
