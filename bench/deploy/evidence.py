"""The figure behind a bearing's diagnosis: the chosen band, and its envelope spectrum with fault lines."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.signal import welch

from faultgraph.bench.inspection.figures import STYLE, save_picture
from faultgraph.bench.palette import colour
from faultgraph.datasets.bearings import Bearing
from faultgraph.models.bearings.diagnosis import BearingDiagnosis

HARMONICS, SPECTRUM_POINTS = 5, 1 << 18


def draw_evidence(
    signal: NDArray[np.floating], rate: float, found: BearingDiagnosis, title: str, folder: Path, stem: str
) -> Path:
    with rc_context(STYLE | {"font.size": 10}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(12, 7), dpi=110, layout="constrained")
        figure.suptitle(title, x=0.01, ha="left", fontsize=13, wrap=True)
        above, below = figure.subplots(2, height_ratios=[1, 2])
        _draw_band(above, signal, rate, found.band_hz)
        _draw_envelope(below, found)
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
        folder.mkdir(parents=True, exist_ok=True)
        return save_picture(figure, folder, stem)


def _draw_band(axes: Axes, signal: NDArray[np.floating], rate: float, band: tuple[float, float]) -> None:
    middle = signal[max(0, len(signal) - SPECTRUM_POINTS) // 2 :][:SPECTRUM_POINTS].astype(np.float64)
    frequencies, density = welch(middle, rate, nperseg=min(2048, len(middle) // 4))
    decibels = 10 * np.log10(density / (density.max() or 1) + 1e-9)
    axes.plot(frequencies, decibels, color=colour(6), linewidth=0.7)
    axes.axvspan(*band, color=colour(5), alpha=0.25, linewidth=0)
    axes.set_title(f"Spectrum, with the chosen band from {band[0]:,.0f} to {band[1]:,.0f} Hz", loc="left")
    axes.set(xlabel="Hz", ylabel="dB below the peak", xlim=(0, rate / 2))


def _draw_envelope(axes: Axes, found: BearingDiagnosis) -> None:
    """Marks a named or suspected fault's lines, or for a healthy bearing where each fault's would be."""
    rates, shaft = Bearing(*found.fault_orders), found.speed_rpm / 60
    # Each fault's name, rate, and what modulates it: the load zone passes with the shaft or with the cage.
    faults = {
        "outer": ("outer race (BPFO)", rates.bpfo, None),
        "inner": ("inner race (BPFI)", rates.bpfi, ("shaft", 1.0)),
        "ball": ("ball (2 BSF)", 2 * rates.bsf, ("cage", rates.ftf)),
    }
    marked = [*faults] if found.label == "healthy" else [max(faults, key=found.probabilities.__getitem__)]
    top = min((HARMONICS + 0.5) * max(faults[name][1] for name in marked), found.orders[-1])
    shown = found.orders <= top
    axes.plot(found.orders[shown], found.envelope[shown], color=colour(6), linewidth=0.8)
    for name in marked:
        label, rate, modulation = faults[name]
        lines = rate * np.arange(1, HARMONICS + 1)
        style = {
            "color": colour(1 + [*faults].index(name)),
            "transform": axes.get_xaxis_transform(),
            "zorder": 0,
        }
        label = f"{label}: {rate:.2f} per turn, {rate * shaft:.1f} Hz"
        axes.vlines(lines, 0, 1, linewidth=3, alpha=0.45, label=label, **style)  # type: ignore[arg-type]
        if modulation and len(marked) == 1:
            source, spacing = modulation
            sidebands = [spacing, *(lines[:, None] + spacing * np.array([-2, -1, 1, 2])).ravel()]
            label = f"{source} rate and sidebands: {spacing:.2f} per turn, {spacing * shaft:.1f} Hz"
            axes.vlines(sidebands, 0, 0.8, linewidth=1, linestyle=":", label=label, **style)  # type: ignore[arg-type]
    # Noise alone must not look like lines.
    axes.set(xlim=(0, top), ylim=(0, max(10, 1.08 * found.envelope[shown].max())))
    axes.set(
        xlabel=f"per turn of the shaft, at {found.speed_rpm:,.0f} rpm as found", ylabel="times the floor"
    )
    axes.set_title("Envelope spectrum of that band", loc="left")
    axes.twiny().set(xlim=(0, top * shaft), xlabel="Hz")
