"""Times the reference sweep in AffectLab and in Ludwig, each as a whole process from a cold cache.

    python benchmarks/reference_sweep.py CIFAR10_FOLDER --ludwig PYTHON

The sweep: 8 learning rates from 1e-4 to 1e-2, no pruning, 3 epochs, batches of 32, Adam, a frozen ResNet-18 at 96
pixels, on 800 training, 200 validation and 200 test images. The weights are downloaded before either clock starts.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

BACKBONE = "resnet18.a1_in1k"
SPACE = "metric: accuracy\nprune: false\nparameters:\n  train.lr: {loguniform: [1e-4, 1e-2]}\n"
SETTINGS = (
    f"model.backbone={BACKBONE} model.freeze=true data.augment=false data.image_size=96 "
    "train.optimizer=adam train.epochs=3 train.batch_size=32"
)
PLACES = ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "AFFECTLAB_STORAGE", "AFFECTLAB_STUDY_DB")


def write_manifest(cifar: Path, file: Path, skip: int) -> None:
    """Both tools read the same rows: of each class, 80 and 20 training images and 20 test images."""
    rows: list[tuple[object, ...]] = [("image", "label", "split", "ludwig_split")]
    for folder in sorted((cifar / "train").iterdir()):
        train, test = (sorted((cifar / part / folder.name).iterdir()) for part in ("train", "test"))
        train, test = train[100 * skip :], test[20 * skip :]
        for code, (side, images) in enumerate((("train", train[:80]), ("val", train[80:100]), ("test", test[:20]))):
            rows += [(image.resolve(), folder.name, side, code) for image in images]
    if len(rows) != 1201:
        sys.exit(f"{cifar} must hold train/CLASS/ and test/CLASS/ folders for ten classes, with enough images.")
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)


def timed(command: list[object], scratch: Path) -> tuple[float, str]:
    environment = {name: value for name, value in os.environ.items() if name not in PLACES}
    environment |= {"AFFECTLAB_HOME": str(scratch / "home"), "HF_HUB_OFFLINE": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
    started = time.perf_counter()
    process = subprocess.run(list(map(str, command)), env=environment, cwd=scratch, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{process.stderr[-4000:]}")
    return time.perf_counter() - started, process.stdout


def run_affectlab(manifest: Path, scratch: Path, trials: int) -> tuple[float, list[float]]:
    (scratch / "space.yaml").write_text(SPACE)
    sweep = ["sweep", "regulation/backbone", f"data.path={manifest}", *SETTINGS.split(), "--space", "space.yaml"]
    seconds, output = timed([sys.executable, "-m", "affectlab", *sweep, "--trials", trials, "--json"], scratch)
    return seconds, [trial["value"] for trial in json.loads(output)["trials"] if trial["state"] == "COMPLETE"]


def run_ludwig(python: Path, manifest: Path, scratch: Path, trials: int) -> tuple[float, list[float]]:
    script = Path(__file__).resolve().with_name("ludwig_sweep.py")
    seconds, _ = timed([python.absolute(), script, manifest, scratch / "ludwig", trials], scratch)
    return seconds, json.loads((scratch / "ludwig" / "scores.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cifar", type=Path, help="CIFAR-10 as train/CLASS/*.jpg and test/CLASS/*.jpg")
    parser.add_argument("--ludwig", type=Path, help="the Python that has Ludwig; without it, only AffectLab is timed")
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--subset", type=int, default=0, help="which 1,200 images: 0 for the first, 1 for the next")
    arguments = parser.parse_args()

    hf_hub_download(f"timm/{BACKBONE}", "model.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        manifest = scratch / "manifest.csv"
        write_manifest(arguments.cifar, manifest, arguments.subset)
        results = {"AffectLab": run_affectlab(manifest, scratch, arguments.trials)}
        if arguments.ludwig:
            results["Ludwig"] = run_ludwig(arguments.ludwig, manifest, scratch, arguments.trials)

    print(f"{'':10} {'seconds':>8} {'trials':>7} {'best validation accuracy':>25}")
    for name, (seconds, scores) in results.items():
        print(f"{name:10} {seconds:8.1f} {len(scores):7} {max(scores):25.3f}")
    if arguments.ludwig:
        print(
            f"AffectLab is {results['Ludwig'][0] / results['AffectLab'][0]:.1f} times as fast, {os.cpu_count()} cores."
        )


if __name__ == "__main__":
    main()
