"""A few numbers for each channel of each window, taken at the file's own rate."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.errors import UnreadableError
from affectlab.media.signals.decoder import SignalDecoder

SEGMENT_SECONDS = 1.0  # of Welch's method, which so resolves 1 Hz
TAPER = ("tukey", 0.5)  # with one segment to a window, Hann's would waste half of the samples
FLOOR = 1e-6  # µV², so that a flat channel has a logarithm


@dataclass(frozen=True)
class FeatureDecoder(SignalDecoder):
    edges: tuple[float, ...] = ()  # Hz, between bands

    def summary(self, windows: NDArray[Any], sfreq: float) -> NDArray[Any]:
        """(windows, channels, bands): the log of each band's power or, with no bands, (windows, channels, 1) means."""
        if not self.edges:
            return np.asarray(windows.mean(1)[:, :, None])
        from scipy import signal

        if self.edges[-1] > sfreq / 2:
            raise UnreadableError(f"at {sfreq:g} Hz it holds nothing above {sfreq / 2:g} Hz. Lower data.bands")
        segment = min(round(SEGMENT_SECONDS * sfreq), windows.shape[1])
        hertz, density = signal.welch(windows, sfreq, TAPER, segment, detrend="linear", axis=1)
        step = sfreq / segment
        # A frequency counts towards a band by how much of its bin lies within it, so any rate gives the same powers.
        shares = [
            np.diff(np.clip([hertz - step / 2, hertz + step / 2], *band), axis=0)[0] for band in pairwise(self.edges)
        ]
        return np.asarray(np.log(np.einsum("wfc,bf->wcb", density, shares) + FLOOR))
