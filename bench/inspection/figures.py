"""Waveform, spectrum, envelope spectrum and scalogram, one row per class."""

import io
import logging
import os
import re
import warnings
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, MaxNLocator
from PIL import Image, PngImagePlugin

from faultgraph.bench.files import write_atomically
from faultgraph.bench.inspection import views
from faultgraph.bench.palette import colour, marker
from faultgraph.datasets.bearings import parse_bearing, parse_speed
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError

log = logging.getLogger(__name__)

CLASSES_PER_PAGE = 10
WAVEFORM_POINTS, SPECTRUM_POINTS, SCALOGRAM_POINTS = 4096, 32_768, 2048
ENVELOPE_UP_TO = 1 / 24
HARMONICS = 3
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
        with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = _page(dataset, recordings[start : start + CLASSES_PER_PAGE])
            paths.append(save_picture(figure, folder, stem if page == 1 else f"{stem}-{page}"))
    return paths


def save_picture(figure: Figure, folder: Path, stem: str) -> Path:
    """Writes a PNG under the first name that is free, or that holds an unedited picture of ours."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image, info, content = Image.frombytes("RGBA", size, pixels), PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_text("faultgraph", xxhash.xxh3_64_hexdigest(pixels))
    image.save(content, "PNG", pnginfo=info)
    paths = (folder / f"{name}.png" for name in chain([stem], (f"{stem}.{n}" for n in count(1))))
    path = next(path for path in paths if not os.path.lexists(path) or _is_ours(path))
    write_atomically(path, content.getvalue())
    return path


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with Image.open(path) as image:
            mark = image.info.get("faultgraph")
            return mark is not None and mark == xxhash.xxh3_64_hexdigest(image.tobytes())
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _fault_rates(recordings: list[LabelledRecording]) -> list[dict[str, float]]:
    """The rates in Hz at which each recording's bearing faults would strike, where they are known."""
    found, problems = [], []
    for recording in recordings:
        found.append(rates := dict[str, float]())
        try:
            if recording.speed_rpm is not None and recording.bearing_type is not None:
                shaft, bearing = parse_speed(recording.speed_rpm) / 60, parse_bearing(recording.bearing_type)
                orders = {"outer race": bearing.bpfo, "inner race": bearing.bpfi, "ball": 2 * bearing.bsf}
                rates |= {name: order * shaft for name, order in (orders | {"cage": bearing.ftf}).items()}
        except DataError as error:
            problems.append(f"{recording.name}: {error}")
    if problems:
        log.warning("No fault rates are marked for %s", problems[0])
    return found


def _page(dataset: Dataset, recordings: list[LabelledRecording]) -> Figure:
    height = 1.25 * len(recordings) + 1.2
    figure = Figure(figsize=(15, height), dpi=110)
    margins = {"left": 0.075, "right": 0.935, "top": 1 - 0.7 / height, "bottom": 0.5 / height, "wspace": 0.2}
    grid = figure.subplots(len(recordings), 4, sharex="col", squeeze=False, gridspec_kw=margins)
    rate = dataset.sample_rate or 1.0
    faults = _fault_rates(recordings) if dataset.sample_rate else []
    fastest = max((hertz for rates in faults for hertz in rates.values()), default=0) / rate
    up_to = min((HARMONICS + 0.2) * fastest, 1 / 4) or ENVELOPE_UP_TO
    for axes, recording in zip(grid, recordings, strict=True):
        image = _draw_row(list(axes), recording, rate, up_to)
    if fastest:
        _mark_faults(figure, list(grid[:, 2]), faults, up_to * rate)

    time, frequency = ("s", "Hz") if dataset.sample_rate else ("points", "cycles/point")
    titles = [
        "Waveform",
        "Spectrum, dB",
        f"Envelope spectrum, above {views.ENVELOPE_FROM * rate:g} {frequency}",
        f"Complex Morlet scalogram, {frequency}",
    ]
    for column, (title, unit) in enumerate(zip(titles, [time, frequency, frequency, time], strict=True)):
        grid[0, column].set_title(title, fontsize=10, pad=9)
        grid[-1, column].set_xlabel(unit)
    bar = figure.add_axes((0.945, margins["bottom"], 0.008, min(2.5, height - 1.2) / height))
    figure.colorbar(image, cax=bar, label="dB below the row's peak")
    title = f"{dataset.name}{' (simulated)' * dataset.simulated}, channel {dataset.channels[0]}"
    figure.suptitle(title, x=0.075, ha="left", y=1 - 0.12 / height, fontsize=12)
    return figure


def _mark_faults(figure: Figure, plots: list[Axes], faults: list[dict[str, float]], up_to: float) -> None:
    marks = {}
    for plot, rates in zip(plots, faults, strict=True):
        for place, (name, hertz) in enumerate(rates.items(), start=1):
            lines = [
                n * hertz for n in range(1, 2 if name == "cage" else HARMONICS + 1) if n * hertz <= up_to
            ]
            style: dict[str, Any] = {
                "color": colour(place),
                "transform": plot.get_xaxis_transform(),
                "clip_on": False,
            }
            plot.vlines(lines, 0, 1, linewidth=0.6, linestyle=":", zorder=1, **style)
            (marks[name],) = plot.plot(lines, [1] * len(lines), marker(place), markersize=3.5, **style)
    box = plots[0].get_position()
    above = ((box.x0 + box.x1) / 2, box.y1 + 0.26 / figure.get_figheight())
    figure.legend(
        marks.values(),
        marks,
        loc="lower center",
        bbox_to_anchor=above,
        ncols=4,
        frameon=False,
        columnspacing=0.6,
        handletextpad=0,
    )


def _draw_row(axes: list[Axes], recording: LabelledRecording, rate: float, up_to: float) -> AxesImage:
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
    low = frequencies <= up_to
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
