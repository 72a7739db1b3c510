"""Times the indexing of a Kinetics tree, from its folder to a split and the cache's keys.

    python benchmarks/indexing.py [ROWS ...]

Each tree is built in a temporary folder as CVDF's archives unpack: 700 class folders for training and validation,
flat and unlabelled test clips, and a file of one byte for every row. A new process reads it, with the operating
system's caches still warm from the writing, and no file is opened.
"""

import argparse
import base64
import hashlib
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from affectlab.config.schema import DataConfig
from affectlab.datasets.labels import label
from affectlab.datasets.reading import read_dataset
from affectlab.datasets.samples import Samples
from affectlab.datasets.splits import split
from affectlab.engine.decoding import keyed

CLASSES = 700
SHARES = {"train": 0.84, "val": 0.05, "test": 0.11}  # as in Kinetics-700


def build(root, rows):
    (root / "annotations").mkdir()
    for side, share in SHARES.items():
        labelled = side != "test"
        folders = [root / side / f"action {number}" if labelled else root / side for number in range(CLASSES)]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        with (root / "annotations" / f"{side}.csv").open("w") as table:
            print("label," * labelled + "youtube_id,time_start,time_end,split", file=table)
            for row in range(round(rows * share)):
                video = base64.urlsafe_b64encode(hashlib.sha256(f"{side}{row}".encode()).digest())[:11].decode()
                folder, start = folders[row % CLASSES], row % 300
                print(f"{folder.name}," * labelled + f"{video},{start},{start + 10},{side}", file=table)
                (folder / f"{video}_{start:06d}_{start + 10:06d}.mp4").write_bytes(b"\0")


def measure(root):
    """The seconds of each step, the peak memory in MB after the split and after the keys, and the split's counts."""
    seconds = {}

    def timed(function, *arguments):
        began = time.perf_counter()
        result = function(*arguments)
        seconds[function.__qualname__] = time.perf_counter() - began
        return result

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    config = DataConfig(path=str(root))
    labelled = timed(label, timed(read_dataset, config), config)
    drawn = timed(split, timed(Samples.of, labelled), labelled.dataset, config)
    seconds["indexed and split"], memory = sum(seconds.values()), peak()
    timed(keyed, [one.sources["video"] for one in labelled.dataset.recordings])
    return seconds, (memory, peak()), drawn.folds[0].counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", type=int, default=[65_000, 650_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory(prefix="kinetics-") as folder:
            build(Path(folder), rows)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, memory, counts = process.submit(measure, folder).result()
        print(f"{rows:,} rows and files: " + ", ".join(f"{count:,} {side}" for side, count in counts.items()))
        for step, took in seconds.items():
            print(f"  {step:18}{took:6.1f} s")
        print(f"  peak memory       {memory[0]:,.0f} MB, and {memory[1]:,.0f} MB with the keys", flush=True)


if __name__ == "__main__":
    main()
