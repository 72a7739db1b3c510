"""Less noise and more local contrast."""

import cv2
import numpy as np

from affectlab.media.faces.detection import Picture

TILES = (8, 8)


def wiener(picture: Picture, noise: float) -> Picture:
    """Each frequency of power P keeps P / (P + noise). The transform is orthonormal, so the noise is a variance."""
    spectrum = np.fft.rfft2(picture.astype(np.float32), axes=(0, 1), norm="ortho")
    power = spectrum.real**2 + spectrum.imag**2
    filtered = np.fft.irfft2(spectrum * (power / (power + noise)), picture.shape[:2], axes=(0, 1), norm="ortho")
    return np.asarray(filtered.round().clip(0, 255), np.uint8)


def clahe(picture: Picture, clip: float) -> Picture:
    """Contrast-limited equalisation of the lightness alone, which leaves the colours."""
    lab = cv2.cvtColor(picture, cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(clip, TILES).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
