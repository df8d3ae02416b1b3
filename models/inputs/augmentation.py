"""Random variants of raw samples: another moment, speed, sensor path or noise floor, but the same fault."""

import math
import random

import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor

from faultgraph.models.inputs.signals import centre, power
from faultgraph.models.recipe import Recipe

GAIN_KNOTS = 8
QUIETEST_NOISE_DB = 30
# Half of all variants drift by at most this share of the speed range, as a machine does under load.
DRIFT = 0.08
STRETCH_BANDS = 6
COLOUR_BANDS = 48


class Augmenter:
    """Varies `[batch, channels, time]` on its own device, as the `augment_` settings of a recipe ask.

    A variant is made from its sample alone, so it cannot reach test data, and it keeps the sample's mean and
    deviation before noise. `vary` draws one shift and speed, so call it on `GROUP` samples at a time.
    """

    GROUP = 16

    def __init__(self, recipe: Recipe, seed: int, device: torch.device) -> None:
        self.recipe = recipe
        self._draw = random.Random(seed)
        self._generator = torch.Generator(device).manual_seed(seed)

    def vary(self, signals: Tensor) -> tuple[Tensor, float]:
        """The variants, and the factor by which their machine turns faster."""
        shape, deviation, mean = centre(signals)
        spectrum, log_gain, speed_factor = self._at_another_speed(shape)
        if self.recipe.augment_gain_db:
            decibels = self.recipe.augment_gain_db * self._normal(*signals.shape[:2], GAIN_KNOTS)
            log_gain = _across(spectrum, decibels * (math.log(10) / 20)).add_(log_gain)
        spectrum *= log_gain.exp_()
        shape = centre(torch.fft.irfft(spectrum, signals.shape[-1], norm="forward"))[0]
        if self.recipe.augment_snr_db is not None:
            share = torch.rand(len(shape), 1, 1, generator=self._generator, device=shape.device)
            # Squared, because the loud end of the range is where there is something to learn.
            snr = self.recipe.augment_snr_db + share.square() * (
                QUIETEST_NOISE_DB - self.recipe.augment_snr_db
            )
            shape.addcmul_(self._normal(*shape.shape), 10 ** (-snr / 20))
        return torch.addcmul(mean, shape, deviation, out=shape), speed_factor

    def _at_another_speed(self, signals: Tensor) -> tuple[Tensor, Tensor, float]:
        """The spectrum of a stretch that is longer or shorter than a sample, played back in a sample's time.

        With it come the log of a gain that it still needs, and the factor of speed.
        A faster machine raises its lines and its rate of impacts, but not its resonances. No edit of a signal
        does just that, so three take turns, and a model can rely only on what they leave in common.
        """
        length, draw = signals.shape[-1], self._draw
        far = self.recipe.augment_speed > 1 and draw.random() < 0.5
        factor = self.recipe.augment_speed ** (draw.uniform(-1, 1) * (1 if far else DRIFT))
        taken = length if factor == 1 else 2 * next_fast_len(math.ceil(length * factor / 2))
        source = torch.fft.rfft(self._stretch(signals, taken))

        edit = draw.choice(["recoloured", "impacts", *(["playback"] if far else [])])
        bins = torch.arange(length // 2 + 1, device=signals.device)
        if edit == "impacts":
            # Each band keeps its centre frequency, and only its modulation changes speed.
            width, phase = length / 2 / STRETCH_BANDS, draw.random()
            centres = ((bins / width + phase).floor() + 0.5 - phase) * width
            bins = bins + (centres.clamp(0, length / 2) * (taken / length - 1)).round().long()
        # Slowing down empties the top of the spectrum, which a mirror image fills.
        spectrum = source.gather(-1, _mirrored(bins, source.shape[-1] - 1).expand(*source.shape[:2], -1))
        log_gain = signals.new_zeros(())
        if edit != "playback" and taken != length:
            log_gain = _across(spectrum, (_colour(source, taken) - _colour(spectrum, taken)) / 2)
        return spectrum, log_gain, taken / length

    def _stretch(self, signals: Tensor, taken: int) -> Tensor:
        """`taken` points from a random start. Past its ends, a sample goes on as its mirror image."""
        length = signals.shape[-1]
        start = self._draw.randint(-length // 2, length // 2) if self.recipe.augment_shift else 0
        start += (length - taken) // 2
        last, pieces, end = length - 1, [], start + taken
        for turn in range(start // last, (end - 1) // last + 1):
            low, high = max(start - turn * last, 0), min(end - turn * last, last)
            pieces.append(
                signals[..., length - high : length - low].flip(-1) if turn % 2 else signals[..., low:high]
            )
        return torch.cat(pieces, -1)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self._generator.device)


def _mirrored(index: Tensor, last: int) -> Tensor:
    return last - (index % (2 * last) - last).abs()


def _colour(spectrum: Tensor, points: int) -> Tensor:
    """The mean log power of each band, which follows resonances and hardly notices lines."""
    logs = power(spectrum, smoothed=True).div_(points).add_(1e-12).log_()
    return F.adaptive_avg_pool1d(logs, COLOUR_BANDS)


def _across(spectrum: Tensor, knots: Tensor) -> Tensor:
    return F.interpolate(knots, spectrum.shape[-1], mode="linear")
