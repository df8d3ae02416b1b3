"""The methods paragraph, the sources and the environment, from what the study recorded."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from faultgraph.bench.report.scenarios import (
    PLAIN_TRAINING,
    STAND_IN,
    Contender,
    Scenario,
    corruption_name,
    decibels,
    experiments,
    scenarios_of,
    settings_text,
)
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.results.manifest import Manifest, Row, SuiteInfo
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics.outcomes import HELD_OUT
from faultgraph.bench.tables.text import count, listed, setting_text

_SPLITS = {
    "time": "Models were trained on the earlier part of each class's recordings and tested on the last part",
    "condition": "Models were trained on all working conditions but one and tested on that one, in turn",
    "transfer": "Models were trained on one working condition and tested on each of the others",
    "specimen": "Models were tested on physical specimens that they had not been trained on",
    "rig": "Models were trained on all rigs but one and tested on that one, in turn",
    "random": "Samples were assigned to training and test at random, which is optimistic because both sides "
    "then share recordings",
}
_SCALINGS = {
    "sample": "Each sample was scaled by itself to zero mean and unit deviation.",
    "recording": "Each recording was min-max scaled as a whole, which is optimistic because it passes the "
    "recording's identity to the model.",
}
_GRAPHS = {
    "knn": "joined each node to its {k} nearest neighbours",
    "cosine": "joined each node to its {k} nearest neighbours by cosine similarity",
    "radius": "joined nodes within {radius} times their mean distance",
}
_SHAPE = {"layers": "depth {}", "hidden": "width {}"}
_SCHEDULES = {
    "cosine": "cosine decay",
    "linear": "linear decay",
    "steps": "stepwise decay",
    "constant": "no decay",
}


def methods(results: StudyResults) -> list[str]:
    """A paragraph on the suite, if there is one, on each data set and split, and on the statistics."""
    suite, paragraphs = results.manifest.suite, map(_experiment, experiments(scenarios_of(results)))
    return [*([_suite(suite)] if suite else []), *map(" ".join, paragraphs), _statistics(results)]


def _suite(suite: SuiteInfo) -> str:
    about = (
        f"The model was scored on suite {suite.name} of the faultgraph benchmark. Its score is the mean "
        f"balanced accuracy of the tasks {listed(suite.tasks)}, which use the following data."
    )
    return " ".join([about, *suite.notes])


def _experiment(scenarios: list[Scenario]) -> Iterator[str]:
    first, data, manifest = scenarios[0], scenarios[0].dataset, scenarios[0].results.manifest
    rows = [row for scenario in scenarios if scenario.clean for row in scenario.rows]
    rate = f" at {data.sample_rate:,g} Hz" if data.sample_rate else ""
    yield (
        f"The {'simulated ' * data.simulated}data set {first.first.dataset} has "
        f"{count(data.recordings, 'recording')}{rate} of {count(len(data.classes), 'class', 'classes')} "
        f"under {count(len(data.conditions), 'working condition')}, from "
        f"{count(len(data.channels), 'channel')}."
    )
    if (nodes := _values(rows, "nodes")) and (window := _values(rows, "window")):
        yield f"A sample is {nodes} consecutive windows of {window} points."
    yield f"{_SPLITS.get(first.first.split, f'The split was {first.first.split}')}."
    yield from data.notes
    if folds := _values(rows, "folds"):
        yield f"The held-out part was rotated through {folds} folds."
    if stride := _values(rows, "stride"):
        yield f"Training samples start every {stride} points; validation and test samples overlap nothing."
    if budget := _values(rows, "budget"):
        yield f"Each class had {budget} labelled samples, validation included."
    if budgets := _values(rows, "class_budget"):
        yield f"These classes had their own number of labelled samples: {budgets}."
    if wrong := _values(rows, "wrong_labels"):
        yield f"A share of {wrong} of the training side's labels was made wrong."
    if share := _values(rows, "unlabelled"):
        yield (
            f"A share of {share} of each target recording was set aside without labels, and all models were "
            "tested on the rest. Target labels chose nothing."
        )
    yield from (text for name, text in _SCALINGS.items() if name in _values(rows, "scaling"))
    inputs = _by_models(rows, lambda row: manifest.inputs.get(row.input, row.input))
    yield f"The input was {listed(text + (f' ({who})' if who else '') for text, who in inputs.items())}."
    graphs = [row for row in rows if row.settings.get("graph", "none") != "none"]
    for graph, who in _by_models(graphs, lambda row: _graph(row.settings)).items():
        yield f"Each sample's graph {graph}{f' ({who})' * bool(who)}."
    sizes = {c.key: _size(c) for c in first.contenders if c.summary("parameters").mean > 0}
    sized = [row for row in first.rows if row.contender in sizes and row.settings.get("epochs")]
    for size, group in grouped(sized, lambda row: sizes[row.contender]).items():
        yield f"The network of {_models(group, sized)} had {size}."
    trained = [row for row in rows if row.settings.get("epochs")]
    for recipe, who in _by_models(trained, lambda r: _recipe(r.settings) + _augmentation(r.settings)).items():
        yield f"{f'For {who}, training used' if who else 'All networks were trained with'} {recipe}."
    for method, group in grouped(rows, lambda row: row.method).items():
        if method != PLAIN_TRAINING:
            target = ", with the unlabelled samples," * any(row.saw_target for row in group)
            yield f"The method {method} was applied{target} to {_models(group, group)}."
    for epoch, who in _by_models(trained, _epoch_choice).items():
        yield f"The weights{f' of {who}' * bool(who)} were those of {epoch}."
    if trials := manifest.study.get("search"):
        yield f"Each model's settings were chosen among at most {trials} candidates on validation samples."
    yield from _corruptions([scenario for scenario in scenarios if not scenario.clean])
    if (best := first.ranked[0].accuracy).population:
        yield f"Intervals and tests rest on {count(best.units, best.unit)}, and speak of {best.population}."
    if best.unit in HELD_OUT.values():
        yield "Each part of a class counts equally in them, and they allow for folds sharing training data."


def _corruptions(scenarios: list[Scenario]) -> Iterator[str]:
    for side, tests in grouped(scenarios, lambda scenario: scenario.first.noise).items():
        samples = "training and test samples" if side == "both" else "test samples only"
        names = listed(dict.fromkeys(corruption_name(test.first) for test in tests))
        yield f"Each of these corruptions was applied to the raw {samples}, alike for all models: {names}."
        yield from ["Levels in dB are signal-to-noise ratios."] * any(
            t.first.snr_db is not None for t in tests
        )


def _graph(settings: dict[str, Any]) -> str:
    edges = _GRAPHS.get(settings["graph"], "was of the kind {graph}").format_map(defaultdict(str, settings))
    return edges + ", with weighted edges" * bool(settings.get("weighted") and settings["graph"] in _GRAPHS)


def _size(contender: Contender) -> str:
    settings, parameters = contender.settings, round(contender.summary("parameters").mean)
    shape = [text.format(settings[key]) for key, text in _SHAPE.items() if settings.get(key)]
    return listed([*shape, count(parameters, "parameter")])


def _epoch_choice(row: Row) -> str:
    last = row.settings.get("keep_epoch") == "last" or row.settings.get("budget") == 1
    return "the last epoch" if last else "the best epoch on validation samples from the training side"


def _recipe(settings: dict[str, Any]) -> str:
    parts = [f"Adam for {count(settings['epochs'], 'epoch')}"]
    if steps := settings.get("epoch_steps"):
        parts[0] += f" of {count(steps, 'step')}"
    if settings.get("precision", "float32") != "float32":
        parts.append(f"{settings['precision']} arithmetic")
    if "lr" in settings:
        decay = _SCHEDULES.get(settings.get("schedule", ""))
        parts.append(f"a learning rate of {settings['lr']:g}" + (f" with {decay}" if decay else ""))
    parts += [f"batches of {settings['batch_size']}"] if "batch_size" in settings else []
    parts += [
        f"{key.replace('_', ' ')} {settings[key]:g}"
        for key in ("weight_decay", "label_smoothing")
        if settings.get(key)
    ]
    return listed([*parts, f"{'class-weighted ' * bool(settings.get('class_weighted'))}cross-entropy"])


def _augmentation(settings: dict[str, Any]) -> str:
    parts = ["shifts in time"] if settings.get("augment_shift") else []
    if (speed := settings.get("augment_speed", 1)) != 1:
        parts.append(f"changes of speed by up to a factor of {speed:g}")
    if gain := settings.get("augment_gain_db"):
        parts.append(f"smooth spectral gain of {gain:g} dB")
    if (snr := settings.get("augment_snr_db")) is not None:
        parts.append(f"noise down to an SNR of {decibels(snr)}")
    simulated = (
        f", with {settings['simulated']:,} simulated samples added" if settings.get("simulated") else ""
    )
    return (f", on samples augmented by random {listed(parts)}" if parts else "") + simulated


def _statistics(results: StudyResults) -> str:
    seeds = len({row.seed for row in results.manifest.rows})
    version = results.manifest.environment.get("versions", {}).get("faultgraph", "")
    return (
        f"Each model was run with {count(seeds, 'seed')} in {f'faultgraph {version}'.strip()}, and all were "
        "scored on the same samples. Tables give the mean and the sample standard deviation over seeds. The "
        "95% intervals and the paired tests treat seeds and test units as crossed random effects. They "
        "combine a Clopper-Pearson-type bound over units with Student's t over seeds, by the method of "
        "variance estimates recovery. P-values are adjusted by Holm's method for each question asked. Where "
        "models are compared with the leader and not with a baseline named beforehand, the adjustment counts "
        "all pairs."
    )


def _values(rows: list[Row], key: str) -> str:
    """The rows' values of a setting that is in use, as text."""
    values = [row.settings[key] for row in rows if row.settings.get(key)]
    texts = (settings_text(value) if isinstance(value, dict) else setting_text(value) for value in values)
    return " or ".join(dict.fromkeys(texts))


def _by_models(rows: list[Row], describe: Callable[[Row], str]) -> dict[str, str]:
    """Each text with the models that it holds for, which is empty if there is no other text."""
    groups = grouped(rows, describe)
    return {text: _models(members, rows) if len(groups) > 1 else "" for text, members in groups.items()}


def _models(rows: list[Row], among: list[Row]) -> str:
    """The models of `rows`, by variant where other rows `among` the study's have the same model."""
    keys = dict.fromkeys(row.contender for row in rows)
    shared = {row.model for row in among if row.contender not in keys}
    return listed(dict.fromkeys(str(key) if key.model in shared else key.model for key in keys))


def sources(manifest: Manifest) -> list[tuple[str, str]]:
    """Each source once, after the data sets, models or methods that come from it."""
    cited = [
        (name, data.citation or "Simulated by faultgraph" * data.simulated)
        for name, data in manifest.datasets.items()
    ]
    cited += [
        (name + STAND_IN * (not model.faithful), model.source) for name, model in manifest.models.items()
    ]
    cited += [(name, about) for name, about in manifest.methods.items() if name != PLAIN_TRAINING]
    groups = grouped(cited, lambda entry: _source(entry[1]))
    return [(", ".join(name for name, _ in entries), source) for source, entries in groups.items()]


def _source(text: str) -> str:
    return {"": "No source was given", "Ours": "Defined by faultgraph"}.get(text, text).rstrip(".") + "."


def environment(results: StudyResults) -> list[tuple[str, str]]:
    described = results.manifest.environment
    facts = {key.replace("_gb", " (GB)"): str(value) for key, value in described.get("hardware", {}).items()}
    for column in ("device", "backend", "threads", "jobs"):
        facts[column] = ", ".join(map(str, results.table[column].dropna().unique()))
    facts["software"] = ", ".join(
        f"{name} {number}" for name, number in described.get("versions", {}).items()
    )
    return [(name, value) for name, value in facts.items() if value]
