"""The methods paragraph, the sources and the environment, from what the study recorded."""

from collections.abc import Callable, Iterator
from typing import Any

from faultgraph.bench.report.scenarios import STAND_IN, Scenario, decibels, experiments, scenarios_of
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.results.manifest import Manifest, Row
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.tables.text import count, listed, setting_text

_SPLITS = {
    "time": "Models were trained on the earlier part of each class's recordings and tested on the last part",
    "condition": "Models were trained on all working conditions but one and tested on that one, in turn",
    "transfer": "Models were trained on one working condition and tested on each of the others",
    "specimen": "Models were tested on physical specimens that they had not been trained on",
    "random": "Samples were assigned to training and test at random, which is optimistic because both sides "
    "then share recordings",
}
_SCALINGS = {
    "sample": "Each sample was scaled by itself to zero mean and unit deviation.",
    "recording": "Each recording was min-max scaled as a whole, which is optimistic because it passes the "
    "recording's identity to the model.",
}
_INPUTS = {
    "time": "the raw waveform",
    "fft": "FFT magnitudes",
    "envelope": "log band energies with log envelope spectra",
    "robust": "band energies with the whole sample's spectral and modulation features",
    "level": "the unscaled RMS and mean",
}
_SCHEDULES = {
    "cosine": "cosine decay",
    "linear": "linear decay",
    "steps": "stepwise decay",
    "constant": "no decay",
}


def methods(results: StudyResults) -> list[str]:
    """A paragraph on each data set and split, and one on the statistics."""
    return [*(" ".join(_experiment(one)) for one in experiments(scenarios_of(results))), _statistics(results)]


def _experiment(scenarios: list[Scenario]) -> Iterator[str]:
    first, data = scenarios[0], scenarios[0].dataset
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
    if folds := _values(rows, "folds"):
        yield f"The held-out part was rotated through {folds} folds."
    if stride := _values(rows, "stride"):
        yield f"Training samples start every {stride} points; validation and test samples overlap nothing."
    if budget := _values(rows, "budget"):
        yield f"Each class had {budget} labelled samples, validation included."
    yield from (text for name, text in _SCALINGS.items() if name in _values(rows, "scaling"))
    inputs = _by_models(rows, lambda row: _INPUTS.get(row.input, row.input))
    yield f"The input was {listed(text + (f' ({who})' if who else '') for text, who in inputs.items())}."
    trained = [row for row in rows if row.settings.get("epochs")]
    for recipe, who in _by_models(trained, lambda r: _recipe(r.settings) + _augmentation(r.settings)).items():
        yield f"{f'For {who}, training used' if who else 'All networks were trained with'} {recipe}."
    if trained:
        yield "The epoch was chosen on validation samples from the training side."
    if trials := first.results.manifest.study.get("search"):
        yield f"Each model's settings were chosen among at most {trials} candidates on validation samples."
    yield from _noise([scenario for scenario in scenarios if not scenario.clean])


def _noise(scenarios: list[Scenario]) -> Iterator[str]:
    for side, noisy in grouped(scenarios, lambda scenario: scenario.first.noise).items():
        levels = listed(map(decibels, sorted({scenario.first.snr_db or 0.0 for scenario in noisy})))
        samples = "training and test samples" if side == "both" else "test samples only"
        yield f"White noise was added to the raw {samples}, at an SNR of {levels}."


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
    return f", on samples augmented by random {listed(parts)}" if parts else ""


def _statistics(results: StudyResults) -> str:
    seeds = len({row.seed for row in results.manifest.rows})
    version = results.manifest.environment.get("versions", {}).get("faultgraph", "")
    return (
        f"Each model was run with {count(seeds, 'seed')} in {f'faultgraph {version}'.strip()}, and all were "
        "scored on the same samples. Tables give the mean and the sample standard deviation over seeds. The "
        "95% intervals and the paired tests treat both seeds and test samples as random, and p-values are "
        "adjusted by Holm's method for each question asked. Where models are compared with the leader and "
        "not with a baseline named beforehand, the adjustment counts all pairs."
    )


def _values(rows: list[Row], key: str) -> str:
    values = dict.fromkeys(
        setting_text(row.settings[key]) for row in rows if row.settings.get(key) is not None
    )
    return " or ".join(values)


def _by_models(rows: list[Row], describe: Callable[[Row], str]) -> dict[str, str]:
    """Each text with the models that it holds for, which is empty if there is no other text."""
    groups = grouped(rows, describe)
    return {
        text: listed(dict.fromkeys(row.model for row in members)) if len(groups) > 1 else ""
        for text, members in groups.items()
    }


def sources(manifest: Manifest) -> list[tuple[str, str]]:
    """Each source once, after the data sets or models that come from it."""
    cited = [
        (name, data.citation or "Simulated by faultgraph" * data.simulated)
        for name, data in manifest.datasets.items()
    ]
    cited += [
        (name + STAND_IN * (not model.faithful), model.source) for name, model in manifest.models.items()
    ]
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
