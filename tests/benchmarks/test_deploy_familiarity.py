"""How often the unfamiliarity rule is right and wrong on real recordings. Run with -s to see the shares.

Each model is trained without its set's last condition, which then serves as the other load.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.bench import predict, train
from faultgraph.bench.deploy.familiarity import fit_familiarity, measure_samples
from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets import load_dataset
from faultgraph.datasets.corruptions import white_noise
from faultgraph.datasets.samples import Samples, disjoint_samples
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import make_tasks

SETS = ["cwru", "gearbox_broken_tooth", "pump_cavitation"]
POOLED = Protocol(pooled=True)


def only(dataset, classes, conditions):
    kept = tuple(r for r in dataset.recordings if r.label in classes and r.condition in conditions)
    return replace(dataset, recordings=kept, classes=tuple(classes), conditions=tuple(conditions))


def everything(dataset):
    indices = range(len(dataset.recordings))
    return Samples.join(disjoint_samples(dataset, index, POOLED.sample_length) for index in indices)


def with_first_channel(signals, values):
    changed = signals.copy()
    changed[:, 0] = values
    return changed


@pytest.mark.parametrize("network", ["gin_st", "robust_lgcn"])
@pytest.mark.parametrize("name", SETS)
def test_verdicts(real_data, tmp_path, name, network):
    whole, rng = load_dataset(name), np.random.default_rng(0)
    known = only(whole, whole.classes, whole.conditions[:-1])
    unseen = only(whole, whole.classes, whole.conditions[-1:])
    model = train(known, network, tmp_path, epochs=10)
    (task,) = make_tasks(known, POOLED)
    test = task.tests["all"]
    held_out = test.read(known)
    first = held_out[:, 0]
    mean, deviation = first.mean(1, keepdims=True), first.std(1, keepdims=True)

    def share(case, signals, labels=None):
        joined = np.concatenate(signals, axis=1)
        timeline = model.diagnose(joined, whole.sample_rate, timeline=True).timeline
        flagged = np.array([moment.reason is not None for moment in timeline])
        line = f"{name:21} {case:32} {flagged.mean():6.1%} of {len(flagged):3} unfamiliar"
        if labels is not None and not flagged.all():
            right = np.array([moment.label for moment in timeline]) == np.array(whole.classes)[labels]
            line += f"; {right[~flagged].mean():.1%} of the rest are right"
        print(line)
        return flagged.mean()

    def clipped(deviations):
        return with_first_channel(
            held_out, first.clip(mean - deviations * deviation, mean + deviations * deviation)
        )

    print(f"\n{network}: {model.card.held_out[0]}")
    false_alarms = share("held-out samples", held_out, test.labels(known))
    share("another load or speed", everything(unseen).read(unseen), everything(unseen).labels(unseen))
    for snr in (10, -4):
        share(f"noise at {snr} dB", test.read(known, white_noise(snr)), test.labels(known))
    share("clipped at 3 deviations", clipped(3), test.labels(known))
    share("dead sensor, own white noise", with_first_channel(held_out, rng.normal(0, 1e-4, first.shape)))
    sure = [
        share("ten times as loud", 10 * held_out),
        share("silence", np.zeros_like(held_out)),
        share("dead sensor, constant", with_first_channel(held_out, mean)),
        share("sensor drops out", with_first_channel(held_out, first * (np.arange(first.shape[1]) < 7000))),
        share("clipped at 2 deviations", clipped(2)),
    ]
    for other in map(load_dataset, sorted(set(SETS) - {name})):
        # Taken for this machine's rate, so that no missing band gives it away.
        signals = everything(other).read(other)[:, np.arange(len(whole.channels)) % len(other.channels)]
        sure.append(share(f"machine of {other.name}", signals))
    assert false_alarms <= 0.05
    assert min(sure) >= 0.9


@pytest.mark.parametrize("name", ["cwru", "pump_cavitation"])
def test_a_class_that_training_lacks(real_data, name):
    whole = load_dataset(name)
    inputs = Inputs("fft", POOLED.window, POOLED.nodes, len(whole.channels))
    flags = []
    for label in whole.classes:
        known = only(whole, [other for other in whole.classes if other != label], whole.conditions)
        unseen = only(whole, [label], whole.conditions)
        rule = fit_familiarity(known, make_tasks(known, POOLED)[0], inputs)
        measures = measure_samples(unseen, everything(unseen), inputs, rule.limits.bands)
        flags += rule.examine(measures)[1].any(1).tolist()
    print(f"\n{name}: {np.mean(flags):.1%} of {len(flags)} samples of an unseen class")
    assert len(flags) == len(everything(whole))


@pytest.mark.parametrize("bearing", [1, 2, 3, 4])
def test_healthy_only_on_a_run_to_failure(real_data, tmp_path, bearing):
    """Trains on the files before index 250 of IMS's second test, in which bearing 1 fails."""
    rows = pd.read_csv(real_data / "ims_test2/manifest.csv").query(f"specimen == 'bearing{bearing}'")
    rows["file"], index = [real_data / "ims_test2" / name for name in rows["file"]], rows["index"].to_numpy()
    rows[index < 250].to_csv(tmp_path / "manifest.csv", index=False)
    model = train(tmp_path / "manifest.csv", None, tmp_path / "model")
    scores = np.array([each.score for each in predict(model, rows["file"], channels=bearing - 1)])
    quiet = scores[(index >= 250) & (index < 500)]
    print(
        f"\nbearing {bearing}: median {np.median(quiet):.2f} and at most {quiet.max():.2f} from 250 to 499; "
        f"first above 1 at {index[scores > 1][0]}, and last below at {index[scores <= 1][-1]}"
    )
    assert quiet.max() < 1
    assert bearing > 1 or (scores[index >= 560] > 1).all()
