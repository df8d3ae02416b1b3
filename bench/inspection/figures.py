"""Waveform, spectrum, envelope spectrum and scalogram, one row per class."""

import re
import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, MaxNLocator

from faultgraph.bench.inspection import views
from faultgraph.bench.report.palette import colour
from faultgraph.datasets.dataset import Dataset, LabelledRecording

CLASSES_PER_PAGE = 10
WAVEFORM_POINTS, SPECTRUM_POINTS, SCALOGRAM_POINTS = 4096, 32_768, 2048
ENVELOPE_UP_TO = 1 / 24
SPECTRUM_RANGE_DB, SCALOGRAM_RANGE_DB = 80, 40
STYLE = {"font.size": 8, "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def draw_classes(dataset: Dataset, folder: Path) -> list[Path]:
    """Draws the first channel, from each class's first recording under the first condition that has one."""
    order = {condition: place for place, condition in enumerate(dataset.conditions)}
    firsts: dict[str, LabelledRecording] = {}
    for recording in sorted(dataset.recordings, key=lambda recording: order[recording.condition]):
        firsts.setdefault(recording.label, recording)
    recordings = [firsts[label] for label in dataset.classes]
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "_", dataset.name)[:100] or "data"
    paths = []
    for page, start in enumerate(range(0, len(recordings), CLASSES_PER_PAGE), start=1):
        paths.append(folder / (f"{stem}.png" if page == 1 else f"{stem}-{page}.png"))
        with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            _page(dataset, recordings[start : start + CLASSES_PER_PAGE]).savefig(paths[-1], dpi=110)
    return paths


def _page(dataset: Dataset, recordings: list[LabelledRecording]) -> Figure:
    height = 1.25 * len(recordings) + 1.2
    figure = Figure(figsize=(15, height))
    margins = {"left": 0.075, "right": 0.935, "top": 1 - 0.7 / height, "bottom": 0.5 / height, "wspace": 0.2}
    grid = figure.subplots(len(recordings), 4, sharex="col", squeeze=False, gridspec_kw=margins)
    rate = dataset.sample_rate or 1.0
    for axes, recording in zip(grid, recordings, strict=True):
        image = _draw_row(list(axes), recording, rate)

    time, frequency = ("s", "Hz") if dataset.sample_rate else ("points", "cycles/point")
    titles = [
        "Waveform",
        "Spectrum, dB",
        f"Envelope spectrum, above {views.ENVELOPE_FROM * rate:g} {frequency}",
        f"Complex Morlet scalogram, {frequency}",
    ]
    for column, (title, unit) in enumerate(zip(titles, [time, frequency, frequency, time], strict=True)):
        grid[0, column].set_title(title, fontsize=10)
        grid[-1, column].set_xlabel(unit)
    bar = figure.add_axes((0.945, margins["bottom"], 0.008, min(2.5, height - 1.2) / height))
    figure.colorbar(image, cax=bar, label="dB below the row's peak")
    title = f"{dataset.name}{' (simulated)' * dataset.simulated}, channel {dataset.channels[0]}"
    figure.suptitle(title, y=1 - 0.12 / height, fontsize=12)
    return figure


def _draw_row(axes: list[Axes], recording: LabelledRecording, rate: float) -> AxesImage:
    waveform, spectrum, envelope, scalogram = axes
    # From the middle, as recordings often begin with a transient.
    start = max(0, (recording.length - SPECTRUM_POINTS) // 2)
    signal = recording.samples[0, start : start + SPECTRUM_POINTS].astype(np.float64)
    line = {"color": colour(0), "linewidth": 0.5}

    shown = signal[:WAVEFORM_POINTS]
    waveform.plot(np.arange(len(shown)) / rate, shown, **line)  # type: ignore[arg-type]
    waveform.set_ylabel(f"{recording.label[:22]}\n{recording.condition[:22]}", fontsize=9)

    frequencies, amplitudes = views.spectrum(signal)
    decibels = _decibels(amplitudes)
    spectrum.plot(frequencies * rate, decibels, **line)  # type: ignore[arg-type]
    spectrum.set_ylim(decibels.max() - SPECTRUM_RANGE_DB, decibels.max() + 5)

    frequencies, amplitudes = views.envelope_spectrum(signal)
    low = frequencies <= ENVELOPE_UP_TO
    envelope.plot(frequencies[low] * rate, amplitudes[low], **line)  # type: ignore[arg-type]
    envelope.set_ylim(bottom=0)
    for plot in (waveform, spectrum, envelope):
        plot.margins(x=0)
        plot.yaxis.set_major_locator(MaxNLocator(3))
    scalogram.xaxis.set_major_locator(MaxNLocator(5))

    octaves = np.linspace(-8, -1.2, 56)
    decibels = _decibels(views.scalogram(signal[:SCALOGRAM_POINTS], 2.0**octaves))
    extent = (0, decibels.shape[1] / rate, octaves[0], octaves[-1])
    ticks = [float(f"{rate * 2.0**octave:.1g}") for octave in (-7, -4.5, -2)]
    scalogram.set_yticks(
        np.log2(np.array(ticks) / rate), [EngFormatter(sep="")(t) if rate > 1 else f"{t:g}" for t in ticks]
    )
    return scalogram.imshow(
        decibels - decibels.max(),
        "magma",
        aspect="auto",
        origin="lower",
        extent=extent,
        vmin=-SCALOGRAM_RANGE_DB,
        vmax=0,
    )


def _decibels(amplitudes: views.Values) -> views.Values:
    return 20 * np.log10(np.maximum(amplitudes, 1e-30))
