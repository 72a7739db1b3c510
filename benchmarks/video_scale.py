"""Times the video path at two sizes, from the cache and streamed, and watches its memory.

    python benchmarks/video_scale.py CLIPS

CLIPS is a folder of videos, which are linked to as many times as needed. Each size is a process of its own: it
starts Ray, decodes every clip to 32 frames of 224 pixels, and reads an epoch of batches as the loop does, with no
model. Memory is the peak proportional set size of that process and all its children, Ray's object store included.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def write_manifest(folder, clips, count):
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "start", "label"])
        for number in range(count):
            link = folder / f"{number}{(clip := clips[number % len(clips)]).suffix}"
            link.symlink_to(clip.resolve())
            writer.writerow([link.name, number / 100_000, "ab"[number % 2]])  # its own start, so that none is a copy


def measure(folder, cache, step_seconds):
    import torch

    from affectlab.config.recipes import load_recipe
    from affectlab.engine import cluster, features, preparation
    from affectlab.engine.plan import plan
    from affectlab.places import Places
    from affectlab.training import batches
    from affectlab.training.team import Team

    cluster.connect()
    places, started = Places.from_environment(), time.perf_counter()
    data = preparation.read(load_recipe("public_art/paper", [{"data.path": folder, "data.cache": cache}]))
    job = plan(places, data.recipe, preparation.prepare(places, data).everything, "cpu", places.runs)
    first, (step,), team = time.perf_counter() - started, job.steps, Team()
    read = features.reader(job, step, torch.nn.Module(), step.rows.train, team)
    for _ in batches.load(read, [part.rows for part in batches.plan(step.rows.train, 32, 0, 1, team)], team.device):
        time.sleep(step_seconds)
    print(json.dumps({"first": first, "epoch": time.perf_counter() - started - first}))


def watched(clips, count, cache, step_seconds):
    with tempfile.TemporaryDirectory() as folder:
        write_manifest(Path(folder), clips, count)
        command = [sys.executable, __file__, folder, "--measure", cache, "--step-seconds", str(step_seconds)]
        environment, peak = os.environ | {"AFFECTLAB_HOME": f"{folder}/home"}, 0
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children(True))))
                time.sleep(0.5)
            return json.load(process.stdout) | {"memory": peak / 1e6}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--count", type=int, default=96, help="the smaller size")
    parser.add_argument("--cache", nargs="+", default=["true", "false"], help="values of data.cache")
    parser.add_argument("--step-seconds", type=float, default=0, help="a wait after each batch, as for a slow model")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.clips, arguments.measure, arguments.step_seconds)
        return
    clips = sorted(arguments.clips.iterdir())
    print(f"{'data.cache':10} {'clips':>6} {'first pass, s':>14} {'epoch, s':>9} {'peak, MB':>9}")
    for cache in arguments.cache:
        counts = arguments.count, 10 * arguments.count
        small, large = (watched(clips, count, cache, arguments.step_seconds) for count in counts)
        ratios = {name: large[name] / small[name] for name in small}
        for title, one in zip((*counts, "ratio"), (small, large, ratios), strict=True):
            print(f"{cache:10} {title:>6} {one['first']:14.2f} {one['epoch']:9.2f} {one['memory']:9.2f}", flush=True)


if __name__ == "__main__":
    main()
