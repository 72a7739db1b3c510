"""What travels with a job: its arguments, the YAML files that they name, and the user's own workload packages."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import yaml

from affectlab.config import documents
from affectlab.errors import InputError
from affectlab.hashing import release
from affectlab.progress import say
from affectlab.storage import hidden

FORMAT = 1
ORDER = "affectlab-job.json"
FILES = "affectlab-files"
GROUP = "affectlab.workloads"
MAX_PACKAGE_BYTES = 50 << 20


def pack(folder: Path, job_id: str, arguments: Sequence[str]) -> None:
    """Fills the job's working folder, which Ray puts on the path of its driver and of every worker."""
    packed: dict[Path, str] = {}
    words: list[str | list[str]] = []  # a file is what precedes it in its argument, and its path in the folder
    for argument in arguments:
        option, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
        file = _yaml_file(value, Path())
        words.append([option + equals, f"{FILES}/{_pack_yaml(file, folder, packed)}"] if file else argument)
    _pack_workloads(folder)
    order = {
        "format": FORMAT,
        "id": job_id,
        "arguments": words,
        "cwd": str(Path.cwd()),
        "version": release("affectlab"),
    }
    (folder / ORDER).write_text(json.dumps(order))


def unpack(folder: Path) -> tuple[str, list[str], Path]:
    """The job's id, its arguments, and the folder that it was submitted from."""
    order = json.loads((folder / ORDER).read_text())
    if order["version"] != release("affectlab"):
        differs = f"The job comes from AffectLab {order['version']}, and the cluster has {release('affectlab')}."
        if order["format"] != FORMAT:
            raise InputError(f"{differs} Install the same on both.")
        say(differs)
    words = [word if isinstance(word, str) else f"{word[0]}{folder / word[1]}" for word in order["arguments"]]
    return order["id"], words, Path(order["cwd"])


def _yaml_file(text: str, folder: Path) -> Path | None:
    file = os.path.abspath(folder / os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on `~name`)
    return Path(file) if text.lower().endswith((".yaml", ".yml")) and os.path.isfile(file) else None  # noqa: PTH113


def _pack_yaml(file: Path, folder: Path, packed: dict[Path, str]) -> str:
    """The files that it names go too, as a recipe's parent or a study's recipes. Each keeps its name."""
    if file not in packed:
        packed[file] = f"{len(packed)}/{file.name}"
        try:
            documents.parse(content := file.read_bytes(), str(file))
            text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error
        for token in reversed(list(yaml.scan(text, yaml.SafeLoader))):
            if isinstance(token, yaml.ScalarToken) and (named := _yaml_file(token.value, file.parent)):
                there = json.dumps(f"../{_pack_yaml(named, folder, packed)}", ensure_ascii=False)
                text = text[: token.start_mark.index] + there + text[token.end_mark.index :]  # type: ignore[union-attr]
        (copy := folder / FILES / packed[file]).parent.mkdir(parents=True)
        copy.write_bytes(text.encode())
    return packed[file]


def _pack_workloads(folder: Path) -> None:
    """Unpacked and with their entry points, however they are installed here. Their dependencies do not travel."""
    for entry in entry_points(group=GROUP):
        top = entry.module.partition(".")[0]
        if top == "affectlab" or not entry.dist:
            continue
        files = dict(_package_files(top))
        if sum(sizes := [file.stat().st_size for file in files.values()]) > MAX_PACKAGE_BYTES:
            largest = max(zip(sizes, files.values(), strict=True))[1]
            raise InputError(f"The package {top} is over {MAX_PACKAGE_BYTES >> 20} MiB. Move data, such as {largest}.")
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
        record = folder / f"{entry.dist.name.replace('-', '_')}-{entry.dist.version}.dist-info"
        record.mkdir(exist_ok=True)
        (record / "METADATA").write_text(f"Name: {entry.dist.name}\nVersion: {entry.dist.version}\n")
        (record / "entry_points.txt").write_text(entry.dist.read_text("entry_points.txt") or "")


def _package_files(top: str) -> Iterator[tuple[Path, Path]]:
    """Each by its path in the job. Hidden files, where secrets are kept, and datasets stay behind."""
    if not (spec := find_spec(top)):
        raise InputError(f"The workload package {top} is registered but cannot be found. Install it again.")
    if not spec.submodule_search_locations:
        yield Path(Path(str(spec.origin)).name), Path(str(spec.origin))
    for root in spec.submodule_search_locations or ():
        for parent, folders, names in os.walk(root):
            if "manifest.csv" in names:
                names[:], folders[:] = [name for name in names if name.endswith(".py")], []
            folders[:] = [name for name in folders if not hidden(name) and name != "__pycache__"]
            for file in (Path(parent, name) for name in names if not hidden(name)):
                yield top / file.relative_to(root), file
