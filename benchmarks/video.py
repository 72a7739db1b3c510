"""Times 32 frames at 224 pixels from a clip: `VideoDecoder` beside decord followed by a resize.

    python benchmarks/video.py CLIPS

CLIPS is a folder of real videos. The first is also enlarged, with sensor noise, into a 720p MP4 like those of
Kinetics and a 1080p AVI with B-frames like those of NTU RGB+D. Ray runs one decoder to a CPU, so all sides take turns
on one core, and the time is that of the CPU, with child processes. No side has seen a file before it is timed.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import cv2
import decord
import numpy as np
import psutil

from affectlab.datasets.recordings import Source
from affectlab.engine.cache import Shelf
from affectlab.media.video import SUFFIXES
from affectlab.media.video.decoder import VideoDecoder
from affectlab.media.video.frames import frames, probe
from affectlab.media.video.writing import write_video
from affectlab.storage import Location

SIZE, FRAMES, FPS = 224, 32, 30
EPOCHS = 9  # after the first, of the public-art paper's ten
GENERATED = {  # size, frames, the encoder's options
    "720p.mp4": ((1280, 720), 300, {"preset": "fast", "b": "2500k"}),
    "1080p.avi": ((1920, 1080), 80, {"preset": "fast", "b": "6000k", "bf": "3"}),
}
BASELINE = "decord, then resize"


def generate(real, file, size, count, options):
    media, random = Source(Location.of(real)), np.random.default_rng(0)
    times = np.linspace(0, min(count / FPS, probe(media).seconds), count, endpoint=False)
    noisy = (cv2.add(one, random.integers(0, 6, one.shape, np.uint8)) for one in frames(media, times, size))
    return write_video(file, noisy, FPS, options=options)


def centres(reader):
    return ((np.arange(FRAMES) + 0.5) * len(reader) / FRAMES).astype(int)


def decord_then_resize(file):
    """With OpenCV's bilinear resize, which unlike ours does not filter, and so is the cheapest."""
    reader = decord.VideoReader(str(file), num_threads=1)
    return np.stack([cv2.resize(one, (SIZE, SIZE)) for one in reader.get_batch(centres(reader)).asnumpy()])


def decord_scaling(file):
    reader = decord.VideoReader(str(file), width=SIZE, height=SIZE, num_threads=1)
    return reader.get_batch(centres(reader)).asnumpy()


def ours(library):
    return lambda file: VideoDecoder(SIZE, FRAMES, library=library)(Source(Location.of(file))).samples[0]


SIDES = {
    BASELINE: decord_then_resize,
    "decord, scaling": decord_scaling,
    "VideoDecoder, decord": ours("decord"),
    "VideoDecoder, pyav": ours("pyav"),
}


def timed(function, *arguments):
    """The result, and the CPU's milliseconds."""
    # Linux numbers another process's CPU clock so; it counts threads that have ended, to the nanosecond.
    clocks = [time.CLOCK_PROCESS_CPUTIME_ID, *(~child.pid << 3 | 2 for child in psutil.Process().children())]
    started = sum(map(time.clock_gettime, clocks))
    result = function(*arguments)
    return result, 1000 * (sum(map(time.clock_gettime, clocks)) - started)


def exact(clip, file):
    """How many frames are nearer to the wanted one than to any other picture, in a plain decode of the whole file."""
    reader = decord.VideoReader(str(file), width=SIZE, height=SIZE, num_threads=1)
    every = np.stack([cv2.blur(reader.next().asnumpy(), (5, 5)) for _ in range(len(reader))])
    count = 0
    for picture, wanted in zip(clip, centres(reader), strict=True):
        blurred = cv2.blur(picture, (5, 5))
        distances = np.array([cv2.norm(blurred, one, cv2.NORM_L1) for one in every]) / blurred.size
        count += distances[wanted] < min(distances.min() + 0.1, 4)  # in levels of 255; a still scene has near ties
    return count


def compare(file, scratch, repeats):
    """Each side's median milliseconds and its count of exact frames."""
    spent, clips = {side: [] for side in SIDES}, {}
    for turn in range(repeats + 1):
        for number, (side, decode) in enumerate(SIDES.items()):
            copy = shutil.copy(file, scratch / f"{turn}-{number}{file.suffix}")
            clips[side], milliseconds = timed(decode, copy)
            spent[side].append(milliseconds)
            copy.unlink()
    results = {side: (median(spent[side][1:]), exact(clips[side], file)) for side in SIDES}

    folder, keys = Location.of(scratch / f"shelf-{file.name}"), [str(number) for number in range(FRAMES)]
    decoded = VideoDecoder(SIZE, FRAMES)(Source(Location.of(file)))
    Shelf(folder, "").add((key, decoded) for key in keys)
    read = Shelf(folder, "").reader(keys, [0] * len(keys))
    batches = np.arange(len(keys)).reshape(-1, 4)
    later = sum(timed(read, rows)[1] for _ in range(EPOCHS) for rows in batches) / (EPOCHS * len(keys))
    return results | {"Later epochs, from the cache": (later, exact(read(batches[-1])[-1], file))}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    real = sorted(file for file in arguments.clips.rglob("*") if file.suffix.lower() in SUFFIXES)
    if not real:
        parser.error(f"{arguments.clips} holds no video")

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for file in [*real, *(generate(real[0], scratch / kind, *how) for kind, how in GENERATED.items())]:
            video, results = probe(Source(Location.of(file))), compare(file, scratch, arguments.repeats)
            print(f"{file.name}: {video.width}x{video.height}, {video.seconds:.1f} s")
            for side, (milliseconds, count) in results.items():
                speed = results[BASELINE][0] / milliseconds
                print(f"  {side:30}{milliseconds:8.1f} ms {speed:7.2f}x   {count} of {FRAMES} frames exact", flush=True)


if __name__ == "__main__":
    main()
