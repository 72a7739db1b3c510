"""Finding the face in a frame, with OpenCV's Haar cascade."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]  # RGB (height, width, 3), 8 bits

SEARCHED = 360  # pixels, on the shorter side
# The least size of a face as a share of the shorter side, its tilt in degrees, and the overlapping hits that it needs.
# The first search that finds one settles it. Small faces take most of the time, and bring most of the false alarms.
SEARCHES = ((1 / 4, 0, 4), (1 / 14, 0, 12), (1 / 6, 25, 8), (1 / 6, -25, 8))
MARGIN = 1.15  # the cascade's box stops short of the chin
FLAT = 3.0  # levels of 255


def is_grey(frame: Picture) -> bool:
    """A screen of one shade, as between stimuli. Black-and-white footage is not."""
    return bool(cv2.resize(frame, (32, 32), interpolation=cv2.INTER_AREA).std((0, 1)).max() < FLAT)


def crop_face(frame: Picture, size: int) -> Picture | None:
    """The largest face as (size, size, 3), set upright if it was found on a tilt."""
    scale = min(SEARCHED / min(frame.shape[:2]), 1)
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    darkest, lightest = np.percentile(grey[::4, ::4], (1, 99))  # the cascade passes over whatever is dim
    grey = ((grey - darkest) * 255 / max(lightest - darkest, 1)).clip(0, 255).astype(np.uint8)
    for share, tilt, hits in SEARCHES:
        least = round(share * min(grey.shape))
        boxes = _cascade().detectMultiScale(_turned(grey, tilt), 1.1, minNeighbors=hits, minSize=(least, least))
        if len(boxes):
            left, top, width, height = np.array(max(map(tuple, boxes), key=lambda box: box[::-1])) / scale
            side = round(MARGIN * width)
            face = cv2.getRectSubPix(_turned(frame, tilt), (side, side), (left + width / 2, top + height / 2))
            return resized(face, size)
    return None


def resized(picture: Picture, size: int) -> Picture:
    shrinks = min(picture.shape[:2]) > size
    return cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def _turned(picture: Picture, degrees: float) -> Picture:
    if not degrees:
        return picture
    height, width = picture.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(picture, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)


@cache
def _cascade() -> cv2.CascadeClassifier:
    cv2.setNumThreads(1)  # a decoder has one CPU
    return cv2.CascadeClassifier(str(Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"))
