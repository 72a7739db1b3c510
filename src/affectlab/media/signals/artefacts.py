"""Blinks and movements, taken out of EEG by independent component analysis."""

import math

import mne
import numpy as np
from numpy.typing import NDArray
from scipy import stats

from affectlab.errors import UnreadableError

SAMPLES_PER_WEIGHT = 20  # the usual rule for how much data an unmixing matrix needs
MAX_COMPONENTS = 20
MAX_FITTED = 30_000  # samples
KURTOSIS = 5.0  # in excess of a Gaussian's: artefacts are rare and large, and brain rhythms are not


def remove(microvolts: NDArray[np.float64], sfreq: float) -> NDArray[np.float64]:
    """(channels, times) without its heavy-tailed components, of which at most half go. Fitted on this trial alone."""
    channels, times = microvolts.shape
    with mne.use_log_level("error"):
        raw = mne.io.RawArray(microvolts * 1e-6, mne.create_info(channels, sfreq, "eeg"))
        steady = raw.copy().filter(1.0, None, method="iir")  # drift would claim the components
        rank = int(np.linalg.matrix_rank(np.atleast_2d(np.cov(steady.get_data())), rtol=1e-6))
        if (count := min(rank, math.isqrt(times // SAMPLES_PER_WEIGHT), MAX_COMPONENTS)) < 2:
            raise UnreadableError("it has too few independent channels or samples for ICA. Set data.eeg_ica=false")
        ica = mne.preprocessing.ICA(count, method="infomax", fit_params={"extended": True}, random_state=0)
        ica.fit(steady, decim=-(-times // MAX_FITTED))
        tails = stats.kurtosis(ica.get_sources(steady).get_data(), axis=1)
        ica.exclude = [at for at in np.argsort(-tails)[: count // 2].tolist() if tails[at] > KURTOSIS]
        return np.asarray(ica.apply(raw).get_data() * 1e6)
